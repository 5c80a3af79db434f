import assert from "node:assert/strict";
import fc from "fast-check";
import { rootDeviceOf } from "../../model/inspection/root-device";
import { assertRefused } from "../support/scratch-files";

const GIB = 2 ** 30;
const DISKS = [
  {
    name: "/dev/sda",
    hctl: "0:0:0:0",
    model: "Big HDD",
    rotational: true,
    sizeBytes: 4000 * GIB,
    wwn: "0x5000c500a1b2c3d4",
  },
  {
    name: "/dev/sdb",
    hctl: "0:2:0:0",
    model: "PERC",
    rotational: false,
    sizeBytes: 400 * GIB,
    wwn: "0x6d09466012345678",
  },
  { name: "/dev/nvme0n1", model: "Fast", rotational: false, sizeBytes: 900 * GIB, wwn: "eui.0025388b91b2c3d4" },
];
const choose = (machine: object, storage?: object[]) =>
  rootDeviceOf({ interfaces: [], ...machine }, storage && { storage });
const hinted = (rootDeviceHints: object, storage: object[] = DISKS) => choose({ rootDeviceHints }, storage);

describe("rootDeviceOf", () => {
  it("gives a path that is the same at every boot, whatever the order of the disks", () => {
    const property = fc.property(fc.shuffledSubarray(DISKS, { minLength: 3 }), (disks) => {
      assert.equal(hinted({ hctl: "0:0:0:0" }, disks), "/dev/disk/by-id/wwn-0x5000c500a1b2c3d4");
      assert.equal(
        hinted({ rotational: false, minSizeGigabytes: 900 }, disks),
        "/dev/disk/by-id/nvme-eui.0025388b91b2c3d4",
      );
    });
    fc.assert(property, { seed: 8, numRuns: 20 });
  });

  it("takes a kernel name only for a lone disk, or from the user", () => {
    assertRefused(() => hinted({ model: "PERC" }), /\/dev\/sdb matches, but has no WWN or/);
    assert.equal(hinted({ model: "PERC" }, [DISKS[1]]), "/dev/sdb");
    assert.equal(hinted({ deviceName: "/dev/sdb" }), "/dev/sdb");
    assert.equal(hinted({ deviceName: "/dev/sdb" }, [{ serialNumber: "from a BMC" }]), "/dev/sdb");
  });

  it("refuses no match, several, and what it cannot decide", () => {
    assertRefused(() => hinted({ deviceName: "/dev/sdc" }), /no disk matches/);
    assertRefused(() => hinted({ rotational: false }), /2 disks match/);
    assertRefused(() => choose({ rootDeviceHints: { model: "Fast" } }), /the disks are not known/);
    const rounded = { name: "/dev/sdc", sizeBytesRange: { min: 1024 * GIB, max: 2048 * GIB } };
    assertRefused(() => hinted({ minSizeGigabytes: 1500 }, [...DISKS, rounded]), /too little is known of \/dev\/sdc/);
  });

  it("uses a profile only where there are neither hints nor disks", () => {
    assert.equal(choose({ hardwareProfile: "libvirt", rootDeviceHints: {} }), "/dev/vda");
    assert.equal(choose({ hardwareProfile: "libvirt", rootDeviceHints: { deviceName: "/dev/vdb" } }), "/dev/vdb");
    assert.equal(choose({ hardwareProfile: "dell", disks: ["/dev/sdb"] }), undefined);
    assert.equal(choose({ hardwareProfile: "empty" }), undefined);
    assertRefused(() => choose({ hardwareProfile: "unknown" }, [DISKS[2]]), /^hardwareProfile: .*no disk matches/);
  });
});
