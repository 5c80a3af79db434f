import { createServer } from "node:net";
import { listen } from "../ports";

const BANNER = "SSH-2.0-tinkerbell-sandbox\r\n";

/** A machine's SSH port. Open, it sends a banner and hangs up; closed, it refuses connections. */
export class SshPort {
  private readonly server = createServer((socket) => {
    // A client that only wants the banner may reset the connection.
    socket.on("error", () => undefined);
    socket.resume().end(BANNER);
  });
  private changes: Promise<void> = Promise.resolve();

  constructor(
    private readonly address: string,
    private readonly port: number,
  ) {}

  /** Changes take effect in the order of the calls. */
  setOpen(open: boolean): Promise<void> {
    return (this.changes = this.changes.then(async () => {
      if (open === this.server.listening) return;
      if (open) await listen(this.server, this.port, this.address);
      else this.server.close();
    }));
  }
}
