import assert from "node:assert/strict";
import { runJob } from "../sandbox/support";
import { eventually, TINK } from "../support/sandbox";
import { MINUTES, NODE, useVm } from "./support";

const USER_DATA = '#cloud-config\nwrite_files:\n  - { path: /etc/greeting, content: "{{ é }} $(id)" }\n';

describe("a virtual machine's first install", function () {
  this.timeout(20 * MINUTES);
  this.bail(true);
  const vm = useVm();

  it("gives a system with the declared name, address, key and user data, and a grown root (plain install)", async () => {
    const events = vm.watch();
    await vm.declare({ hardware: { hostname: "web-7", userData: USER_DATA } }).up();

    assert.match(await vm.run("cloud-init status --wait"), /status: done/);
    assert.deepEqual((await vm.run("hostname; cat /etc/greeting")).split("\n"), ["web-7", "{{ é }} $(id)"]);
    const [{ addr_info }] = JSON.parse(await vm.run("ip -json -4 address show nic0"));
    assert.deepEqual(
      addr_info.map(({ local, prefixlen, dynamic }: any) => [`${local}/${prefixlen}`, dynamic]),
      [[vm.sandbox.machines[NODE].interfaces[0].ip, undefined]],
    );
    assert.ok(Number(await vm.run("findmnt -bno size /")) > 7 * 2 ** 30);
    assert.match(await vm.run("sudo sgdisk -v /dev/disk/by-id/wwn-*00"), /No problems found/);
    const install = ["power-on", "netboot", "action-start write-image", "action-end write-image: success"];
    assert.deepEqual(events(), [...install, "power-off", "power-on", "disk-boot"]);
    const { spec } = await vm.sandbox.api("GET", `${TINK}/hardware/${NODE}`);
    assert.ok(spec.interfaces.every(({ netboot }: any) => !netboot?.allowPXE));
  });

  it("has the NICs and disks that machines.json lists", async () => {
    const { interfaces, disks } = vm.sandbox.machines[NODE];
    const macs = (await vm.run("cat /sys/class/net/*/device/net/*/address")).split("\n");
    assert.deepEqual(
      macs.sort(),
      interfaces.map(({ mac }) => mac),
    );
    assert.deepEqual((await vm.run("ls /dev/sd?")).split("\n"), disks);
    assert.deepEqual([macs.length, disks.length], [2, 4]);
  });

  it("starts the disk when it reboots itself", async () => {
    const events = vm.watch();
    const bootId = await vm.run("cat /proc/sys/kernel/random/boot_id");
    await vm.run("sudo systemd-run --on-active=1 systemctl reboot");
    await eventually(() => events().length > 0, "the reboot", 5 * MINUTES);
    assert.notEqual(await vm.run("cat /proc/sys/kernel/random/boot_id"), bootId);
    assert.deepEqual(events(), ["disk-boot"]);
  });

  it("shuts down when Rufio asks, and starts the disk even if it tries the network first", async () => {
    await vm.run("cloud-init status --wait; touch unsynced");
    const events = vm.watch();
    await runJob(vm.sandbox, `bmc-${NODE}`, [{ powerAction: "soft" }]);
    await eventually(() => vm.sandbox.power(NODE) === "off", "the shutdown", 5 * MINUTES);
    assert.equal(vm.sandbox.events().at(-1)!.detail, "GracefulShutdown");
    await vm.sandbox.press(NODE);
    assert.equal(await vm.run("ls"), "unsynced");
    assert.deepEqual(events(), ["power-off", "power-on", "disk-boot netboot not allowed"]);
  });
});
