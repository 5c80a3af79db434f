import assert from "node:assert/strict";
import { fencedBmcs, namesByMac, withFencedNames } from "../../model/cluster/fencing";
import { layOutCluster } from "../../model/cluster/layout";
import { mediumOf } from "../../model/machine/details";
import { ANNOTATIONS } from "../../model/tinkerbell/kubernetes";
import { BARE_METAL_HOST, HARDWARE, INSTALL_CONFIG, PASSWORD } from "../support/inventories";
import { assembleInventory, clusterArgsFrom, readInventory } from "../support/readers";
import { assertRefused, problemsOf, scratchFile } from "../support/scratch-files";

const read = (text: string) => readInventory([scratchFile("f.yaml", text)])["node-1"];
const host = (spec: object, rest: object = {}, ...others: object[]) => {
  const object = { apiVersion: "metal3.io/v1alpha1", kind: "BareMetalHost", metadata: { name: "node-1" }, ...rest };
  return read(JSON.stringify([{ ...object, spec: { bootMACAddress: "02:00:00:00:00:01", ...spec } }, ...others]));
};
const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

describe("a key that its format lacks", () => {
  const misspelt: [string, string, string][] = [
    [HARDWARE, "disks", "disk"],
    [HARDWARE, "labels", "lables"],
    [HARDWARE, "name_servers", "nameServers"],
    [HARDWARE, "allow_pxe", "allowpxe"],
    [HARDWARE, "redfish", "redfsh"],
    [HARDWARE, "stringData", "stringdata"],
    [BARE_METAL_HOST, "rootDeviceHints", "rootDeviceHint"],
    [BARE_METAL_HOST, "storage", "storages"],
    [BARE_METAL_HOST, "dns-resolver", "dns_resolver"],
    [INSTALL_CONFIG, "networking", "netwroking"],
    [INSTALL_CONFIG, "provisioningNetworkInterface", "provisioningNetworkIface"],
    [INSTALL_CONFIG, "miimon", "mimon"],
  ];
  for (const [clean, right, wrong] of misspelt) {
    it(`is refused at its line: ${wrong}`, () => {
      const line = clean.slice(0, clean.indexOf(`${right}:`)).split("\n").length;
      const message = new RegExp(`^f.yaml:${line}: .*${wrong}: is not a known field; did you mean ${right}\\?$`);
      assertRefused(() => read(clean.replace(`${right}:`, `${wrong}:`)), message);
    });
  }

  it("is no matter of letter case in an install-config, as in OpenShift", () => {
    assert.deepEqual(read(INSTALL_CONFIG.replaceAll("bootMACAddress", "bootMacAddress")), read(INSTALL_CONFIG));
  });
});

