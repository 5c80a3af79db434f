import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";

export const folder = mkdtempSync(join(tmpdir(), "tinkerbell-busybox-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

/** Runs a tool of the host and returns what it printed. */
export function tool(command: string, args: string[], input?: string | Buffer) {
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  return execFileSync(command, args, { input, env, cwd: folder, timeout: 60_000, maxBuffer: 2 ** 28, stdio: "pipe" });
}

/** A PATH with nothing on it but BusyBox, and zstd as a user's own image would add it. */
function busyboxPath() {
  const bin = join(folder, "bin");
  if (mkdirSync(bin, { recursive: true })) {
    tool("sh", ["-c", '"$(command -v busybox)" --install -s bin && ln -s "$(command -v zstd)" bin/']);
  }
  return bin;
}

/** Stands in for Go's template engine, for the two kinds of expression that these templates use. */
function render(template: string, disks: string[], variables: Record<string, string>) {
  return template.replace(/\{\{ printf "%q" \(print \((.*?)\)\) \}\}/g, (_, expression: string) => {
    const disk = /^index \.Hardware\.Disks (\d+)$/.exec(expression)?.[1];
    const value = disk ? disks[Number(disk)] : variables[expression.slice(1)];
    if (value === undefined) throw new Error(`no value for ${expression}`);
    return JSON.stringify(value);
  });
}

function runAction(action: any) {
  const env: Record<string, string> = { ...action.environment };
  for (const key of Object.keys(env)) env[key] = env[key].replace(/^\/stage(?=\/)/, folder);
  // The command of upstream's qemuimg2disk, but for a file that keeps its size.
  const [command, ...args] = action.command ?? ["qemu-img", "convert", "-n", env.IMG_URL, "-O", "raw", env.DEST_DISK];
  const PATH = action.command ? busyboxPath() : process.env.PATH;
  return new Promise<string | undefined>((resolve) => {
    execFile(command, args, { env: { ...env, PATH }, timeout: 60_000 }, (error, _stdout, stderr) => {
      resolve(error ? `${action.name}: ${error.killed ? "timed out" : stderr}` : undefined);
    });
  });
}

/** Runs a template's actions with files as disks. Returns the words of the one that failed, if any did. */
export async function runTemplate(template: string, disks: string[], variables: Record<string, string> = {}) {
  for (const action of parse(render(template, disks, variables)).tasks[0].actions) {
    const failure = await runAction(action);
    if (failure) return failure;
  }
  return undefined;
}
