import assert from "node:assert/strict";
import { systemClock } from "../../provider/kube/clock";
import { rackOf, singleOn } from "../support/rack";
import { eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";
import { Killed } from "../support/stack";

const image = (name: string, url = "http://127.0.0.1/a.raw") => ({ actions: [{ image2disk: { name, url } }] });

describe("no success is false, and no run is lost", () => {
  const lab = useSandbox({ machines: 22 });

  /** `w`, then `b` after it, then `c` after that. */
  async function chain(base: object) {
    const site = singleOn(lab, await lab.inInstaller(), { revision: "1" });
    const { name, program } = site;
    Object.assign(program.templates, { [name]: base, [`${name}-b`]: steps("b"), [`${name}-c`]: steps("c") });
    program.workflows.b = { hardware: name, template: `${name}-b`, after: ["w"] };
    program.workflows.c = { hardware: name, template: `${name}-c`, after: ["b"] };
    const succeeded = async () =>
      Object.values(await site.stack.up(program)).map((results) => results[name]!.succeeded);
    assert.deepEqual(await succeeded(), [true, true, true]);
    site.workflow.revision = "2";
    return { ...site, succeeded };
  }

  it("runs what came after an image again in the same up, at any depth, unless it is protected", async () => {
    const { name, program, stack, succeeded, up } = await chain(image("install"));
    program.workflows.c.protect = true;
    assert.match((await up()).error, /would undo the work of Workflow "c".* protected/);
    program.workflows.c.protect = false;
    await up({ preview: true });
    assert.match(stack.messages.join("\n"), /will be reinstalled[^]*"w" has run again[^]*"b" has run again/);
    assert.deepEqual(
      [await succeeded(), lab.actions(name).slice(3)],
      [
        [true, true, true],
        ["install", "b", "c"],
      ],
    );
  });

  it("refuses to erase the system that a run comes after", async () => {
    const { name, program, stack, up } = singleOn(lab, await lab.inInstaller(), {});
    Object.assign(program.templates, { [name]: image("install"), [`${name}-b`]: image("other") });
    await up();
    program.workflows.b = { hardware: name, template: `${name}-b`, after: ["w"] };
    assert.match((await stack.up(program)).b![name]!.error!, /would erase the work of Workflow "w"/);
    assert.deepEqual(lab.actions(name), ["install"]);
  });

  it("passes no success to a new name whose template is missing", async () => {
    const { name, program, stack, up } = singleOn(lab, await lab.inInstaller());
    await up();
    program.workflows = { erase: { hardware: name, template: "wpie" } };
    assert.equal((await stack.up(program)).erase![name]!.succeeded, false);
  });

  it("refuses to let a member go unwiped because its Hardware is lost", async () => {
    const { id, names, machines, pool, program, stack } = await rackOf(lab, 2);
    pool.onRelease = { powerOff: false, template: `${id}-wipe` };
    await stack.up(program);
    await lab.sandbox.api("DELETE", `${TINK}/hardware/${names[1]}`);
    const { [names[1]!]: row } = machines;
    delete machines[names[1]!];
    assert.match((await stack.up(program)).p!.refusal, /is to be wiped as it leaves, but there is no such Hardware/);
    machines[names[1]!] = row!;
    await stack.up(program);
    delete machines[names[1]!];
    await stack.up(program);
    assert.deepEqual(lab.actions(names[1]!), ["install", "wipe"]);
  });

  it("has what came after any other run wait for revision or adopt", async () => {
    const { name, program, succeeded } = await chain(steps("install"));
    assert.deepEqual([await succeeded(), lab.actions(name).slice(3)], [[true, false, false], ["install"]]);
    program.workflows.b.revision = "again";
    program.workflows.c.adopt = [name];
    assert.deepEqual([await succeeded(), lab.actions(name).slice(4)], [[true, true, true], ["b"]]);
  });

  it("does not take a Workflow with other actions for a rename", async () => {
    const { name, program, stack, up } = singleOn(lab, await lab.inInstaller());
    await up();
    const erase: any = { hardware: name, template: `${name}-wipe` };
    const replace = async () => (await stack.up({ ...program, workflows: { erase } })).erase![name]!;
    assert.match((await replace()).error!, /no rename of Workflow "w".*ran other actions.*`after`/);
    erase.after = ["w"];
    assert.deepEqual([(await replace()).succeeded, lab.actions(name)], [true, ["install", "wipe"]]);
  });

  it("fails a destroy that cannot find what it is to wipe, and keeps the state for it", async () => {
    const name = await lab.inInstaller();
    const { stack, up } = singleOn(lab, name, { onRelease: { template: `${name}-wipe` } });
    await up();
    await lab.sandbox.api("DELETE", `${TINK}/hardware/${name}`);
    for (let tries = 0; tries < 2; tries++)
      await assert.rejects(stack.destroy(), /is to be wiped, but the cluster has no Hardware/);
    await up();
    await lab.sandbox.fault(name, "action-fails");
    await assert.rejects(stack.destroy(), /stays held/);
    for (const path of [`hardware/${name}`, `templates/${name}-wipe`])
      await lab.sandbox.api("DELETE", `${TINK}/${path}`);
    await assert.rejects(stack.destroy(), /the cluster has neither them nor Template/);
    assert.deepEqual(lab.actions(name), ["install", "wipe"]);
  });

  it("installs nothing from a Template or Hardware that --target left out", async () => {
    const { name, program, workflow, up } = singleOn(lab, await lab.inInstaller(), { revision: "1" });
    await up();
    const target = ["Workflow/w"];
    program.templates[name] = image("new");
    assert.equal((await up({ target })).outdated, true);
    workflow.revision = "2";
    assert.match((await up({ target })).error, /does not yet have its Template.*`--target`/);
    program.hardware[name].disks = ["/dev/sdb"];
    assert.match((await up({ target: [...target, `Template/${name}`] })).error, /does not yet have its Hardware/);
    assert.deepEqual([(await up()).outdated, lab.actions(name)], [false, ["install", "new"]]);
  });

  const losses = {
    record: (name: string) =>
      lab.sandbox.api("PATCH", `${TINK}/hardware/${name}`, {
        metadata: { annotations: { "pulumi-tinkerbell/record": null } },
      }),
    Hardware: (name: string) => lab.sandbox.api("DELETE", `${TINK}/hardware/${name}`),
  };
  for (const [what, lose] of Object.entries(losses)) {
    for (const isKilled of [false, true]) {
      it(`finishes a run whose ${what} is deleted${isKilled ? " after a kill" : ""}`, async () => {
        const { name, up } = singleOn(lab, await lab.inInstaller(), { bootOptions: { toggleAllowNetboot: true } });
        await lab.sandbox.fault(name, "action-hangs");
        const running = up({ killWhen: () => isKilled && lab.actions(name).length }).catch((error) =>
          assert.ok(error instanceof Killed),
        );
        await eventually(() => lab.actions(name).length, "the action");
        if (isKilled) await running;
        await lose(name);
        await lab.sandbox.fault(name, "none");
        await running;
        assert.deepEqual(
          [(await up()).succeeded, lab.actions(name), await lab.netbootOpen(name)],
          [true, ["install"], false],
        );
      });
    }
  }

  it("cuts no live action and times nothing out when this computer's clock is two hours off", async () => {
    const offBy = (hours: number) => ({ ...systemClock, now: () => systemClock.now() + hours * 3_600_000 });
    const { name, workflow, up } = singleOn(lab, await lab.inInstaller(), { revision: "1", bootOptions: NETBOOT });
    await lab.sandbox.fault(name, "action-hangs");
    await assert.rejects(up({ clock: offBy(-2), killWhen: () => lab.actions(name).length }), Killed);
    workflow.revision = "2";
    const running = up({ clock: offBy(2) });
    await new Promise((resolve) => setTimeout(resolve, 1500));
    await lab.sandbox.fault(name, "none");
    assert.deepEqual([(await running).error, lab.actions(name)], [undefined, ["install", "install"]]);
    assert.ok(!lab.events(name).includes("action-cut"));
  });

  it("forces a released machine off once it has ignored the shutdown for a while", async () => {
    const { name, stack, up } = singleOn(lab, await lab.inInstaller(), {
      onRelease: { powerOff: true },
      timeouts: { bmc: "5s" },
    });
    await up();
    await lab.sandbox.fault(name, "ignores-shutdown");
    await stack.destroy();
    const events = lab.sandbox.events().filter((event) => event.machine === name);
    assert.deepEqual(
      events.slice(-2).map(({ event, detail }) => `${event} ${detail}`),
      ["shutdown-ignored GracefulShutdown", "power-off ForceOff"],
    );
  });
});
