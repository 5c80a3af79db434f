import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { environmentOf, linkProject, ROOT, STACK_PROGRAM, stackFile } from "../../bench/project-folder";
import { Sandbox } from "../../sandbox";

export { ROOT };
const TIMEOUT_MS = 10 * 60_000;

// A provider that has not loaded our code yet idles for ever after a kill. Ending it sooner could hide one that acts on.
const providersOfKilled: string[] = [];
process.on("exit", () => {
  for (const pid of providersOfKilled) {
    const { stdout } = spawnSync("ps", ["-ww", "-o", "args=", "-p", pid], { encoding: "utf8" });
    if (stdout.includes("dynamic-provider")) spawnSync("kill", [pid]);
  }
});

export function start(command: string[], cwd: string, env: Record<string, string | undefined>, timeout = TIMEOUT_MS) {
  const [program, ...args] = command;
  const child = spawn(program!, args, {
    cwd,
    env: { ...process.env, ...env },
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
  /** `kill -9` of the CLI alone. Its language hosts and their programs never end by themselves, and are ended after it. */
  const kill = () => {
    const childrenOf = (parents: unknown[], ...pattern: string[]) =>
      spawnSync("pgrep", ["-P", parents.join(), ...pattern], { encoding: "utf8" }).stdout.match(/\d+/g) ?? [];
    const hosts = childrenOf([child.pid], "-f", "pulumi-language-");
    providersOfKilled.push(...childrenOf([child.pid], "-f", "dynamic-provider"));
    const killed = child.kill("SIGKILL");
    if (hosts.length > 0) spawnSync("kill", ["-9", ...childrenOf(hosts), ...hosts]);
    return killed;
  };
  const deadline = setTimeout(kill, timeout);
  void ended.then(() => clearTimeout(deadline));
  return { child, seen, ended, kill };
}

let projects = 0;

/** A user's Pulumi project, driven by the real CLI. PULUMI_BIN puts another CLI's folder first. */
export class Project {
  readonly dir: string;
  readonly env: Record<string, string | undefined>;
  /** After this, a command is killed. */
  timeout = TIMEOUT_MS;
  private initialised = false;

  constructor(
    readonly sandbox: Sandbox,
    readonly name = `project-${++projects}`,
  ) {
    this.dir = mkdtempSync(join(sandbox.dir, "project-"));
    this.env = environmentOf(sandbox);
    linkProject(this.dir, { name, runtime: { name: "nodejs", options: { typescript: false } } });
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
    return this.write("Pulumi.test.yaml", salt + stackFile(sections)).write("index.js", STACK_PROGRAM);
  }

  async start(...args: string[]) {
    if (!this.initialised) {
      this.initialised = true;
      const { code, output } = await start(["pulumi", "stack", "init", "test"], this.dir, this.env).ended;
      assert.equal(code, 0, output);
    }
    return start(["pulumi", ...args, "--non-interactive"], this.dir, this.env, this.timeout);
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
    assert.ok(code !== 0 && code !== null, output);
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