describe("a BareMetalHost", () => {
  it("is refused for what would change its disks, network or power", () => {
    assertRefused(
      () => host({ raid: { softwareRAIDVolumes: [{ level: "1" }] } }),
      /spec.raid.softwareRAIDVolumes: is not supported/,
    );
    assertRefused(() => host({ raid: { hardwareRAIDVolumes: [] } }), /spec.raid.hardwareRAIDVolumes: is not supported/);
    assertRefused(() => host({ networkInterfaces: [{ name: "a" }] }), /networkInterfaces: is not supported/);
    assertRefused(() => host({ disablePowerOff: true }), /disablePowerOff: is not supported/);
    assert.deepEqual(
      host({ raid: { hardwareRAIDVolumes: null, softwareRAIDVolumes: [] }, disablePowerOff: false }),
      host({}),
    );
  });

  it("counts as installed by its status, wherever Metal3 keeps that", () => {
    const isInstalled = (annotations: object, status?: object) =>
      ANNOTATIONS.installed in (host({}, { metadata: { name: "node-1", annotations }, status }).annotations ?? {});
    const moved = (state: string) => ({
      "baremetalhost.metal3.io/status": JSON.stringify({ provisioning: { state } }),
    });
    assert.ok(isInstalled(moved("provisioned")) && isInstalled(moved("externally provisioned"), {}));
    assert.ok(isInstalled({}, { provisioning: { state: "registering", image: { url: "http://127.0.0.1/a" } } }));
    assert.ok(isInstalled({ "baremetalhost.metal3.io/detached": "" }));
    assert.ok(!isInstalled(moved("available")));
    assert.ok(!isInstalled(moved("provisioned"), { lastUpdated: "2024-01-01", provisioning: { state: "available" } }));
    assertRefused(() => isInstalled(moved("Provisioned")), /state: is not one of Metal3's states/);
  });

  it("falls back to the network of its installer", () => {
    const secrets = [secret("early", { networkData: "one" }), secret("late", { networkData: "two" })];
    const early = { preprovisioningNetworkDataName: "early" };
    assert.equal(host(early, {}, ...secrets).networkData, "one");
    assert.equal(host({ ...early, networkData: { name: "late" } }, {}, ...secrets).networkData, "two");
    assert.deepEqual(host(early).annotations, { [ANNOTATIONS.unread]: "networkData" });
    assert.deepEqual(JSON.parse(read(BARE_METAL_HOST).networkData!).bonds.bond0.interfaces, ["eno1", "eno2"]);
  });

  it("has one NIC for each port, and no fact that Metal3 did not find", () => {
    const mac = "02:00:00:00:00:01";
    const hardware = {
      cpu: { count: 0, model: "" },
      nics: [
        { name: "a", mac, ip: "127.0.0.1", speedGbps: 0 },
        { name: "b", mac },
        { name: "a", mac, ip: "::1" },
      ],
      storage: [
        { name: "/dev/sda", sizeBytes: 0 },
        { name: "/dev/sdb", type: "SSD" },
      ],
    };
    assert.deepEqual(host({}, { status: { hardware } }).details, {
      cpu: {},
      nics: [
        { name: "a", mac, addresses: ["127.0.0.1", "::1"] },
        { name: "b", mac },
      ],
      storage: [{ name: "/dev/sda" }, { name: "/dev/sdb", type: "SSD", rotational: false }],
    });
  });
});

describe("a disk's medium", () => {
  it("is known only from words that name one", () => {
    const said = [["SATA HDD"], ["SMR"], ["HDD", "NVMe"], ["SAS SSD"], [undefined, "NVMe"], ["SAS"], ["Other"], []];
    assert.deepEqual(
      said.map((words) => mediumOf(...words).rotational),
      [true, true, true, false, false, undefined, undefined, undefined],
    );
  });
});

describe("a password in YAML", () => {
  it("is not shown where it slid to", () => {
    const inline = `password: ${PASSWORD} }`;
    const slips = [
      BARE_METAL_HOST.replace(inline, `password: a,${PASSWORD} }`),
      ...["*", "!", "@", '"', "a: "].map((start) => HARDWARE.replace(PASSWORD, start + PASSWORD)),
      HARDWARE.replace("name: node-1\n", `name: node-1\n    ${PASSWORD}\n`),
      HARDWARE.replace("/dev/sda", `/dev/sda\n        ${PASSWORD}`),
      INSTALL_CONFIG.replace(`password: ${PASSWORD}\n`, `${PASSWORD}: x\n`),
    ];
    for (const text of slips) assert.doesNotMatch(problemsOf(() => read(text)).join(), new RegExp(PASSWORD, "i"));
  });
});

describe("fencing credentials", () => {
  const machines = {
    left: { interfaces: [{ mac: "02:00:00:00:00:01" }] },
    "node-2": { interfaces: [{ mac: "02:00:00:00:00:02" }] },
  };
  const plan = (text: string) => {
    const { args } = clusterArgsFrom(scratchFile("c.yaml", text.replace(/ {4}hosts:[^]*/, "")));
    const { credentials } = (args as any).controlPlane.fencing;
    const inventory = assembleInventory({ machines }, "n", { bmcsOf: (...rest) => fencedBmcs(credentials, ...rest) });
    const named = withFencedNames({ ...args, inventory: "i", namespace: "n" }, namesByMac(Object.entries(inventory)));
    return { inventory, pool: layOutCluster("c", named).pools["control-plane"] };
  };

  it("find their machine by MAC", () => {
    const { inventory, pool } = plan(INSTALL_CONFIG.replace('"02:00:00:00:00:01"', "02-00-00-00-00-01"));
    assert.equal(inventory.left.bmc?.address, "redfish://127.0.1.1");
    assert.deepEqual(pool.selection.members, ["left", "node-2"]);
    assert.deepEqual(
      pool.node.fencing.map(({ hostName }) => hostName),
      ["left", "node-2"],
    );
  });

  it("are refused for a MAC that is no machine's, or another's", () => {
    assertRefused(
      () => plan(INSTALL_CONFIG.replace("00:01", "00:09")),
      /credentials\[0\].macAddress: names no machine/,
    );
    assertRefused(
      () => plan(INSTALL_CONFIG.replace("macAddress:", "hostName: node-2, macAddress:")),
      /belongs to left/,
    );
    assertRefused(() => plan(INSTALL_CONFIG.replace("hostName: node-2, ", "")), /needs a hostName or a macAddress/);
  });
});

describe("an install-config's networks", () => {
  it("are read by their older names too", () => {
    const older =
      "  machineCIDR: 127.0.0.0/24\n  serviceCIDR: 10.3.0.0/16\n  clusterNetworks: [{ cidr: 10.8.0.0/14, hostSubnetLength: 8 }]";
    const { args } = clusterArgsFrom(scratchFile("c.yaml", INSTALL_CONFIG.replace(/ {2}clusterNetwork.*/, older)));
    assert.deepEqual(
      [args.machineCidrs, args.serviceCidr, args.podCidr, args.hostPrefix],
      [["127.0.0.0/24"], "10.3.0.0/16", "10.8.0.0/14", 24],
    );
  });
});
