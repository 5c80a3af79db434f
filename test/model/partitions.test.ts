import assert from "node:assert/strict";
import { parse } from "yaml";
import { isPartition, partitionOf } from "../../model/common/partitions";
import { BARE_METAL_HOST, HARDWARE, INSTALL_CONFIG, TABLE } from "../support/inventories";
import { assembleInventory, compileTemplate, readInventory } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const SECOND_PARTITIONS = {
  "/dev/sda": "/dev/sda2",
  "/dev/sdap": "/dev/sdap2",
  "/dev/nvme10n1": "/dev/nvme10n1p2",
  "/dev/mmcblk0": "/dev/mmcblk0p2",
  "/dev/md127": "/dev/md127p2",
  "/dev/mapper/mpatha": "/dev/mapper/mpatha-part2",
  "/dev/mapper/3600a098038303053": "/dev/mapper/3600a098038303053-part2",
  "/dev/disk/by-id/nvme-Fast_S4p1": "/dev/disk/by-id/nvme-Fast_S4p1-part2",
  "/dev/disk/by-path/pci-0000:00:1f.2-ata-1": "/dev/disk/by-path/pci-0000:00:1f.2-ata-1-part2",
};

describe("partitions", () => {
  it("are named, and told from disks, for every kind of device", () => {
    for (const [disk, partition] of Object.entries(SECOND_PARTITIONS)) {
      assert.deepEqual([partitionOf(disk, 2), isPartition(disk), isPartition(partition)], [partition, false, true]);
    }
    assert.ok(["/dev/mapper/mpatha1", "/dev/disk/by-partlabel/root"].every(isPartition));
  });

  it("are no machine's disk, in any format", () => {
    const files = [
      scratchFile("a.csv", TABLE.replace("/dev/sda", "/dev/sda1")),
      scratchFile("b.yaml", HARDWARE.replace("/dev/sda", "/dev/mmcblk0p1")),
      scratchFile("c.yaml", BARE_METAL_HOST.replace("serialNumber: S1\n", "deviceName: /dev/md0p1\n")),
      scratchFile("d.yaml", INSTALL_CONFIG.replace("/dev/sdb", "/dev/disk/by-id/a-part1")),
    ];
    for (const file of files) assertRefused(() => readInventory([file]), /^\w\.\w+:\d+: node-\d: \S+: is a partition/);
    for (const args of [{ disks: ["/dev/sda1"] }, { spec: { disks: [{ device: "/dev/sda1" }] } }]) {
      const machines = { a: { interfaces: [{ mac: "02:00:00:00:00:01" }], ...args } };
      assertRefused(() => assembleInventory({ machines }, "n"), /"\/dev\/sda1" is a partition/);
    }
  });

  it("may be an action's own target", () => {
    const target = (action: object) =>
      parse(compileTemplate("t", { actions: [action] }).data).tasks[0].actions[0].environment.DEST_DISK;
    const writefile = { disk: "/dev/sda2", fsType: "ext4", path: "/a", contents: "" };
    assert.equal(target({ image2disk: { url: "http://127.0.0.1/a.raw", disk: "/dev/sda2" } }), "/dev/sda2");
    assert.equal(target({ writefile }), "/dev/sda2");
    assertRefused(() => target({ writefile: { ...writefile, partition: 1 } }), /partition: must be left out/);
    assertRefused(() => target({ writefile: { ...writefile, disk: "/dev/sda" } }), /partition: is required/);
  });
});
