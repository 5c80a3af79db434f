import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Project } from "../support/cli";
import { NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";
import { Stack } from "../support/stack";

describe("finding the cluster", () => {
  const lab = useSandbox({ machines: 5, kubernetesPlugin: true, asAdministrator: true });

  it("uses an explicit k8s.Provider, keeps its kubeconfig secret, and gives one for a Cluster", async () => {
    const kubeconfig = readFileSync(lab.sandbox.kubeconfig, "utf8");
    const project = new Project(lab.sandbox).program(`
      const k8s = require("@pulumi/kubernetes");
      const provider = new k8s.Provider("site", { kubeconfig: pulumi.secret(${JSON.stringify(kubeconfig)}) });
      const hardware = new tink.Hardware("node-1", machines["node-1"], { provider });
      const template = new tink.Template("t", ${JSON.stringify(steps("a"))}, { providers: [provider] });
      exports.state = new tink.Workflow("w", { hardware, template, bootOptions: ${JSON.stringify(NETBOOT)} }, { provider }).state;
      const inventory = new tink.Inventory("i", { machines: { "node-2": machines["node-2"] } }, { provider });
      const args = { inventory, dnsZone: "example.invalid", flatcarInstallBaseUrl: "http://127.0.0.1/flatcar", controlPlaneEndpoint: "127.0.0.1:1", sshPublicKeys: ["ssh-rsa AAAA"], controlPlane: { replicas: 1 }, waitForNodes: false };
      exports.provider = new tink.Cluster("c", args, { provider }).provider().urn;`);
    project.env.KUBECONFIG = `${project.dir}/absent`;
    assert.match(await project.passes("up", "--yes"), /node-1: will run t/);
    await project.passes("preview", "--expect-no-changes");
    const outputs = await project.outputs();
    assert.deepEqual([outputs.state, lab.actions("node-1")], ["STATE_SUCCESS", ["a"]]);
    assert.match(outputs.provider, /Cluster\$pulumi:providers:kubernetes::c$/);
    assert.ok(!project.stateText().includes(/token: (\S+)/.exec(kubeconfig)![1]!));
    await project.destroy();
    assert.equal(await lab.exists(`${TINK}/hardware/node-1`), false);
  });

  it("keeps a pool off a machine that a Workflow names, while that Workflow waits for another value", async () => {
    const project = new Project(lab.sandbox).program(`
      const inventory = new tink.Inventory("i", { machines: { "node-4": machines["node-4"], "node-5": machines["node-5"] } });
      const template = new tink.Template("late", ${JSON.stringify(steps("a"))});
      const pool = new tink.MachinePool("p", { inventory, template, replicas: 1 });
      const hardwareMap = { peers: pool.succeeded.apply(String) };
      exports.adopted = new tink.Workflow("w", { hardware: "node-4", template, hardwareMap, adopt: ["node-4"] }).adopted;`);
    await project.passes("up", "--yes");
    assert.deepEqual(
      [(await project.outputs()).adopted, lab.events("node-4"), lab.actions("node-5")],
      [true, [], ["a"]],
    );
  });

  it("finds a MAC that another namespace has, given the rights", async () => {
    await lab.sandbox.api("POST", "/api/v1/namespaces", { metadata: { name: "other" } });
    await new Stack(lab.sandbox.kubeconfig).up({ hardware: { theirs: lab.args("node-3", { namespace: "other" }) } });
    await assert.rejects(
      new Stack(lab.sandbox.kubeconfig).up({ hardware: { "node-3": lab.args("node-3") } }),
      /taken by Hardware other\/theirs/,
    );
  });
});
