import assert from "node:assert/strict";
import { Sandbox, startSandbox } from "../../sandbox";
import { eventually, TINK } from "../support/sandbox";
import { banner, create, createTemplate, createWorkflow, reaches, redfish, register, runJob, story } from "./support";

const REFUSED = "ECONNREFUSED";

describe("a simulated machine's disk, SSH port and power", () => {
  let sandbox: Sandbox;
  let name: string;
  let used = 0;
  const details = (event: string) =>
    sandbox.events().flatMap((each) => (each.machine === name && each.event === event ? each.detail : []));
  const answers = async () => assert.match(await banner(sandbox, name), /^SSH-2\.0-\S+\r\n$/);
  const refuses = async () => assert.equal(await banner(sandbox, name), REFUSED);
  async function bootDisk() {
    await sandbox.setPower(name, "off");
    await sandbox.setPower(name, "on");
  }

  before(async function () {
    this.timeout(900_000);
    sandbox = await startSandbox({ machines: 10, actionTime: 0, tinkerbell: process.env.TINKERBELL_BINARY });
    await createTemplate(sandbox);
  });
  beforeEach(() => register(sandbox, (name = `node-${++used}`), true));
  after(() => sandbox?.stop());

  it("shows a banner only while an installed disk is booted", async () => {
    await bootDisk();
    await refuses();
    await sandbox.press(name);
    await createWorkflow(sandbox, name);
    await reaches(sandbox, name, "SUCCESS");
    await refuses();
    await bootDisk();
    await answers();
    await sandbox.fault(name, "no-ssh");
    await refuses();
    await sandbox.fault(name, "none");
    await answers();
    await sandbox.setPower(name, "off");
    await refuses();
  });

  it("arrives serving, and is blank and off after a reset", async () => {
    await sandbox.fault(name, "serving");
    await answers();
    await sandbox.reset(name);
    assert.deepEqual([sandbox.power(name), sandbox.disk(name)], ["off", "blank"]);
    await bootDisk();
    await refuses();
  });

  it("does not boot what a failed run left", async () => {
    await sandbox.fault(name, "serving");
    await sandbox.fault(name, "action-fails");
    await sandbox.press(name);
    await createWorkflow(sandbox, name);
    await reaches(sandbox, name, "FAILED");
    await bootDisk();
    await refuses();
  });

  for (const [device, left] of [
    ["/dev/sda", "blank"],
    ["/dev/sdb", "installed"],
  ]) {
    it(`is ${left} after a wipe of ${device}`, async () => {
      const wipe = {
        name: "a",
        image: "busybox",
        timeout: 60,
        command: ["wipe", device],
        environment: { ERASE: "all" },
      };
      const tasks = [{ name: "t", worker: "{{.device_1}}", actions: [wipe] }];
      const data = JSON.stringify({ name, global_timeout: 600, tasks });
      await create(sandbox, `${TINK}/templates`, "Template", name, { data });
      await sandbox.fault(name, "serving");
      await sandbox.press(name);
      await createWorkflow(sandbox, name, name);
      await reaches(sandbox, name, "SUCCESS");
      await bootDisk();
      assert.equal(sandbox.disk(name), left);
      await (left === "blank" ? refuses() : answers());
    });
  }

  it("boots its disk without reporting the last action", async () => {
    await sandbox.fault(name, "last-action-silent");
    await sandbox.press(name);
    await createWorkflow(sandbox, name);
    await eventually(async () => (await banner(sandbox, name)) !== REFUSED, "a banner");
    await sandbox.setPower(name, "off");
    assert.deepEqual(story(sandbox, name).slice(-3), ["action-start motd", "disk-boot", "power-off"]);
    await reaches(sandbox, name, "RUNNING");
  });

  it("tells a shutdown from a cut, and can ignore the former", async () => {
    await bootDisk();
    // Rufio v0.6.3 sends the shutdown, and then reports its Task as failed.
    assert.equal(await runJob(sandbox, name, [{ powerAction: "soft" }]), "Failed");
    await bootDisk();
    await sandbox.fault(name, "ignores-shutdown");
    await runJob(sandbox, name, [{ powerAction: "soft" }]);
    assert.deepEqual([sandbox.power(name), details("shutdown-ignored")], ["on", ["GracefulShutdown"]]);
    await runJob(sandbox, name, [{ powerAction: "off" }]);
    assert.deepEqual(details("power-off"), ["GracefulShutdown", "ForceOff"]);
  });

  it("stays in PoweringOff for a while", async () => {
    const system = "/redfish/v1/Systems/1";
    const reset = (ResetType: string) =>
      redfish(sandbox, name, `${system}/Actions/ComputerSystem.Reset`, { method: "POST", body: { ResetType } });
    await bootDisk();
    await sandbox.fault(name, "slow-power-off", 600_000);
    await reset("ForceOff");
    assert.deepEqual(
      [(await redfish(sandbox, name, system)).PowerState, (await reset("On")).status],
      ["PoweringOff", 409],
    );
    await sandbox.reset(name);
    await bootDisk();
    await sandbox.fault(name, "slow-power-off", 50);
    await reset("ForceOff");
    await eventually(async () => (await redfish(sandbox, name, system)).PowerState === "Off", "the power to go");
  });

  it("boots its old disk as often as it was told to", async () => {
    await sandbox.fault(name, "boots-old-disk", 2);
    for (let boots = 0; boots < 3; boots++) await sandbox.press(name);
    assert.deepEqual([details("disk-boot"), details("netboot")], [["override ignored", "override ignored"], [""]]);
  });

  it("does not answer for the same machine of another sandbox", async () => {
    const other = await startSandbox({ machines: used, controllers: false });
    try {
      await other.fault(name, "serving");
      await refuses();
      await sandbox.fault(name, "serving");
      await answers();
    } finally {
      await other.stop();
    }
  });
});
