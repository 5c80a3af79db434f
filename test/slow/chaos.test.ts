import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Project, UP } from "../support/cli";
import { ALL_BOOT, eventually, steps, useSandbox } from "../support/sandbox";

const ROUNDS = Number(process.env.CHAOS_ROUNDS ?? 4);
const SEED = Number(process.env.CHAOS_SEED ?? 1);

describe("killing the CLI at random", () => {
  const lab = useSandbox({ machines: ROUNDS, actionTime: 300 });
  // Each kill comes this long after the provider's first write of the round, or after the start of a later up.
  const rounds = fc.sample(fc.noBias(fc.array(fc.integer({ min: 0, max: 4500 }), { minLength: 1, maxLength: 2 })), {
    seed: SEED,
    numRuns: ROUNDS,
  });
  const phases: Record<string, number> = {};

  rounds.forEach((delays, round) => {
    it(`round ${round + 1}: killed after ${delays.join(" and ")} ms`, async () => {
      const name = lab.fresh();
      const project = new Project(lab.sandbox).config({
        hardware: { [name]: lab.args(name) },
        templates: { [name]: steps("one", "two", "three") },
        workflows: { w: { hardware: name, template: name, bootOptions: ALL_BOOT } },
      });
      for (const delay of delays) {
        const { kill, ended } = await project.start(...UP);
        await eventually(() => lab.hardware(name).catch(() => undefined), "the Hardware");
        await Promise.race([sleep(delay), ended]);
        const killed = kill();
        await ended;
        const phase = killed ? ((await lab.record(name))?.run?.step ?? "outside a run") : "ended first";
        phases[phase] = (phases[phase] ?? 0) + 1;
        project.unlock();
      }
      await project.up();
      assert.equal((await project.outputs()).workflows.w.state, "STATE_SUCCESS");
      assert.deepEqual(lab.actions(name), ["one", "two", "three"]);
      assert.ok(!lab.events(name).includes("action-cut"));
      assert.equal(await lab.netbootOpen(name), false);
    });
  });

  it("hit the run with its kills", () => {
    console.log("    kills by step:", JSON.stringify(phases));
    const { "outside a run": outside = 0, "ended first": late = 0 } = phases;
    const hits = rounds.flat().length - outside - late;
    assert.ok(hits >= Math.max(1, ROUNDS / 4), `only ${hits} kills came during a run, so the rounds prove little`);
  });
});
