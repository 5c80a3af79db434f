import assert from "node:assert/strict";
import { parseAllDocuments, stringify } from "yaml";
import { assembleInventory, readInstallConfig, readInventory } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const read = (...texts: string[]) => readInventory(texts.map((text, n) => scratchFile(`${n}.yaml`, text)));

const HARDWARE = `apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: a
  namespace: lab
  uid: "1"
  annotations:
    note: mine
    kubectl.kubernetes.io/last-applied-configuration: "{}"
    pulumi-tinkerbell/record: '{"version":1,"owners":{}}'
    pulumi-tinkerbell/taints: '[{"key":"k","effect":"NoSchedule"}]'
spec:
  bmcRef: { kind: Machine, name: m }
  vendorData: v
  interfaces:
    - dhcp: { mac: 52-54-00-00-00-01, vlan_id: "1,2" }
    - dhcp:
        mac: 52:54:00:00:00:02
        lease_time: 60
        ip: { address: 10.0.0.2, netmask: 255.255.255.0, family: 4 }
      netboot: { allowPXE: true, ipxe: { url: "http://x" } }
`;
const BMC = `apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: { name: m, namespace: lab }
spec:
  connection: { host: h, insecureTLS: true, authSecretRef: { name: s, namespace: vault } }
---
apiVersion: v1
kind: Secret
metadata: { name: s, namespace: vault }
data: { username: YWRtaW4= }
stringData: { password: 007 }
`;

describe("Tinkerbell manifests", () => {
  it("keeps the fact that a stack had installed the machine", () => {
    const exported = HARDWARE.replace('"owners":{}', '"owners":{},"saidInstalled":true');
    assert.deepEqual(read(exported, BMC).a!.annotations, { note: "mine", "pulumi-tinkerbell/installed": "record" });
  });

  it("keeps every field but allowPXE and what the server or a stack added", () => {
    assert.deepEqual(read(HARDWARE, BMC).a, {
      namespace: "lab",
      annotations: { note: "mine" },
      taints: [{ key: "k", effect: "NoSchedule" }],
      uefi: false,
      interfaces: [
        { mac: "52:54:00:00:00:01", netboot: false },
        { mac: "52:54:00:00:00:02", ip: "10.0.0.2/24", netboot: true },
      ],
      bmc: {
        name: "m",
        connection: { host: "h", insecureTLS: true, authSecretRef: { name: "s", namespace: "vault" } },
        secret: "s",
        secretNamespace: "vault",
        username: "admin",
        password: "007",
      },
      spec: {
        vendorData: "v",
        interfaces: [
          { dhcp: { vlan_id: "1,2" } },
          { dhcp: { lease_time: 60, ip: { family: 4 } }, netboot: { ipxe: { url: "http://x" } } },
        ],
      },
    });
  });

  it("refers to a BMC Machine that is not in the files", () => {
    assert.deepEqual(read(HARDWARE).a.bmc, { name: "m" });
  });

  it("reads kubectl's lists, and refuses one that is cut off", () => {
    const objects = parseAllDocuments(`${HARDWARE}---\n${BMC.replace("007", '"007"')}`).map((one) => one.toJS());
    const list = { apiVersion: "v1", items: objects, kind: "List" };
    assert.deepEqual(read(stringify(list)), read(HARDWARE, BMC));
    assert.deepEqual(read(JSON.stringify(list, null, "\t")), read(HARDWARE, BMC));
    assertRefused(() => read(stringify(list).replace("kind: List", "")), /kind: is missing/);
  });

  it("never loses a machine without a word", () => {
    assertRefused(() => read(BMC), /^0.yaml: holds no machine/);
    assertRefused(() => read(HARDWARE.replace("kind: Hardware", "kind: Hardwar")), /^0.yaml:2: kind: must be/);
    assertRefused(() => read(HARDWARE.replace("v1alpha1", "v1alpha2")), /^0.yaml:1: apiVersion: /);
    assert.throws(() => read(HARDWARE + HARDWARE), /0.yaml:22: repeats a key/);
  });

  it("names the line of a fault", () => {
    assertRefused(() => read(HARDWARE.replace("00:02", "00:0z")), /^0.yaml:18: a: spec.interfaces\[1\].dhcp.mac: /);
    assertRefused(
      () => read(HARDWARE, HARDWARE.replaceAll(/(0[-:]0)(?=[12]\b)/g, "0:1").replace("10.0.0.2", "10.0.0.3")),
      /^1.yaml:4: a: metadata.name: .* \(0.yaml:4\)/,
    );
  });
});

