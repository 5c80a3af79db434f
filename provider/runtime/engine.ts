import { createRequire } from "node:module";
import { connect } from "node:net";

export type Level = "progress" | "info" | "warning" | "error";

/** Shows a message on the row of the resource `urn`. */
export type Log = (urn: string | undefined, level: Level, message: string) => Promise<void>;

interface LogRequest {
  setSeverity(severity: number): void;
  setMessage(message: string): void;
  setUrn(urn: string): void;
  setEphemeral(ephemeral: boolean): void;
}

const SEVERITIES: Record<Level, number> = { progress: 1, info: 1, warning: 2, error: 3 };

/** The engine starts the provider process with its own address. */
export function engineAddress(): string | undefined {
  if (!process.argv[1]?.includes("dynamic-provider")) return undefined;
  return process.argv.slice(2).find((argument) => /^(127\.0\.0\.1|localhost):\d+$/.test(argument));
}

export const logToConsole: Log = async (_urn, level, message) => {
  if (level !== "progress") console.error(message);
};

/** Pulumi gives dynamic providers no way to log, so this calls the engine with the SDK that started the process. */
export function logToEngine(address: string): Log {
  try {
    const fromSdk = createRequire(process.argv[1] ?? "");
    const { EngineClient } = fromSdk("@pulumi/pulumi/proto/engine_grpc_pb");
    const messages = fromSdk("@pulumi/pulumi/proto/engine_pb");
    const engine = new EngineClient(address, fromSdk("@grpc/grpc-js").credentials.createInsecure());
    // One at a time, or a later line could be overwritten by an earlier one.
    let last = Promise.resolve();
    return (urn, level, message) => {
      const request: LogRequest = new messages.LogRequest();
      request.setSeverity(SEVERITIES[level]);
      request.setMessage(message);
      request.setUrn(urn ?? "");
      request.setEphemeral(level === "progress");
      return (last = last.then(() => new Promise((resolve) => engine.log(request, () => resolve()))));
    };
  } catch {
    return logToConsole;
  }
}

/** After `kill -9` of the CLI this process would live on, and go on switching machines that nobody is watching. */
export function exitWithEngine(address: string): void {
  const [host, port] = address.split(":");
  const socket = connect(Number(port), host ?? "")
    .unref()
    .resume();
  socket.on("error", (error: NodeJS.ErrnoException) => error.code === "ECONNREFUSED" && process.exit(1));
  socket.on("close", () => setTimeout(() => exitWithEngine(address), 10).unref());
}
