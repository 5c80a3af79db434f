import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, Socket } from "node:net";
import { Duplex } from "node:stream";

/** A machine's serial console across its boots: logged to a file, and open to any number of viewers. */
export class SerialConsole {
  /** A viewer gets all output so far and what follows, and can type. */
  readonly server = createServer((viewer) => this.admit(viewer));
  private readonly viewers = new Set<Socket>();
  private serialPort: Duplex | undefined;

  constructor(private readonly logFile: string) {
    writeFileSync(logFile, "");
  }

  connect(serialPort: Duplex): void {
    this.serialPort = serialPort.on("data", (output: Buffer) => {
      appendFileSync(this.logFile, output);
      for (const viewer of this.viewers) viewer.write(output);
    });
  }

  close(): void {
    this.server.close();
    for (const viewer of this.viewers) viewer.destroy();
  }

  private admit(viewer: Socket): void {
    this.viewers.add(viewer);
    viewer.on("error", () => undefined).on("close", () => this.viewers.delete(viewer));
    viewer.on("data", (keys) => this.serialPort?.write(keys));
    viewer.write(readFileSync(this.logFile));
  }
}
