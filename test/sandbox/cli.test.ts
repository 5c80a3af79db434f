import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, start } from "../support/cli";
import { eventually } from "../support/sandbox";

describe("tinkerbell-sandbox", () => {
  const cwd = mkdtempSync(join(tmpdir(), "sandbox cli's-"));
  const launch = (args: string[], env = {}) =>
    start([process.execPath, join(ROOT, "dist/sandbox/cli.js"), ...args], cwd, env);
  const cli = (...args: string[]) => launch(args).ended;
  const read = (file: string) => readFileSync(join(cwd, ".sandbox", file), "utf8");
  const processes = () =>
    execFileSync("ps", ["-A", "-ww", "-o", "args"], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes(cwd));

  async function refuses(args: string[], code: number, message: RegExp, env = {}) {
    const result = await launch(args, env).ended;
    assert.match(result.output, message);
    assert.equal(result.code, code);
  }

  after(async () => {
    await cli("down");
    rmSync(cwd, { recursive: true });
  });

  it("says what is wrong with a command", async () => {
    mkdirSync(join(cwd, "mine"));
    writeFileSync(join(cwd, "mine/kubeconfig"), "precious");
    await refuses([], 2, /command is missing[^]*Usage/);
    await refuses(["fault", "node-1", "fire"], 2, /no fault "fire"/);
    await refuses(["up", "--machines", "many"], 2, /--machines takes a whole number/);
    await refuses(["up", "--tinkerbell", "v9"], 1, /Choose v0.12.2, v0.10.1 or the path/);
    await refuses(["up", "--vms", "1", "--machines", "1"], 1, /Virtual machines replace the simulated ones/);
    await refuses(["fault", "node-1", "no-ssh", "--amount", "2"], 2, /no-ssh takes no amount/);
    await refuses(["exec"], 2, /exec takes COMMAND/);
    await refuses(["exec", "--", "true"], 1, /No sandbox is running/);
    await refuses(["press", "node-1"], 1, /No sandbox is running/);
    await refuses(["up", "--dir", "mine"], 1, /has its own kubeconfig/);
    assert.equal(readFileSync(join(cwd, "mine/kubeconfig"), "utf8"), "precious");
    const bare = { PATH: cwd, XDG_CACHE_HOME: cwd, MAMBA_EXE: undefined, CONDA_EXE: undefined };
    await refuses(["up"], 1, /Get micromamba from/, bare);
    await refuses(["up", "--slow-ipmi"], 1, /apt-get install ipmitool/, bare);
    await refuses(["up", "--vms", "1"], 1, /apt-get install qemu-system-x86 |need Linux on x86-64/, bare);
  });

  it("starts, takes commands, and stops without a trace", async function () {
    this.timeout(900_000);
    const up = await cli("up", "--machines", "2");
    assert.equal(up.code, 0, up.output);
    await refuses(["up"], 1, /A sandbox is running/);
    await refuses(["press", "node-3"], 1, /node-1 to node-2/);

    const machines = JSON.parse(read("machines.json"));
    assert.deepEqual(machines["node-1"].interfaces, [
      { mac: "52:54:00:00:00:01", ip: "127.1.0.11/16", gateway: "127.1.0.1" },
    ]);
    assert.ok(read("hardware.csv").includes(`\nnode-2,${machines["node-2"].bmc.address},admin,`));
    const shell = await start(["sh", "-c", ". .sandbox/env; kubectl get deployment; pulumi whoami -v"], cwd, {}).ended;
    assert.match(shell.output, /tink-server +1\/1[^]*pulumi-state/);

    assert.match((await cli("exec", "--", "kubectl", "get", "deployment", "-o", "name")).output, /tink-server/);
    await refuses(["console", "node-1"], 1, /node-1 is simulated/);

    await cli("fault", "node-1", "in-installer");
    await cli("press", "node-2");
    const events = read("events.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      events.map(({ machine, event }) => `${machine} ${event}`),
      ["node-1 power-on", "node-2 power-on", "node-2 disk-boot"],
    );

    assert.ok(processes().length >= 6);
    assert.match((await cli("down")).output, /has stopped/);
    await eventually(() => processes().length === 0, "the processes to end", 2000);
    assert.ok(!existsSync(join(cwd, ".sandbox/etcd")));
    assert.match((await cli("down")).output, /No sandbox is running/);
  });

  it("leaves no process when killed while starting", async () => {
    const { child } = launch(["up"]);
    await eventually(() => processes().some((line) => line.includes("kube-apiserver")), "the API server");
    child.kill("SIGKILL");
    await eventually(() => processes().length === 0, "the processes to end", 5000);
  });
});
