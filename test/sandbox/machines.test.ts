import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Sandbox, startSandbox } from "../../sandbox";
import { BMC, eventually, TINK } from "../support/sandbox";
import { create, createTemplate, createWorkflow, reaches, redfish, register, runJob, story } from "./support";

const ON = { powerAction: "on" };
const bootFrom = (device: string) => ({ oneTimeBootDeviceAction: { device: [device], efiBoot: true } });
const IMAGE = ["action-start image", "action-end image: success"];
const INSTALL = [...IMAGE, "action-start motd", "action-end motd: success"];

describe("the sandbox's machines", () => {
  let sandbox: Sandbox;

  before(async function () {
    this.timeout(900_000);
    sandbox = await startSandbox({ machines: 9, actionTime: 0, tinkerbell: process.env.TINKERBELL_BINARY });
    await createTemplate(sandbox);
  });
  after(() => sandbox?.stop());

  it("netboot through Rufio, run a Workflow once and keep its files", async () => {
    await register(sandbox, "node-1", true);
    assert.equal(await runJob(sandbox, "node-1", [bootFrom("pxe"), ON]), "Completed");
    await createWorkflow(sandbox, "node-1");
    await reaches(sandbox, "node-1", "SUCCESS");
    assert.equal(await runJob(sandbox, "node-1", [{ powerAction: "cycle" }]), "Completed");
    assert.deepEqual(story(sandbox, "node-1"), [
      "power-on",
      "netboot",
      ...INSTALL,
      "power-off",
      "power-on",
      "disk-boot",
    ]);
    assert.deepEqual(sandbox.files("node-1"), {
      "/etc/motd": { contents: "a=b\n", mode: "0644", device: "/dev/sda1" },
    });
    const logged = readFileSync(join(sandbox.dir, "events.jsonl"), "utf8").trim().split("\n");
    assert.deepEqual(
      logged.map((line) => JSON.parse(line)),
      sandbox.events(),
    );
    assert.ok((await sandbox.apiRequests()) > 10);
  });

  it("tell the monorepo what they are made of", async function () {
    if (!process.env.TINKERBELL_BINARY) this.skip();
    const { metadata } = await sandbox.api("GET", `${TINK}/hardware/node-1`);
    const { cpu, memory, blockDevices } = JSON.parse(metadata.annotations["tinkerbell.org/agent-attributes"]);
    assert.deepEqual([cpu.totalThreads, memory.total, blockDevices[0].size], [32, "64GB", "448GB"]);
  });

  it("boot their disk when netboot is closed", async () => {
    await register(sandbox, "node-2", false);
    await sandbox.press("node-2");
    assert.deepEqual(story(sandbox, "node-2"), ["power-on", "disk-boot"]);
  });

  it("boot an inserted ISO, and shut down when asked", async () => {
    await register(sandbox, "node-3", false);
    const media = (mediaURL: string) => ({ virtualMediaAction: { kind: "CD", mediaURL } });
    const url = "http://127.0.0.1/hook.iso";
    assert.equal(await runJob(sandbox, "node-3", [media(url), bootFrom("cdrom"), ON]), "Completed");
    assert.equal(sandbox.media("node-3"), url);
    assert.equal(await runJob(sandbox, "node-3", [media(""), { powerAction: "reset" }]), "Completed");
    await runJob(sandbox, "node-3", [{ powerAction: "soft" }]);
    const fromIso = ["media-insert", "power-on", "iso-boot", "media-eject"];
    assert.deepEqual(story(sandbox, "node-3"), [...fromIso, "power-off", "power-on", "disk-boot", "power-off"]);
  });

  it("fail their last action, or hang in the first, or never boot, when told to", async () => {
    for (const name of ["node-4", "node-5", "node-6"]) await register(sandbox, name, true);
    await sandbox.fault("node-4", "action-fails");
    await sandbox.fault("node-5", "action-hangs");
    await sandbox.fault("node-6", "never-boots");
    await sandbox.press("node-6");
    for (const name of ["node-4", "node-5"]) {
      await sandbox.fault(name, "in-installer");
      await createWorkflow(sandbox, name);
    }
    await reaches(sandbox, "node-4", "FAILED");
    await eventually(() => story(sandbox, "node-5").includes("action-start image"), "the first action");
    await sandbox.press("node-5");
    await eventually(() => story(sandbox, "node-5").length === 7, "the first action again");
    await sandbox.fault("node-5", "none");
    await reaches(sandbox, "node-5", "SUCCESS");

    assert.deepEqual(story(sandbox, "node-4"), ["power-on", ...IMAGE, "action-start motd", "action-end motd: failure"]);
    const cut = ["power-on", "action-start image", "action-cut image", "power-off"];
    assert.deepEqual(story(sandbox, "node-5"), [...cut, "power-on", "netboot", ...INSTALL]);
    assert.deepEqual(story(sandbox, "node-6"), ["power-on"]);
  });

  it("have BMCs that check the password, and can be down or flaky", async () => {
    const system = "/redfish/v1/Systems/1";
    assert.equal((await redfish(sandbox, "node-7", system, { password: "wrong" })).status, 401);
    assert.deepEqual(story(sandbox, "node-7"), ["login-refused"]);
    await sandbox.fault("node-7", "bmc-down");
    await assert.rejects(redfish(sandbox, "node-7", system), /ECONNREFUSED/);
    await sandbox.fault("node-7", "none");
    await sandbox.fault("node-7", "bmc-flaky");
    const statuses = [];
    for (let count = 0; count < 10; count++) {
      statuses.push((await redfish(sandbox, "node-7", system, { method: "PATCH", body: { Boot: {} } })).status);
    }
    assert.deepEqual(statuses, [503, 503, 204, 204, 204, 204, 204, 204, 503, 204]);
  });

  it("describe their hardware over Redfish, in pages", async () => {
    const system = await redfish(sandbox, "node-3", "/redfish/v1/Systems/1");
    let mebibytes = 0;
    let pages = 0;
    for (let next = system.Memory["@odata.id"]; next; pages++) {
      const page = await redfish(sandbox, "node-3", next);
      for (const member of page.Members)
        mebibytes += (await redfish(sandbox, "node-3", member["@odata.id"])).CapacityMiB;
      next = page["Members@odata.nextLink"];
    }
    assert.deepEqual([system.Model, pages, mebibytes], ["Compute C3", 3, 512 * 1024]);
  });

  it("are the only BMCs that Rufio can be given", async () => {
    // Dry runs: even with a broken policy, Rufio sees none of these.
    const submit = (kind: string, connection: object) =>
      create(sandbox, `${BMC}/${kind.toLowerCase()}s?dryRun=All`, kind, "probe", {
        connection: { insecureTLS: true, authSecretRef: {}, ...connection },
        ...(kind === "Task" && { task: ON }),
      });
    for (const kind of ["Machine", "Task"]) {
      for (const host of ["127.0.0.1", "http://127.0.0.1"]) await submit(kind, { host });
      for (const host of ["bmc.invalid", "127.0.0.1.invalid", "http://127.0.0.1@bmc.invalid"]) {
        await assert.rejects(submit(kind, { host }), /only BMCs on loopback/);
      }
      const providerOptions = { rpc: { consumerURL: "http://bmc.invalid" } };
      await assert.rejects(submit(kind, { host: "127.0.0.1", providerOptions }), /only BMCs on loopback/);
    }
  });

  it("lose their Tasks to the garbage collector with the Job", async () => {
    await register(sandbox, "node-8", true);
    await runJob(sandbox, "node-8", [ON]);
    const tasks = async () => (await sandbox.api("GET", `${BMC}/tasks`)).items.length;
    assert.ok((await tasks()) > 0);
    await sandbox.api("DELETE", `${BMC}/jobs`);
    await eventually(async () => (await tasks()) === 0, "the Tasks to go");
  });

  it("carry on after the servers restart", async () => {
    await sandbox.fault("node-9", "in-installer");
    await register(sandbox, "node-9", true);
    await sandbox.stopProcess("tink-server");
    await sandbox.stopProcess("kube-apiserver");
    await assert.rejects(sandbox.api("GET", "/readyz"));
    await sandbox.startProcess("kube-apiserver");
    await sandbox.startProcess("tink-server");
    await createWorkflow(sandbox, "node-9");
    await reaches(sandbox, "node-9", "SUCCESS");
    assert.deepEqual(story(sandbox, "node-9"), ["power-on", ...INSTALL]);
  });
});
