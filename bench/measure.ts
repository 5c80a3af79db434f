import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { Sandbox, SandboxOptions, startSandbox } from "../sandbox";
import { environmentOf, linkProject, stackFile } from "./project-folder";

export interface Measurement {
  seconds: number;
  /** Of the command and all its descendants together. */
  peakMegabytes: number;
  /** For Tinkerbell's kinds and Secrets; with controllers running, theirs too. */
  requests: number;
  stateMegabytes: number;
  endedAt: number;
}

export const NO_CHECKPOINTS = { PULUMI_SKIP_CHECKPOINTS: "true", PULUMI_EXPERIMENTAL: "true" };
const SAMPLE_MS = 500;
const LONGEST_MS = 3_600_000;

async function megabytesUnder(root: number | undefined): Promise<number> {
  const { stdout } = await promisify(execFile)("ps", ["-eo", "pid=,ppid=,rss="]);
  const rows = stdout
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  const family = new Set([root]);
  for (const member of family) for (const [pid, parent] of rows) if (parent === member) family.add(pid);
  return rows.reduce((sum, [pid, , kilobytes = 0]) => sum + (family.has(pid) ? kilobytes / 1024 : 0), 0);
}

export async function inSandbox<T>(options: SandboxOptions, work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const sandbox = await startSandbox({ actionTime: 0, ...options });
  try {
    return await work(sandbox);
  } finally {
    await sandbox.stop();
  }
}

/** A folder in which commands are timed. */
export class Workspace {
  readonly dir: string;
  private readonly env: NodeJS.ProcessEnv;

  constructor(
    readonly sandbox: Sandbox,
    env: NodeJS.ProcessEnv = {},
  ) {
    this.dir = mkdtempSync(join(sandbox.dir, "bench-"));
    this.env = { ...process.env, ...environmentOf(sandbox), ...env };
  }

  write(file: string, text: string): this {
    writeFileSync(join(this.dir, file), text);
    return this;
  }

  /** Makes it a Pulumi project with this program, which has `machines`, and perhaps stack config. */
  async project(program: string, sections?: object): Promise<this> {
    linkProject(this.dir, { name: basename(this.dir), runtime: "nodejs" });
    this.write("index.js", `const machines = require("../machines.json");\n${program}`);
    if (sections) this.write("Pulumi.bench.yaml", stackFile(sections));
    await this.time(["pulumi", "stack", "init", "bench"]);
    return this;
  }

  async time([program = "", ...args]: string[], expectedStatus: "passes" | "fails" = "passes"): Promise<Measurement> {
    const before = await this.sandbox.apiRequests();
    const began = performance.now();
    const child = spawn(program, args, {
      cwd: this.dir,
      env: this.env,
      stdio: ["ignore", "pipe", "pipe"],
      timeout: LONGEST_MS,
    });
    let [output, peakMegabytes] = ["", 0];
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (data: Buffer) => (output = (output + String(data)).slice(-4000)));
    const sampler = setInterval(
      () => void megabytesUnder(child.pid).then((now) => (peakMegabytes = Math.max(peakMegabytes, now))),
      SAMPLE_MS,
    );
    const [status] = await once(child, "exit");
    const [seconds, endedAt] = [(performance.now() - began) / 1000, Date.now()];
    clearInterval(sampler);
    if ((status === 0) !== (expectedStatus === "passes"))
      throw new Error(`${program} ${args.join(" ")} ended with ${status}:\n${output}`);
    const state = join(
      new URL(this.env.PULUMI_BACKEND_URL ?? "").pathname,
      ".pulumi/stacks",
      basename(this.dir),
      "bench.json",
    );
    const stateMegabytes = (statSync(state, { throwIfNoEntry: false })?.size ?? 0) / 1e6;
    return { seconds, peakMegabytes, requests: (await this.sandbox.apiRequests()) - before, stateMegabytes, endedAt };
  }

  pulumi(command: "preview" | "up" | "refresh" | "destroy", ...flags: string[]): Promise<Measurement> {
    return this.time([
      "pulumi",
      command,
      "--non-interactive",
      ...(command === "preview" ? [] : ["--yes", "--skip-preview"]),
      ...flags,
    ]);
  }
}

/** Each command's middle time. They take turns, so that a slow spell of the computer falls on all alike. */
export async function medians<K extends string>(
  rounds: number,
  commands: Record<K, () => Promise<Measurement>>,
): Promise<Record<K, Measurement>> {
  const runs = (Object.keys(commands) as K[]).map((name) => ({ name, all: [] as Measurement[] }));
  for (let round = 0; round < rounds; round++) for (const { name, all } of runs) all.push(await commands[name]());
  const middles = runs.map(({ name, all }) => [name, all.sort((a, b) => a.seconds - b.seconds)[rounds >> 1]]);
  return Object.fromEntries(middles) as Record<K, Measurement>;
}
