import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import fc from "fast-check";
import { mergeIgnition } from "../../model/cluster/ignition";
import { layOutCluster } from "../../model/cluster/layout";
import { ignitionFor } from "../../model/cluster/node";
import { Pki } from "../../model/cluster/pki";
import { translateSnippet } from "../../model/cluster/snippets";
import { overlay } from "../../model/common/json";
import { hardwareManifest } from "../../model/machine/manifests";
import { createPki } from "../../provider/cluster/certificates";
import { readIgnition } from "../support/ignition";

const BASE = {
  name: "prod",
  namespace: "ns",
  inventory: "i",
  dnsZone: "example.org",
  sshPublicKeys: ["ssh-ed25519 AAAA me"],
  controlPlane: { members: ["a"] },
  workerPools: { w: {} },
};
const layout = (args: object) => layOutCluster("prod", overlay(BASE, args));
const machine = (more: object = {}) =>
  hardwareManifest(
    "a",
    {
      namespace: "ns",
      interfaces: [{ mac: "52:54:00:00:00:01", ip: "10.0.0.11/24" }],
      disks: ["/dev/sda", "/dev/sdb"],
      ...more,
    },
    true,
  );
const credential = (hostName: string) => ({
  hostName,
  address: `redfish://${hostName}.invalid`,
  username: "u",
  password: "p",
});
const data = (platformDiskID: string, mountPath = "/var/my-data") => ({
  type: "user-defined",
  userDefined: { platformDiskID, mountPath },
});