const host = (spec: string) => `apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: { name: b }
spec:
  bootMACAddress: 52:54:00:00:00:03
  bmc: { address: "redfish://h", credentialsName: login }
  ${spec}
`;
const STATUS = `status:
  hardware:
    cpu: { arch: aarch64, clockMegahertz: 2400.0, flags: [aes] }
    storage:
      - { name: /dev/sda, hctl: "0:0:0:0", type: HDD, wwn: 0x5000c500a1b2c3d4 }
      - { name: /dev/sdb, hctl: "0:2:0:0", type: SSD, wwn: 0x5000c500a1b2c3d5 }
`;
const secret = (name: string, data: string) =>
  `---\napiVersion: v1\nkind: Secret\nmetadata: { name: ${name} }\nstringData: ${data}\n`;

describe("BareMetalHosts", () => {
  it("takes credentials and user data from Secrets, and the disk from the profile", () => {
    const text = host("hardwareProfile: dell-raid\n  bootMode: legacy\n  userData: { name: u }") + STATUS;
    const { b } = read(text + secret("login", '{ username: admin, password: "pw\\n" }') + secret("u", "{ value: hi }"));
    assert.deepEqual(b.bmc, { address: "redfish://h", secret: "login", username: "admin", password: "pw" });
    assert.deepEqual([b.disks, b.uefi, b.userData], [["/dev/disk/by-id/wwn-0x5000c500a1b2c3d5"], false, "hi"]);
    assert.deepEqual(b.details?.cpu, { arch: "aarch64", clockMegahertz: 2400 });
  });

  it("refuses a hint that it cannot resolve, unless inspection will", () => {
    const files = [scratchFile("b.yaml", host("hardwareProfile: dell"))];
    assertRefused(() => readInventory(files), /^b.yaml:7: b: spec.hardwareProfile: cannot resolve {"hctl":"0:0:0:0"}/);
    assert.equal(assembleInventory({ files, inspect: "redfish" }, "a").b.disks, undefined);
    assertRefused(() => read(host("rootDeviceHints: { serial: x }")), /spec.rootDeviceHints.serial: is not a known/);
  });

  it("keeps a host that someone else installed out of pools", () => {
    assert.deepEqual(read(host("externallyProvisioned: yes")).b.consumerRef, { name: "externally-provisioned" });
  });
});

const INSTALL_CONFIG = `baseDomain: example.com
controlPlane: { replicas: 1 }
compute: [{ name: worker, architecture: arm64 }]
platform:
  baremetal:
    hosts:
      - name: w
        bootMACAddress: 52:54:00:00:00:04
        networkConfig:
          interfaces:
            - { name: eno1, type: ethernet, mac-address: "52:54:00:00:00:04" }
            - name: bond0
              type: bond
              link-aggregation: { mode: 802.3ad, port: [eno1, eno2], options: { miimon: "100" } }
              ipv4: { address: [{ ip: 10.0.0.4, prefix-length: 24 }] }
          routes:
            config: [{ destination: 0.0.0.0/0, next-hop-address: 10.0.0.1, next-hop-interface: bond0 }]
      - name: m
        role: master
        bootMACAddress: 52:54:00:00:00:05
        bmc: { address: "https://h/redfish/v1/Systems/1", username: u, password: 1234 }
`;
const inConfigMap = (text: string) =>
  `kind: ConfigMap\ndata:\n  install-config: |\n${text.replace(/^(?=.)/gm, "    ")}`;

describe("install-config", () => {
  it("reads roles, BMCs and networks", () => {
    const { w, m } = read(INSTALL_CONFIG);
    assert.deepEqual([w.labels, w.arch, m.labels], [{ role: "worker" }, "aarch64", { role: "master" }]);
    assert.deepEqual(m.bmc, { address: "redfish+https://h/redfish/v1/Systems/1", username: "u", password: "1234" });
    assert.deepEqual(w.interfaces, [{ mac: "52:54:00:00:00:04", ip: "10.0.0.4/24", gateway: "10.0.0.1" }]);
    assert.deepEqual(JSON.parse(w.networkData!).bonds.bond0, {
      addresses: ["10.0.0.4/24"],
      routes: [{ to: "0.0.0.0/0", via: "10.0.0.1" }],
      interfaces: ["eno1", "eno2"],
      parameters: { mode: "802.3ad", "mii-monitor-interval": 100 },
    });
  });

  it("reads one inside a ConfigMap, with the file's line numbers", () => {
    assert.deepEqual(read(inConfigMap(INSTALL_CONFIG)), read(INSTALL_CONFIG));
    assert.equal(readInstallConfig(scratchFile("c.yaml", inConfigMap(INSTALL_CONFIG))).lineOf("compute[0].name"), 6);
    assertRefused(
      () => read(inConfigMap(INSTALL_CONFIG.replace("role:", "rol:"))),
      /^0.yaml:22: m: rol: is not a known/,
    );
  });
});
