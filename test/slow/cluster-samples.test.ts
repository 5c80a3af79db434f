import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { layOutCluster, overInstallConfig } from "../../model/cluster/layout";
import { mapValues } from "../../model/common/json";
import { clusterArgsFrom, compileTemplate } from "../support/readers";

const samples = process.env.TINKERBELL_SAMPLES ?? "";

(samples ? describe : describe.skip)("public samples", () => {
  it("accepts every template, and warns of those that reboot before they report", () => {
    const files = readdirSync(join(samples, "templates"));
    const warned = files.filter(
      (file) => compileTemplate("t", { file: join(samples, "templates", file) }).warnings.length > 0,
    );
    assert.deepEqual(warned, ["intel-microvisor.yaml", "tink-e2e-template2.yaml", "tink-example.yaml"]);
  });

  const plan = (file: string, args: object = {}) => {
    const { args: base, hasHosts } = clusterArgsFrom(join(samples, "install-config", file));
    const { pools, endpoint, options, warnings } = layOutCluster(
      "c",
      overInstallConfig(base, { namespace: "ns", inventory: "i", ...args }),
    );
    const sizes = mapValues(pools, ({ selection }) => selection.members ?? selection.replicas);
    return {
      hasHosts,
      sizes,
      endpoint,
      ranges: [options.podCidr, options.serviceCidr],
      warnings,
      fencing: pools["control-plane"]!.node.fencing,
    };
  };

  it("plans three controllers from the install-config with hosts", () => {
    const { hasHosts, sizes, endpoint, ranges } = plan("installer-baremetal-hosts.yaml");
    assert.deepEqual(
      [hasHosts, sizes, endpoint],
      [true, { "control-plane": 3, worker: 0 }, "ostest.test.metalkube.org:6443"],
    );
    assert.deepEqual(ranges, ["10.128.0.0/14", "172.30.0.0/16"]);
  });

  it("plans two fenced controllers, and says what they survive", () => {
    const { hasHosts, sizes, warnings, fencing } = plan("installer-two-node-fencing.yaml");
    assert.deepEqual([hasHosts, sizes["control-plane"]], [false, ["master-0", "master-1"]]);
    assert.deepEqual(
      fencing.map((each) => each.certificateVerification),
      ["Disabled", "Enabled"],
    );
    assert.match(warnings.join(), /survive no failure/);
  });

  it("names the key that the arbiter's install-config lacks, and plans it once that is given", () => {
    assert.throws(() => plan("etcd-operator-arbiter-configmap.yaml"), /sshPublicKeys: is required/);
    assert.deepEqual(plan("etcd-operator-arbiter-configmap.yaml", { sshPublicKeys: ["ssh-rsa AAAA"] }).sizes, {
      "control-plane": 2,
      arbiter: 1,
      worker: 3,
    });
  });

  it("plans Lokomotive's two Tinkerbell configs, rewritten as arguments", () => {
    for (const [name, pool] of [
      ["tink", "foo"],
      ["lokomotive-cluster", "my-wp-name"],
    ] as const) {
      const sshPublicKeys = ["ssh-rsa AAAA"];
      const args = {
        name,
        namespace: "ns",
        assetDir: "~/assets",
        dnsZone: "example.com",
        sshPublicKeys,
        controlPlane: { ipAddresses: ["10.17.3.4"] },
      };
      const { pools, endpoint, options } = layOutCluster(name, {
        ...args,
        workerPools: { [pool]: { ipAddresses: ["10.17.3.5"], sshPublicKeys } },
      });
      assert.deepEqual(
        mapValues(pools, ({ selection }) => selection.addresses),
        { "control-plane": ["10.17.3.4"], [pool]: ["10.17.3.5"] },
      );
      assert.deepEqual(
        [endpoint, options.podCidr, options.serviceCidr, options.conntrackMaxPerCore],
        [`${name}.example.com:6443`, "10.2.0.0/16", "10.3.0.0/24", 32768],
      );
    }
  });
});
