import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bootActions, bootOf, bootOptionsSchema } from "../../model/tinkerbell/boot";
import { diagnoseJob, renderReason } from "../../model/tinkerbell/diagnosis";
import { viewWorkflow } from "../../model/tinkerbell/generations";
import { KubeStore } from "../../provider/kube/store";
import { NETBOOT, steps, useSandbox } from "../support/sandbox";
import { Stack } from "../support/stack";

const upstream = process.env.TINKERBELL_UPSTREAM;
const recordings = process.env.TINKERBELL_RECORDINGS;

const custombootConfig = { preparingActions: [{ powerAction: "soft" }, { bootDevice: { device: "pxe" } }] };
const MODES = {
  toggle: { toggleAllowNetboot: true },
  netboot: NETBOOT,
  iso: { bootMode: "isoboot", isoURL: "http://127.0.0.1/a.iso" },
  custom: { bootMode: "customboot", custombootConfig },
};
const EXPECTED: Record<string, [RegExp, string[]]> = {
  "tink-v0.10.1": [/v0.10/, []],
  "tink-pr1000": [/#1000/, ["toggle", "netboot"]],
  "tink-v0.12.2": [/v0.11 to v0.12/, ["toggle", "netboot", "iso"]],
  "tinkerbell-v0.25.0": [/monorepo/, ["toggle", "netboot", "iso", "custom"]],
};

for (const folder of upstream ? Object.keys(EXPECTED) : []) {
  describe(`the CRDs of ${folder}, under strict validation`, () => {
    const lab = useSandbox({
      machines: 1,
      controllers: false,
      tinkerbell: undefined,
      crds: join(upstream!, folder, "crds"),
    });

    it("take every kind of object that we write", async () => {
      const more = {
        agentID: "agent-1",
        userData: "x",
        nameServers: ["127.0.0.53"],
        timeServers: ["127.0.0.1"],
        allowPXE: true,
      };
      const ipmi = {
        interfaces: [{ mac: "52:54:00:ee:00:01", vlan: 3, name: "eth0" }],
        bmc: { address: "127.0.0.1:6230", username: "u", password: "p" },
      };
      const program = { hardware: { "node-1": lab.args("node-1", more), ipmi }, templates: { t: steps("a") } };
      const stack = new Stack(lab.sandbox.kubeconfig);
      await stack.up(program);
      await stack.up(program);
      assert.deepEqual(stack.writes, []);

      const cluster = new KubeStore({ kubeconfig: lab.sandbox.kubeconfig });
      const dialect = await cluster.dialect();
      const [label, drivable] = EXPECTED[folder]!;
      assert.match(dialect.generation.label, label);
      for (const [name, options] of Object.entries(MODES)) {
        const boot = bootOf(bootOptionsSchema.parse(options), false);
        const metadata = { name, namespace: "tink-system" };
        const tasks = bootActions(boot, true).map((action) => dialect.bmcAction(action));
        await cluster.change(["Job", "tink-system", name], () => ({ metadata, spec: { machineRef: metadata, tasks } }));
        const bootOptions = dialect.bootOptions(boot);
        assert.equal(bootOptions !== undefined, drivable.includes(name), name);
        await cluster.change(["Workflow", "tink-system", name], () => ({
          metadata,
          spec: { templateRef: "t", hardwareRef: "absent", hardwareMap: {}, bootOptions },
        }));
      }
      const conditions = [
        {
          type: dialect.conditionName("NetbootJobComplete"),
          status: "True",
          reason: "r",
          message: "m",
          time: "2027-01-01T00:00:00Z",
        },
      ];
      const written = cluster.change(
        ["Workflow", "tink-system", "toggle"],
        (live) => ({ ...live!, status: { conditions } }),
        { subresource: "/status" },
      );
      assert.equal(
        await written.then(
          () => true,
          () => false,
        ),
        dialect.hasConditions,
      );

      await stack.up(
        {
          ...program,
          workflows: { w: { hardware: "node-1", template: "t", bootOptions: NETBOOT, drivenBy: "controller" } },
        },
        { preview: true },
      );
      assert.equal(/TinkerbellUpgrade/.test(stack.refusals.join()), drivable.length === 0);
    });
  });
}

for (const file of recordings ? readdirSync(recordings).filter((name) => name.endsWith(".jsonl")) : []) {
  describe(`the recording ${file}`, () => {
    const objects = readFileSync(join(recordings!, file), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).object);
    const history = (name: string) =>
      objects.filter((object) => object.kind === "Workflow" && object.metadata.name === name).map(viewWorkflow);
    const last = (name: string) => history(name).at(-1)!;

    for (const name of ["boot-options-success", "plain-success"]) {
      it(`shows ${name} as a success only once every action has succeeded`, () => {
        assert.deepEqual(
          [last(name).state, last(name).currentAction, last(name).workers.length],
          ["STATE_SUCCESS", "finish", 1],
        );
        for (const view of history(name)) {
          if (view.state === "STATE_SUCCESS") assert.ok(view.actions.every(({ state }) => state === "STATE_SUCCESS"));
          if (["unrendered", "preparing"].includes(view.stage)) assert.equal(view.started, false);
        }
        assert.equal(
          history(name).some(({ stage }) => stage === "preparing"),
          name !== "plain-success",
        );
        assert.equal(last(name).netbootOpened, name !== "plain-success");
      });
    }

    it("names the action that failed", () => {
      assert.deepEqual(
        [last("action-fails").state, last("action-fails").actions.at(-1)],
        ["STATE_FAILED", { name: "fail-now", state: "STATE_FAILED" }],
      );
    });

    it("gives the reason for a render failure", () => {
      assert.match(renderReason(last("render-fails").renderError!, false), /^template: .*index out of range: 7$/);
    });

    it("finds the one useful line for an unreachable BMC, and that nothing started", () => {
      const failed = (kind: string) =>
        objects.findLast((object) => object.kind === kind && /"Failed"/.test(JSON.stringify(object.status ?? "")));
      const fault = diagnoseJob(failed("Job"), failed("Task"), undefined);
      assert.match(
        fault.message,
        /cannot be reached \(power off\): Get "https:\/\/127.0.0.1:30004[^\n*]*connection refused\./,
      );
      assert.deepEqual([fault.refusedPassword, last("bmc-unreachable").started], [false, false]);
    });
  });
}

describe("tink v0.10.1", () => {
  const lab = useSandbox({ machines: 2, tinkerbell: "v0.10.1" });

  it("gives the same outputs, and says what a silent controller may mean", async () => {
    const data =
      'name: t\nglobal_timeout: 9\ntasks: [{ name: t, worker: "{{.device_1}}", actions: [{ name: "{{.absent}}", image: a, timeout: 9 }] }]';
    const { good, bad } = await new Stack(lab.sandbox.kubeconfig).up({
      hardware: lab.sandbox.machines,
      templates: {
        good: { actions: [{ writefile: { partition: 1, fsType: "ext4", path: "/a", contents: "{{" } }] },
        bad: { data },
      },
      workflows: {
        good: { hardware: "node-1", template: "good", bootOptions: NETBOOT },
        bad: { hardware: "node-2", template: "bad", bootOptions: NETBOOT, timeouts: { boot: "3s" } },
      },
    });
    const { state, currentAction, templateRendering, conditions } = good!["node-1"]!;
    assert.deepEqual(
      [state, currentAction, templateRendering, conditions.length],
      ["STATE_SUCCESS", "writefile", "successful", 6],
    );
    assert.match(bad!["node-2"]!.error!, /the template cannot be rendered/);
    assert.deepEqual(lab.events("node-2"), []);
  });
});
