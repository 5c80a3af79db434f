import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Project, UP } from "../support/cli";
import { ALL_BOOT, BMC, CORE, eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";

describe("pulumi up", () => {
  const lab = useSandbox({ machines: 12 });

  it("installs a machine once, keeps its secrets, and leaves nothing at destroy", async () => {
    const name = lab.fresh();
    const program = (workflow: object, motd: string, hardware: object = {}) => `
      const node = new tink.Hardware("${name}", { ...machines["${name}"], userData: "private-user-data", ...${JSON.stringify(hardware)} });
      const ubuntu = new tink.Template("ubuntu", { actions: [
        tink.actions.image2disk({ url: "http://127.0.0.1/noble.raw.gz" }),
        tink.actions.writefile({ partition: 1, fsType: "ext4", path: "/etc/motd", contents: "${motd}" }),
      ] });
      const install = new tink.Workflow("${name}", { hardware: node, template: ubuntu, ...${JSON.stringify({ bootOptions: ALL_BOOT, ...workflow })} });
      module.exports = { state: install.state, outdated: install.outdated, conditions: install.conditions };`;
    const project = new Project(lab.sandbox).program(program({}, "Hello"));
    const shown = [await project.passes("preview", "--diff")];
    assert.match(shown[0]!, new RegExp(`${name}: will run ubuntu \\(first run\\)`));
    assert.deepEqual(lab.events(name), []);
    shown.push(await project.up());
    assert.match(shown[1]!, new RegExp(`Rollout ${name} .*${name}: power cycle`));
    assert.equal((await project.outputs()).state, "STATE_SUCCESS");
    await eventually(() => lab.events(name).at(-1) === "disk-boot", "the boot from disk");
    const events = lab.events(name).length;

    await project.up("--expect-no-changes");
    shown.push(await project.passes("refresh", "--yes", "--skip-preview", "--expect-no-changes"));
    shown.push(await project.program(program({}, "Edited", { nameServers: ["127.0.0.53"] })).up("--diff"));
    assert.match(shown.at(-1)!, /warning: .*outdated/);
    assert.deepEqual([(await project.outputs()).outdated, lab.events(name).length], [true, events]);

    shown.push(await project.program(program({ revision: "2" }, "Edited")).passes("up", "--yes"));
    assert.match(shown.at(-1)!, /will be reinstalled/);
    assert.equal(lab.sandbox.files(name)["/etc/motd"]!.contents, "Edited");
    const { password } = lab.args(name).bmc;
    for (const secret of [password, Buffer.from(password).toString("base64"), "private-user-data"]) {
      assert.ok(![...shown, project.stateText()].join().includes(secret), secret);
    }

    await project.destroy();
    for (const path of [
      `${TINK}/hardware`,
      `${TINK}/templates`,
      `${TINK}/workflows`,
      `${BMC}/machines`,
      `${BMC}/jobs`,
      `${BMC}/tasks`,
      `${CORE}/secrets`,
    ]) {
      await eventually(async () => (await lab.sandbox.api("GET", path)).items.length === 0, `${path} to be empty`);
    }
  });

  it("fails on a failed action with true outputs, stops no other machine, and tries again", async () => {
    const [bad, good, later] = [lab.fresh(), lab.fresh(), await lab.inInstaller()];
    await lab.sandbox.fault(bad, "action-fails");
    const project = new Project(lab.sandbox).config({
      hardware: Object.fromEntries([bad, good, later].map((name) => [name, lab.args(name)])),
      templates: { t: steps("one", "two") },
      workflows: {
        later: { hardware: later, template: "t", after: [bad] },
        [bad]: { hardware: bad, template: "t", bootOptions: NETBOOT },
        [good]: { hardware: good, template: "t", bootOptions: ALL_BOOT },
      },
    });
    assert.match(await project.fails(...UP), new RegExp(`${bad}: installing: action "two" failed`));
    const states = async () =>
      Object.entries<any>((await project.outputs()).workflows)
        .map(([name, { state }]) => `${name} ${state}`)
        .sort();
    assert.deepEqual(await states(), ["later STATE_PENDING", `${bad} STATE_FAILED`, `${good} STATE_SUCCESS`]);
    assert.deepEqual([await lab.netbootOpen(bad), lab.actions(later)], [false, []]);
    await lab.sandbox.fault(bad, "none");
    await project.up();
    assert.deepEqual(await states(), ["later STATE_SUCCESS", `${bad} STATE_SUCCESS`, `${good} STATE_SUCCESS`]);
    assert.deepEqual(lab.actions(good), ["one", "two"]);
  });

  it("reports every mistake in a stack file at once, and changes nothing", async () => {
    const name = lab.fresh();
    const project = new Project(lab.sandbox).config({
      hardware: { [name]: lab.args(name), wrong: { interfaces: [{ mac: "nonsense" }], disk: "/dev/sda" } },
      templates: { t: { data: "name: t\ntasks: []" } },
      workflows: { w: { hardware: name, template: "t", timeouts: { run: "soon" } } },
      workflow: {},
    });
    const output = await project.fails(...UP);
    for (const message of [
      /"wrong": interfaces\[0\].mac: "nonsense"/,
      /disk: is not a known argument/,
      /no global_timeout/,
      /timeouts.run/,
      /tinkerbell:workflow: is not a known key/,
    ]) {
      assert.match(output, message);
    }
    assert.doesNotMatch(output, /\n\s+at /);
    assert.equal(await lab.exists(`${TINK}/hardware/${name}`), false);
  });

  it("refuses all impossible boot options at preview, even without a cluster", async () => {
    const [a, b] = [lab.fresh(), lab.fresh()];
    const project = new Project(lab.sandbox).config({
      hardware: { [a]: lab.args(a, { bmc: undefined }), [b]: lab.args(b) },
      templates: { t: steps("one") },
      workflows: {
        a: { hardware: a, template: "t", bootOptions: NETBOOT },
        b: { hardware: b, template: "t", bootOptions: { oneTimeNetboot: true } },
      },
    });
    project.env.KUBECONFIG = `${project.dir}/absent`;
    const output = await project.fails("preview");
    assert.match(output, /needs a BMC/);
    assert.match(output, /netboot is closed/);
  });

  it("finds the cluster through kubernetes: config, reports a failure if asked, and holds back what depends on it", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "action-fails");
    const program = (onFailure: string) => `
      const hardware = new tink.Hardware("${name}", machines["${name}"]);
      const template = new tink.Template("secretive", { actions: [tink.actions.container({ image: "alpine", environment: { KEY: pulumi.secret("very-secret") } })] });
      const install = new tink.Workflow("w", { hardware, template, onFailure: "${onFailure}" });
      new tink.Template("dependent", ${JSON.stringify(steps("a"))}, { dependsOn: install });
      module.exports = { state: install.state };`;
    const project = new Project(lab.sandbox).program(program("fail"));
    await project.passes("config", "set", "kubernetes:kubeconfig", lab.sandbox.kubeconfig);
    project.env.KUBECONFIG = `${project.dir}/absent`;
    await project.fails(...UP);
    assert.deepEqual(
      [(await project.outputs()).state, await lab.exists(`${TINK}/templates/dependent`)],
      ["STATE_FAILED", false],
    );
    await project.program(program("report")).up();
    assert.deepEqual(
      [(await project.outputs()).state, await lab.exists(`${TINK}/templates/dependent`)],
      ["STATE_FAILED", true],
    );
    assert.deepEqual(await lab.workflows(name), []);
    const token = /token: (\S+)/.exec(readFileSync(lab.sandbox.kubeconfig, "utf8"))![1]!;
    assert.ok(["very-secret", token].every((secret) => !project.stateText().includes(secret)));
  });

  it("stops its provider when it is killed, and the next up carries on", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "action-hangs");
    const project = new Project(lab.sandbox).config({
      hardware: { [name]: lab.args(name) },
      templates: { killed: steps("one", "two") },
      workflows: { w: { hardware: name, template: "killed", bootOptions: NETBOOT } },
    });
    const { kill, ended } = await project.start(...UP);
    await eventually(() => lab.actions(name).length, "the first action");
    kill();
    await ended;
    await lab.sandbox.fault(name, "none");
    await eventually(async () => /SUCCESS/.test((await lab.workflows(name))[0].status.state), "the Workflow's end");
    await new Promise((resolve) => setTimeout(resolve, 500));
    assert.equal(await lab.netbootOpen(name), true, "nobody drives the run");
    await project.passes("cancel", "--yes");
    await project.up();
    assert.deepEqual(
      [lab.actions(name), await lab.netbootOpen(name), (await project.outputs()).workflows.w.succeeded],
      [["one", "two"], false, true],
    );
  });
});
