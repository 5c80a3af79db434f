import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Project, ROOT, UP } from "../support/cli";
import { eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";

describe("edits through the real CLI", () => {
  const lab = useSandbox({ machines: 3 });
  const name = "node-1";
  let project: Project;
  let hardware: Record<string, any>;
  let workflows: Record<string, any>;
  const config = () => project.config({ hardware, templates: { t: steps("install"), wipe: steps("wipe") }, workflows });

  before(async () => {
    project = new Project(lab.sandbox);
    hardware = { [name]: lab.args(name) };
    const workflow = {
      hardware: name,
      template: "t",
      bootOptions: NETBOOT,
      revision: "1",
      rerunOnChange: true,
      onRelease: { template: "wipe" },
    };
    workflows = { w: workflow };
    await config().up();
  });

  const edits: Record<string, () => unknown> = {
    "a deleted Workflow object": async () =>
      lab.sandbox.api("DELETE", `${TINK}/workflows/${(await lab.workflows(name))[0].metadata.name}`),
    "a recreated Hardware": () => lab.sandbox.api("DELETE", `${TINK}/hardware/${name}`),
    "a renamed Hardware": () => {
      hardware = { renamed: hardware[name] };
      workflows.w.hardware = "renamed";
    },
    "a new NIC": () => hardware.renamed.interfaces.push({ mac: "52:54:00:cc:00:01" }),
    "a new password": () => (hardware.renamed.bmc.password += "-new"),
    "a renamed Workflow": () => (workflows = { other: workflows.w }),
    "a lost state": () => project.loseState(),
    "a removed revision": () => delete workflows.other.revision,
    "the revision put back": () => (workflows.other.revision = "1"),
    "a refresh": () => project.passes("refresh", "--yes", "--skip-preview"),
    "a new version of this package, which builds other text": () => {
      const copy = join(project.dir, "node_modules/pulumi-tinkerbell");
      rmSync(copy);
      for (const part of ["dist", "package.json"]) cpSync(join(ROOT, part), join(copy, part), { recursive: true });
      const file = join(copy, "dist/bundles/program.js");
      const changed = readFileSync(file, "utf8").replace("name: provision", "name: provision-anew");
      writeFileSync(file, changed);
      symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
    },
  };
  for (const [what, edit] of Object.entries(edits)) {
    it(`runs nothing for ${what}`, async () => {
      // Rufio itself keeps trying a password that is wrong.
      const eventsNow = () => lab.events(name).filter((event) => event !== "login-refused");
      const events = eventsNow();
      await edit();
      await config().passes("up", "--yes");
      assert.deepEqual(eventsNow(), events);
      const [result] = Object.values<any>((await project.outputs()).workflows);
      assert.deepEqual([result.state, result.outdated], ["STATE_SUCCESS", false]);
    });
  }

  it("has rewritten the Template meanwhile, and removed the old Hardware", async () => {
    assert.match((await lab.sandbox.api("GET", `${TINK}/templates/t`)).spec.data, /provision-anew/);
    assert.equal(await lab.exists(`${TINK}/hardware/${name}`), false);
  });

  it("wipes nothing when its resources are replaced", async () => {
    const { deployment } = JSON.parse((await project.pulumi("stack", "export")).stdout);
    const urns = deployment.resources
      .filter((each: any) => /:(Lease|Rollout|Objects)$/.test(each.type))
      .map((each: any) => each.urn);
    await project.up(...urns.flatMap((urn: string) => ["--replace", urn]));
    assert.deepEqual([lab.actions(name), await lab.exists(`${TINK}/hardware/renamed`)], [["install"], true]);
  });

  it("names what a removal releases, and releases nothing while a possible heir is left out", async () => {
    const sections = { hardware, templates: { t: steps("install"), wipe: steps("wipe") } };
    assert.match(await project.config(sections).passes("preview"), /renamed: will be released.*Workflow "other"/);
    const onlyTemplates = project.config({ templates: sections.templates });
    assert.match(await onlyTemplates.passes("preview"), /renamed: will be released/);
    const broken = {
      data: "name: t\nglobal_timeout: 9\ntasks: [{ name: t, worker: w, actions: [{ name: a, image: a, timeout: 9 }] }]",
      namespace: "absent",
    };
    const heir = { ...workflows.other, onRelease: { template: "broken" } };
    await project
      .config({ ...sections, templates: { ...sections.templates, broken }, workflows: { heir } })
      .fails(...UP, "--continue-on-error");
    assert.deepEqual(lab.actions(name), ["install"]);
    await config().up();
    assert.deepEqual(lab.actions(name), ["install"]);
  });

  it("refuses a new revision under protect", async () => {
    Object.assign(workflows.other, { revision: "2", protect: true });
    assert.match(await config().fails("preview"), /`protect: false`/);
    await project.fails(...UP);
    assert.deepEqual([lab.actions(name), (await project.outputs()).workflows.other.succeeded], [["install"], false]);
  });

  it("carries on after Ctrl-C, twice", async () => {
    await lab.sandbox.fault("node-2", "action-hangs");
    const second = new Project(lab.sandbox).config({
      hardware: { "node-2": lab.args("node-2") },
      templates: { second: steps("one") },
      workflows: { w: { hardware: "node-2", template: "second", bootOptions: NETBOOT } },
    });
    const { child, ended } = await second.start(...UP);
    await eventually(() => lab.actions("node-2").length, "the first action");
    child.kill("SIGINT");
    await new Promise((resolve) => setTimeout(resolve, 1000));
    child.kill("SIGINT");
    assert.notEqual((await ended).code, 0);
    const resumed = second.up();
    await lab.sandbox.fault("node-2", "none");
    await resumed;
    assert.deepEqual(
      [lab.events("node-2"), await lab.netbootOpen("node-2")],
      [["power-on", "netboot", "action-start", "action-end"], false],
    );
  });
});
