import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ALL_BOOT, eventually, steps, TINK, useSandbox } from "../support/sandbox";
import { Stack } from "../support/stack";

const killed = JSON.parse(readFileSync(join(__dirname, "../fixtures/killed-0.2.0.json"), "utf8"));

describe("a run that 0.2.0 was killed in", () => {
  const lab = useSandbox({ machines: 6 });
  /** What the machine still has to do, if it is where the step left it. */
  const remaining: Record<string, { actions: string[]; boots: number }> = {
    boot: { actions: ["one", "two"], boots: 2 },
    submit: { actions: ["one", "two"], boots: 2 },
    wait: { actions: ["one", "two"], boots: 1 },
    running: { actions: ["one", "two"], boots: 1 },
    close: { actions: [], boots: 1 },
    tidy: { actions: [], boots: 0 },
  };

  for (const [phase, { machine: name, hardware, template, workflows, state, ...fixture }] of Object.entries<any>(
    killed,
  )) {
    it(`is finished from \`${phase}\``, async () => {
      const stack = new Stack(lab.sandbox.kubeconfig, fixture.stack);
      for (const { type, id, outs } of state) {
        const stored = { ...outs, connection: JSON.stringify({ kubeconfig: stack.kubeconfig }) };
        stack.state.set(`${type}/${outs.owner.split("/").slice(2).join("/")}`, {
          type,
          id,
          inputs: stored,
          outs: stored,
        });
      }
      await lab.sandbox.api("POST", `${TINK}/templates`, template);
      await lab.sandbox.api("POST", `${TINK}/hardware`, hardware);
      for (const { status, ...workflow } of workflows) {
        const path = `${TINK}/workflows/${workflow.metadata.name}`;
        await lab.sandbox.api("POST", `${TINK}/workflows`, workflow);
        await eventually(async () => (await lab.sandbox.api("GET", path)).status?.state, "the controller");
        if (/SUCCESS/.test(status?.state)) await lab.sandbox.api("PATCH", `${path}/status`, { status });
      }
      if (phase === "running") await lab.sandbox.fault(name, "action-hangs");
      if (["submit", "wait", "running"].includes(phase)) await lab.sandbox.press(name);
      if (phase === "running") await eventually(() => lab.actions(name).length, "the first action");
      const from = lab.events(name).length;
      const running = stack.up({
        hardware: { [name]: lab.args(name) },
        templates: { [name]: steps("one", "two") },
        workflows: { w: { hardware: name, template: name, bootOptions: ALL_BOOT } },
      });
      await lab.sandbox.fault(name, "none");
      const { succeeded, error } = (await running).w![name]!;
      assert.ok(succeeded, error);
      const boots = lab
        .events(name)
        .slice(from)
        .filter((event) => event === "power-on").length;
      assert.deepEqual({ actions: lab.actions(name), boots }, remaining[phase]);
      assert.equal(await lab.netbootOpen(name), false);
    });
  }
});