describe("a cluster's layout", () => {
  let pki: Pki;
  before(async () => (pki = await createPki(8760)));
  const ignition = (args: object, pool = "control-plane", hardware = machine()) =>
    readIgnition(ignitionFor(layout(args).pools[pool]!.node, hardware, pki, pool === "control-plane"));

  const refused: [object, RegExp][] = [
    [{ serviceCidr: "10.2.4.0/24" }, /overlaps podCidr/],
    [{ podCidr: "10.2.0.0/25" }, /podCidr: must be from \/8 to \/24/],
    [{ podCidr: "10.2.0.1/16" }, /not an IPv4 network/],
    [
      {
        controlPlane: { members: undefined, ipAddresses: ["10.0.0.1"] },
        workerPools: { w: { ipAddresses: ["10.0.0.1"] } },
      },
      /10.0.0.1 is also in controlPlane/,
    ],
    [{ workerPools: { w: { labels: { "node-role.kubernetes.io/x": "" } } } }, /kubelet refuses/],
    [{ controlPlane: { members: ["a", "b"] } }, /fencing.credentials: must have one for each/],
    [{ controlPlane: { fencing: { credentials: [credential("a")] } } }, /only for two/],
    [
      {
        controlPlane: {
          members: ["a", "b"],
          fencing: { credentials: [credential("a"), { ...credential("b"), address: "ipmi://b" }] },
        },
      },
      /IPMI cannot fence/,
    ],
    [{ workerPools: { w: { fencing: { credentials: [] } } } }, /only for the control plane/],
    [{ arbiter: { members: ["z"] } }, /arbiter: needs at least 2/],
    [{ controlPlane: { architecture: "arm64" } }, /workerPools.w.architecture/],
    [{ workerPools: { w: { architecture: "s390x" } } }, /Flatcar has no other/],
    [{ workerPools: { w: { platform: { none: {} } } } }, /does not fit/],
    [
      { workerPools: { w: { diskSetup: [{ type: "etcd", etcd: { platformDiskID: "e" } }], disks: { e: 1 } } } },
      /etcd disk is only/,
    ],
    [
      { controlPlane: { diskSetup: [{ type: "swap", swap: { platformDiskID: "s" } }], disks: { s: 1 } } },
      /swap disk is not/,
    ],
    [{ controlPlane: { diskSetup: [data("d")] } }, /`disks` must say which device "d" is/],
    [{ controlPlane: { diskSetup: [data("d")], disks: { d: 0 } } }, /OS disk/],
    [{ controlPlane: { diskSetup: [data("a-b"), data("AB", "/x")], disks: { "a-b": 1, AB: 2 } } }, /label ab is taken/],
    [{ controlPlane: { snippets: ["etcd: { name: x }"] } }, /snippets\[0\]: etcd: is not a known argument/],
    [{ controlPlane: { snippets: ["storage: { files: [{ path: /a, mode: 644 }] }"] } }, /leading 0/],
    [{ controlPlane: { snippets: ["snippet.yaml"] } }, /not its name/],
    [{ kubernetesVersion: "1.21.4" }, /1.31 or later/],
  ];
  for (const [args, message] of refused) {
    it(`refuses ${message.source}`, () =>
      assert.throws(() => layOutCluster("prod", JSON.parse(JSON.stringify({ ...BASE, ...args }))), message));
  }

  it("gives each of Lokomotive's options an effect", () => {
    const args = {
      podCidr: "10.64.0.0/14",
      serviceCidr: "10.96.0.0/16",
      clusterDomainSuffix: "k8s.test",
      certsValidityPeriodHours: 48,
      networkMtu: 9000,
      conntrackMaxPerCore: 0,
      enableReporting: true,
    };
    const { kubeadm, files, config } = ignition({ ...args, controlPlane: { hyperthreading: "Disabled" } });
    const { networking, certificateValidityPeriod, controlPlaneEndpoint } = kubeadm.ClusterConfiguration;
    assert.deepEqual(networking, { podSubnet: "10.64.0.0/14", serviceSubnet: "10.96.0.0/16", dnsDomain: "k8s.test" });
    assert.deepEqual(
      [certificateValidityPeriod, controlPlaneEndpoint, kubeadm.KubeProxyConfiguration.conntrack],
      ["48h", "prod.example.org:6443", { maxPerCore: 0 }],
    );
    assert.match(
      files["/etc/kubeadm/addons/kustomization.yaml"]!,
      /"veth_mtu":"8980"[^]*10.64.0.0\/14.*USAGEREPORTINGENABLED","value":"true"/,
    );
    assert.deepEqual(
      [config.kernelArguments.shouldExist, config.passwd.users[0].sshAuthorizedKeys],
      [["nosmt"], BASE.sshPublicKeys],
    );
    const { pools } = layout({
      osChannel: "beta",
      osVersion: "4000.1.0",
      workerPools: { w: { architecture: "arm64" }, m: { flatcarInstallBaseUrl: "http://127.0.0.1/f/" } },
    });
    assert.match(
      JSON.stringify(pools.w!.template),
      /beta.release.flatcar-linux.net\/arm64-usr\/4000.1.0\/flatcar_production_image.bin.bz2/,
    );
    assert.match(
      JSON.stringify(pools.m!.template),
      /"http:\/\/127.0.0.1\/f\/4000.1.0\/flatcar_production_image.bin.bz2.DIGESTS"/,
    );
    assert.equal(pools.w!.selection.arch, "aarch64");
  });

  it("gives a worker its labels and taints, the host's too, and no key", () => {
    const pool = { role: "edge", labels: { tier: "web" }, taints: { dedicated: "web:NoSchedule" } };
    const { kubeadm, files } = ignition(
      { workerPools: { w: pool } },
      "w",
      machine({ taints: [{ key: "gpu", effect: "NoExecute" }] }),
    );
    const { taints, kubeletExtraArgs } = kubeadm.JoinConfiguration.nodeRegistration;
    assert.deepEqual(taints, [
      { key: "dedicated", value: "web", effect: "NoSchedule" },
      { key: "gpu", effect: "NoExecute" },
    ]);
    assert.equal(kubeletExtraArgs[1].value, "node.kubernetes.io/pool=w,node.kubernetes.io/edge=,tier=web");
    assert.doesNotMatch(Object.values(files).join(), /PRIVATE KEY/);
  });

  it("never formats a disk that is, or could be, the OS disk", () => {
    const on = (disk: string, disks: string[]) => () =>
      ignition({ controlPlane: { diskSetup: [data("d")], disks: { d: disk } } }, "control-plane", machine({ disks }));
    assert.throws(on("/dev/sda", ["/dev/sda"]), /is the OS disk/);
    assert.throws(on("/dev/nvme0n1p2", ["/dev/nvme0n1"]), /is a partition/);
    assert.throws(on("/dev/sdb", ["/dev/disk/by-id/wwn-0x1"]), /could be another name/);
    assert.equal(on("/dev/nvme0n11", ["/dev/nvme0n1"])().config.systemd.units.at(-1).name, "var-my\\x2ddata.mount");
  });

  it("makes CAs that outlive their certificates", () => {
    assert.ok(Date.parse(new X509Certificate(pki.ca.cert).validTo) > Date.now() + 9 * 8760 * 3_600_000);
  });

  it("reads a Container Linux Config and the same in Butane alike", () => {
    const sum = "a".repeat(128);
    const clc = `storage:\n  files:\n  - { path: /a, filesystem: root, mode: 0644, contents: { inline: "{{ x }}" } }\n  - { path: /b, contents: { remote: { url: "http://127.0.0.1/b", verification: { hash: { function: sha512, sum: ${sum} } } } } }\nsystemd: { units: [{ name: a.service, enable: true }] }\npasswd: { users: [{ name: u, ssh_authorized_keys: [k] }] }`;
    const butane = `variant: flatcar\nversion: 1.0.0\nstorage:\n  files:\n  - { path: /a, overwrite: true, mode: 0644, contents: { inline: "{{ x }}" } }\n  - { path: /b, overwrite: true, contents: { source: "http://127.0.0.1/b", verification: { hash: sha512-${sum} } } }\nsystemd: { units: [{ name: a.service, enabled: true }] }\npasswd: { users: [{ name: u, ssh_authorized_keys: [k] }] }`;
    assert.deepEqual(translateSnippet(clc), translateSnippet(butane));
    assert.equal(translateSnippet(clc).storage!.files![0]!.mode, 420);
  });

  it("merges snippets so that each path has one entry, the last one's", () => {
    const entry = fc.record({
      kind: fc.constantFrom("files", "links", "directories"),
      path: fc.constantFrom("/a", "/b", "/c"),
      mode: fc.nat(511),
    });
    const merges = fc.property(fc.array(entry, { minLength: 1 }), (entries) => {
      const { storage } = mergeIgnition(entries.map(({ kind, ...node }) => ({ storage: { [kind]: [node] } }))) as any;
      const merged = Object.entries<any[]>(storage).flatMap(([kind, nodes]) =>
        nodes.map((node) => `${node.path} ${kind} ${node.mode}`),
      );
      const last = new Map(entries.map(({ path, kind, mode }) => [path, `${path} ${kind} ${mode}`]));
      assert.deepEqual(merged.sort(), [...last.values()].sort());
    });
    fc.assert(merges, { seed: 1 });
  });
});
