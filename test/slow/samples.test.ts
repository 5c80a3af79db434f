import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../components/internal/files";
import { classify } from "../../model/inspection/classification";
import { importFiles } from "../../model/inventory/importers";
import { ANNOTATIONS } from "../../model/tinkerbell/kubernetes";
import { compileProfile, readInventory } from "../support/readers";
import { scratchFile } from "../support/scratch-files";

const samples = process.env.TINKERBELL_SAMPLES ?? "";
const filesIn = (folder: string) => readdirSync(join(samples, folder)).map((name) => join(samples, folder, name));

/** Each machine's first disk, or why the file is refused. */
const OUTCOMES: Record<string, string[] | RegExp> = {
  "hardware/tink-example.yaml": ["/dev/nvme0n1"],
  "hardware/smee-kube-backend.yaml": ["/dev/nvme0n1"],
  "hardware/hegel-fork-node10.yaml": ["/dev/sda"],
  "hardware/tinkerbell-v1alpha2.yaml": /v1alpha2" is not supported/,
  "hardware-csv/eksa-one-host.csv": ["/dev/sda"],
  "hardware-csv/eksa-one-host-no-bmc.csv": ["/dev/sda"],
  "hardware-csv/eksa-four-hosts.csv": Array(4).fill("/dev/sda"),
  "hardware-csv/eksa-four-hosts-no-bmc.csv": Array(4).fill("/dev/sda"),
  "baremetalhosts/airship-ephemeral.yaml": /spec.bootMACAddress: is required/,
  "baremetalhosts/bmo-worker-0.yaml": ["/dev/vda"],
  "baremetalhosts/capm3-inspected-hosts.yaml": /9 problems:.*the MAC \S+ is also used/s,
  "baremetalhosts/helm-chart-ipmi.yaml": /spec.bootMACAddress: is required/,
  "baremetalhosts/karmab-node01.yaml": ["/dev/vda"],
  "baremetalhosts/metal3-docs-inspected.yaml": ["/dev/sda"],
  "baremetalhosts/metal3-docs-virtualmedia.yaml": ["/dev/vda"],
  "baremetalhosts/oran-dell-r740.yaml": ["/dev/sda"],
  "install-config/installer-baremetal-hosts.yaml": Array(3).fill("/dev/sda"),
  "install-config/installer-two-node-fencing.yaml": /lists no hosts/,
  "install-config/etcd-operator-arbiter-configmap.yaml": /lists no hosts/,
};

(samples ? describe : describe.skip)("other people's inventories and profiles", () => {
  for (const [name, outcome] of Object.entries(OUTCOMES)) {
    it(`${Array.isArray(outcome) ? "reads" : "refuses"} ${name}`, () => {
      const file = join(samples, name);
      if (!Array.isArray(outcome)) return assert.throws(() => readInventory([file]), outcome);
      const machines = readInventory([file]);
      assert.deepEqual(
        Object.values(machines).map((machine) => machine.disks?.[0]),
        outcome,
      );
      const fromWindows = `\ufeff${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`;
      assert.deepEqual(readInventory([scratchFile(name.split("/")[1], fromWindows)]), machines);
    });
  }

  it("classifies the inspected hosts", () => {
    const hosts = importFiles(readText, filesIn("baremetalhosts"), [])
      .filter(({ args }) => args.details)
      .map(({ name, args }) => ({
        metadata: { name, namespace: "n", annotations: { [ANNOTATIONS.details]: JSON.stringify(args.details) } },
      }));
    const [wide, ...narrow] = filesIn("classifications").map((file) => classify(compileProfile("p", { file }), hosts));
    assert.equal(wide.matchedCount, 10);
    assert.deepEqual(Object.keys(wide.unmatched), ["node-0"]);
    assert.match(wide.unmatched["node-0"], /^cpu.minimumSpeedMHz is 1000, and the machine's is unknown/);
    assert.deepEqual(
      narrow.map((result) => result.unmatchedCount),
      [11, 11, 11],
    );
  });
});
