import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { stringify } from "yaml";
import { Sandbox } from "../../sandbox";

export const ROOT = resolve(__dirname, "../..");
const TIMEOUT_MS = 10 * 60_000;

export function start(command: string[], cwd: string, env: Record<string, string | undefined>) {
  const [program, ...args] = command;
  const child = spawn(program!, args, {
    cwd,
    env: { ...process.env, ...env },
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
    stdio: ["ignore", "pipe", "pipe"],
  });
  const seen = { output: "", stdout: "" };
  child.stdout.on("data", (data) => ((seen.output += data), (seen.stdout += data)));
  child.stderr.on("data", (data) => (seen.output += data));
  const ended = new Promise<{ code: number | null; output: string; stdout: string }>((done) => {
    child.on("close", (code) => done({ code, ...seen }));
    // After a kill, its children may keep the pipes open.
    child.on("exit", (code, signal) => signal && done({ code, ...seen }));
  });
  /** `kill -9` of the CLI alone. Its language hosts never end by themselves, and are ended after it. */
  const kill = () => {
    const hosts =
      spawnSync("pgrep", ["-P", String(child.pid), "-f", "pulumi-language-"], { encoding: "utf8" }).stdout.match(
        /\d+/g,
      ) ?? [];
    const killed = child.kill("SIGKILL");
    if (hosts.length > 0) spawnSync("kill", hosts);
    return killed;
  };
  return { child, seen, ended, kill };
}

let projects = 0;

/** A user's Pulumi project, driven by the real CLI. PULUMI_BIN puts another CLI's folder first. */
export class Project {
  readonly dir: string;
  readonly env: Record<string, string | undefined>;
  private initialised = false;

  constructor(
    readonly sandbox: Sandbox,
    readonly name = `project-${++projects}`,
  ) {
    this.dir = mkdtempSync(join(sandbox.dir, "project-"));
    this.env = { ...sandbox.env, PATH: [process.env.PULUMI_BIN, sandbox.env.PATH].filter(Boolean).join(delimiter) };
    mkdirSync(join(this.dir, "node_modules"));
    symlinkSync(ROOT, join(this.dir, "node_modules/pulumi-tinkerbell"));
    symlinkSync(join(ROOT, "node_modules/@pulumi"), join(this.dir, "node_modules/@pulumi"));
    this.write("package.json", JSON.stringify({ name: this.name, main: "index.js" }));
    this.write(
      "Pulumi.yaml",
      stringify({ name: this.name, runtime: { name: "nodejs", options: { typescript: false } } }),
    );
  }

  write(file: string, text: string) {
    writeFileSync(join(this.dir, file), text);
    return this;
  }

  /** `body` has `pulumi`, `tink` and `machines`. */
  program(body: string) {
    const machines = JSON.stringify(join(this.sandbox.dir, "machines.json"));
    return this.write(
      "index.js",
      `const pulumi = require("@pulumi/pulumi"), tink = require("pulumi-tinkerbell"), machines = require(${machines});\n${body}`,
    );
  }

  /** The stack program, with these `tinkerbell:` keys. */
  config(sections: Record<string, unknown>) {
    const file = join(this.dir, "Pulumi.test.yaml");
    const salt = this.initialised ? (readFileSync(file, "utf8").match(/^encryptionsalt.*\n/m)?.[0] ?? "") : "";
    const config = Object.fromEntries(Object.entries(sections).map(([key, value]) => [`tinkerbell:${key}`, value]));
    this.write("Pulumi.test.yaml", salt + stringify({ config }, { aliasDuplicateObjects: false }));
    return this.write("index.js", 'module.exports = require("pulumi-tinkerbell/stacks").declareStack();');
  }

  async start(...args: string[]) {
    if (!this.initialised) {
      this.initialised = true;
      const { code, output } = await start(["pulumi", "stack", "init", "test"], this.dir, this.env).ended;
      assert.equal(code, 0, output);
    }
    return start(["pulumi", ...args, "--non-interactive"], this.dir, this.env);
  }

  async pulumi(...args: string[]) {
    return (await this.start(...args)).ended;
  }

  /** The output of a command that must pass. */
  async passes(...args: string[]) {
    const { code, output } = await this.pulumi(...args);
    assert.equal(code, 0, output);
    return output;
  }

  async fails(...args: string[]) {
    const { code, output } = await this.pulumi(...args);
    assert.notEqual(code, 0, output);
    return output;
  }

  up = (...args: string[]) => this.passes(...UP, ...args);
  destroy = () => this.passes("destroy", "--yes", "--skip-preview");

  async outputs(...args: string[]) {
    return JSON.parse((await this.pulumi("stack", "output", "--json", ...args)).stdout);
  }

  private backend(folder: string) {
    return join(new URL(this.sandbox.env.PULUMI_BACKEND_URL!).pathname, ".pulumi", folder);
  }

  stateText() {
    const folder = this.backend(`stacks/${this.name}`);
    return readdirSync(folder)
      .map((file) => readFileSync(join(folder, file), "utf8"))
      .join("\n");
  }

  /** What `pulumi cancel` does after a kill. */
  unlock() {
    rmSync(this.backend(`locks/organization/${this.name}`), { recursive: true, force: true });
  }

  async loseState() {
    await this.passes("stack", "rm", "--yes", "--force", "--preserve-config");
    this.initialised = false;
  }
}

export const UP = ["up", "--yes", "--skip-preview"];
