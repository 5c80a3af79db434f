import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, start } from "../support/cli";
import { eventually } from "../support/sandbox";
import { MINUTES } from "./support";

describe("tinkerbell-sandbox with virtual machines", function () {
  this.timeout(10 * MINUTES);
  this.bail(true);
  const cwd = mkdtempSync(join(tmpdir(), "sandbox vms, "));
  const CLI = [process.execPath, join(ROOT, "dist/sandbox/cli.js")];
  const cli = (...args: string[]) => start([...CLI, ...args], cwd, {}).ended;
  const read = (file: string) => readFileSync(join(cwd, ".sandbox", file), "utf8");
  async function exec(...command: string[]) {
    const { code, output } = await cli("exec", "--", ...command);
    assert.equal(code, 0, output);
    return output.trim();
  }

  after(async () => {
    await cli("down");
    rmSync(cwd, { recursive: true });
  });

  it("runs commands in a network with no route out, where www/ is served", async () => {
    const up = await cli("up", "--vms", "2");
    assert.equal(up.code, 0, up.output);
    assert.match(await exec("ip", "route"), /^192\.0\.2\.0\/24 dev lab [^\n]*$/);
    assert.match(await exec("kubectl", "get", "deployment"), /tink-server +1\/1/);
    assert.equal((await cli("exec", "--", "sh", "-c", "exit 7")).code, 7);
    writeFileSync(join(cwd, ".sandbox/www/my file"), "mine");
    const url = new URL("my file", JSON.parse(read("vm.json")).image.url).href;
    const get = "fetch(process.argv[1]).then((answer) => answer.text()).then(console.log)";
    assert.equal(await exec("node", "-e", get, url), "mine");
    assert.match((await cli("fault", "node-1", "serving")).output, /A virtual machine has no fault "serving"/);
  });

  it("netboots from the NIC that the Hardware allows, and takes commands on the console", async () => {
    const [, { mac }] = JSON.parse(read("machines.json"))["node-2"].interfaces;
    const dhcp = { mac, ip: { address: "192.0.2.99", netmask: "255.255.255.0" } };
    const spec = { interfaces: [{ dhcp, netboot: { allowPXE: true } }] };
    const hardware = { apiVersion: "tinkerbell.org/v1alpha1", kind: "Hardware", metadata: { name: "second" }, spec };
    writeFileSync(join(cwd, "hardware.json"), JSON.stringify(hardware));
    await exec("kubectl", "apply", "-f", "hardware.json");
    await cli("press", "node-2");
    await eventually(() => read("logs/node-2-console.log").includes("root shell"), "the installer", 8 * MINUTES);

    const type = `echo 'lsblk -dnpo name,serial /dev/sd? | xargs; busybox ip -4 address' | "$@" console node-2`;
    assert.match((await start(["sh", "-c", type, "sh", ...CLI], cwd, {}).ended).output, /iPXE/);
    await eventually(() => read("logs/node-2-console.log").includes("inet 192.0.2.99/24"), "the answer", MINUTES);
    assert.match(
      (await cli("console", "node-2")).output,
      /sda SN0002D0 \S+sdb SN0002D1 \S+sdc SN0002D2 \S+sdd SN0002D3/,
    );
  });

  it("leaves no process, and so no network, after a kill", async () => {
    const namespace = (await exec("readlink", "/proc/self/ns/net")).replace(/\D/g, "");
    const processes = () =>
      execFileSync("ps", ["-A", "-ww", "-o", "netns=,args="], { encoding: "utf8" })
        .split("\n")
        .filter((line) => line.trim().startsWith(`${namespace} `));
    assert.match(processes().join(), /qemu-system/);
    process.kill(Number(read("sandbox.pid")), "SIGKILL");
    await eventually(() => processes().length === 0, "the processes to end");
    assert.match((await cli("exec", "--", "true")).output, /No sandbox is running/);
  });

  it("keeps the files in www/ for the next start, and stops when told to", async () => {
    assert.equal((await cli("up", "--vms", "1")).code, 0);
    assert.equal(read("www/my file"), "mine");
    assert.match((await cli("down")).output, /has stopped/);
  });
});
