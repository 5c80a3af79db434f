import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const FILES = [
  "env",
  "machines.json",
  "hardware.csv",
  "events.jsonl",
  "kubeconfig",
  "control.json",
  "vm.json",
] as const;
const FOLDERS = ["etcd", "pki", "logs", "manifests", "pulumi-home", "pulumi-state", "rufio-path"] as const;
const ENTRIES = [...FILES, ...FOLDERS];
/** Marks the folder as a sandbox's, and holds the process id while that runs. */
const MARKER = "sandbox.pid";

/** `www` holds the user's files, so it is never cleared. */
export type Entry = (typeof ENTRIES)[number] | "www";

/** Where one sandbox keeps its files. */
export class Folder {
  readonly dir: string;
  private readonly isTemporary: boolean;

  constructor(dir?: string) {
    this.isTemporary = dir === undefined;
    this.dir = resolve(dir ?? mkdtempSync(join(tmpdir(), "tinkerbell-sandbox-")));
  }

  path(entry: Entry, ...below: string[]): string {
    return join(this.dir, entry, ...below);
  }

  logOf(program: string): string {
    return this.path("logs", `${program}.log`);
  }

  /** Takes the folder for a fresh sandbox, clearing what an earlier one left and nothing else. */
  claim(): void {
    const marker = join(this.dir, MARKER);
    if (existsSync(marker)) {
      const pid = Number(readFileSync(marker, "utf8"));
      if (isAlive(pid)) {
        throw new Error(`A sandbox is running in ${this.dir} (process ${pid}). Stop it, or choose another folder.`);
      }
    } else {
      const taken = ENTRIES.filter((entry) => existsSync(this.path(entry)));
      if (taken.length > 0) {
        throw new Error(`${this.dir} is not a sandbox's, and has its own ${taken.join(", ")}. Choose another folder.`);
      }
    }
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    writeFileSync(marker, String(process.pid));
    for (const entry of ENTRIES) rmSync(this.path(entry), { recursive: true, force: true });
    for (const entry of FOLDERS) mkdirSync(this.path(entry), { mode: 0o700 });
    process.once("exit", this.release);
  }

  readonly release = (): void => {
    process.off("exit", this.release);
    rmSync(this.isTemporary ? this.dir : this.path("etcd"), { recursive: true, force: true, maxRetries: 3 });
    if (existsSync(this.dir)) writeFileSync(join(this.dir, MARKER), "");
  };
}

export function writePrivate(path: string, contents: string): string {
  writeFileSync(path, contents, { mode: 0o600 });
  return path;
}

export function isAlive(pid: number): boolean {
  try {
    // A killed process that its parent has not collected yet (state Z) still takes signals.
    const isZombie = process.platform === "linux" && /^State:\sZ/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
    return pid > 0 && !isZombie && process.kill(pid, 0);
  } catch {
    return false;
  }
}
