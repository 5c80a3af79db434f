import assert from "node:assert/strict";
import { join } from "node:path";
import * as tink from "../../components";
import { pick } from "../../model/common/json";
import { QUICK } from "../support/rack";
import { useSandbox } from "../support/sandbox";
import { Stack } from "../support/stack";

// The other suites cover Hardware, Inventory, Template, Workflow and MachinePool in the same way.
describe("components under Pulumi's mocks, with the real provider", () => {
  const lab = useSandbox({ machines: 6, asAdministrator: true });

  /** Runs a program twice, and returns its outputs. The second time must change nothing. */
  async function settled(program: () => object) {
    const stack = new Stack(lab.sandbox.kubeconfig);
    const outputs: any = await stack.run(program);
    assert.deepEqual([await stack.run(program), stack.changed, stack.refusals], [outputs, [], []]);
    return { outputs, stack };
  }

  it("BareMetalHost installs its image, and is switched off at destroy", async () => {
    const name = lab.fresh();
    const image = { url: "http://127.0.0.1/a.raw.gz", checksum: "a".repeat(64) };
    const { outputs, stack } = await settled(() =>
      pick(new tink.BareMetalHost(name, lab.args(name, { image, online: true, onRelease: { powerOff: true } })), [
        "provisioningState",
        "poweredOn",
      ]),
    );
    assert.deepEqual(outputs, { provisioningState: "provisioned", poweredOn: true });
    assert.equal(lab.actions(name).filter((action) => action === "write-image").length, 1);
    await stack.destroy();
    assert.equal(lab.events(name).at(-1), "power-off");
  });

  it("HardwareClassification labels the machines that match", async () => {
    const [small, large] = [lab.fresh(), lab.fresh()];
    const machines = {
      [small]: lab.args(small, { details: { ramMebibytes: 4096 } }),
      [large]: lab.args(large, { details: { ramMebibytes: 65_536 } }),
    };
    await settled(() => {
      const inventory = new tink.Inventory("rack", { machines });
      new tink.HardwareClassification("big", { inventory, hardwareCharacteristics: { ram: { minimumSizeGB: 32 } } });
      return {};
    });
    const isLabelled = async (name: string) =>
      /\/big\b/.test(Object.keys((await lab.hardware(name)).metadata.labels ?? {}).join());
    assert.deepEqual([await isLabelled(small), await isLabelled(large)], [false, true]);
  });

  it("Cluster installs its controller before its worker", async () => {
    const names = [await lab.inInstaller(), await lab.inInstaller()];
    const machines = Object.fromEntries(names.map((name) => [name, lab.args(name)]));
    const { outputs } = await settled(() => {
      const cluster = new tink.Cluster("prod", {
        ...QUICK,
        inventory: new tink.Inventory("nodes", { machines }),
        dnsZone: "example.invalid",
        flatcarInstallBaseUrl: "http://127.0.0.1/flatcar",
        sshPublicKeys: ["ssh-ed25519 AAAA"],
        waitForNodes: false,
        controlPlane: { members: [names[0]!] },
        workerPools: { general: { members: [names[1]!] } },
      });
      return pick(cluster, ["succeeded", "kubeconfig"]);
    });
    const written = lab.sandbox
      .events()
      .filter(({ machine, detail }) => names.includes(machine) && detail === "write-image");
    assert.deepEqual([outputs.succeeded, written.map(({ machine }) => machine)], [true, names]);
    assert.match(outputs.kubeconfig, /prod\.example\.invalid/);
  });

  it("TinkerbellUpgrade finds the installation, and waits at each gate", async () => {
    const manifests = join(lab.sandbox.dir, "manifests/v0.12.2");
    const stack = new Stack(lab.sandbox.kubeconfig);
    const program = () => pick(new tink.TinkerbellUpgrade("tink", { version: "v0.12.2", manifests }), ["version"]);
    assert.deepEqual(await stack.run(program), { version: "v0.12.2" });
    const gates = stack.changed.map((key) => key.split("/")[0]).filter((type) => type !== "StackId");
    assert.deepEqual(gates, ["UpgradeSurvey", "CrdsServed", "RightsGranted", "ImagesRunning"]);
  });
});
