import { ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, join } from "node:path";

export interface ChildOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** How many sockets to this process the program gets, from file descriptor 4 on. */
  sockets?: number;
}

// A background shell reads a pipe from this process. When the pipe closes, even by `kill -9`, it kills the process group.
const TETHER = '(read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';

/** Starts a program that, with all its descendants, cannot outlive this process. */
export function spawnTethered(
  command: string[],
  output: number | "pipe" | "inherit",
  { sockets = 0, ...options }: ChildOptions,
): ChildProcess {
  const child = spawn("/bin/sh", ["-c", TETHER, "sh", ...command], {
    ...options,
    detached: true,
    stdio: ["ignore", output, output, "pipe", ...Array<"pipe">(sockets).fill("pipe")],
  });
  child.once("exit", () => child.stdio[3]?.destroy());
  return child;
}

/** Runs a program to its end and returns what it printed. */
export async function run(command: string[], options: ChildOptions = {}): Promise<string> {
  const child = spawnTethered(command, "pipe", options);
  let stdout = "";
  let stderr = "";
  child.stdout?.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  child.stderr?.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  const [status] = await once(child, "close");
  if (status === 0) return stdout;
  const [program = "", verb = ""] = command;
  throw new Error(`${basename(program)} ${verb} failed:\n${lastLines(stdout + stderr)}`);
}

export function lastLines(text: string): string {
  return text.trimEnd().split("\n").slice(-15).join("\n");
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findOnPath(program: string, path: string = process.env.PATH ?? ""): string | undefined {
  const folders = path.split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, program)).find(isExecutable);
}
