// Hands the user's terminal to a program, or to a serial console.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { constants } from "node:os";
import { LOOPBACK } from "./ports";

const CTRL_RIGHT_BRACKET = 0x1d;

/** The command that started this process. */
export const OWN_COMMAND = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];

/** Runs a command as if it were this process, and returns its exit status. */
export async function runInForeground([program = "", ...args]: string[]): Promise<number> {
  const child = spawn(program, args, { stdio: "inherit" });
  // The terminal sends Ctrl-C to the child as well, and Pulumi takes a second one as an order to abort.
  process.on("SIGINT", () => undefined);
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const [status, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  return status ?? 128 + constants.signals[signal];
}

/** Returns at Ctrl-], at the end of the input, or when the sandbox stops. */
export async function attachConsole(port: number): Promise<void> {
  const { stdin, stdout } = process;
  const socket = connect(port, LOOPBACK);
  if (stdin.isTTY) {
    console.error("Press Ctrl-] to leave.");
    stdin.setRawMode(true);
  }
  stdin.on("data", (keys: Buffer) => (keys.includes(CTRL_RIGHT_BRACKET) ? socket.end() : socket.write(keys)));
  stdin.on("end", () => socket.end());
  socket.pipe(stdout);
  await once(socket, "close").finally(() => stdin.destroy());
}
