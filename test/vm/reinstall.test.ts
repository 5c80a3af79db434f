import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UP } from "../support/cli";
import { eventually } from "../support/sandbox";
import { MINUTES, NODE, useVm } from "./support";

describe("a virtual machine's reinstall", function () {
  this.timeout(20 * MINUTES);
  this.bail(true);
  const vm = useVm();
  const www = (name: string) => join(vm.sandbox.dir, "www", name);
  const urlOf = (name: string) => new URL(name, vm.sandbox.vm!.image.url).href;
  const labImage = () => www(new URL(vm.sandbox.vm!.image.url).pathname);

  it("begins with a qcow2 image from www/, and a file written after it", async () => {
    const convert = 'gzip -dc "$0" >raw && qemu-img convert -O qcow2 raw own.qcow2 && rm raw';
    execFileSync("sh", ["-c", convert, labImage()], { cwd: www("") });
    const checksum = createHash("sha256")
      .update(readFileSync(www("own.qcow2")))
      .digest("hex");
    const after = [{ writefile: { partition: 1, fsType: "ext4", path: "/etc/first", contents: "first install" } }];
    await vm.declare({ cloudImage: { url: urlOf("own.qcow2"), checksum, after } }).up();
    assert.equal(await vm.run("cloud-init status --wait >/dev/null; sync; cat /etc/first"), "first install");
  });

  it("leaves the disk alone if the action's image cannot look for other cloud-init seeds", async () => {
    const events = vm.watch();
    const image = `${vm.sandbox.vm!.registry}/busybox:1.37`;
    await vm.declare({ cloudImage: { image }, workflow: { revision: "no blkid" } }).fails(...UP);
    assert.ok(events().includes("action-end write-image: failure"));
    assert.match(vm.log("worker"), /^this action's image has no blkid/m);
    await vm.sandbox.setPower(NODE, "off");
    await vm.sandbox.setPower(NODE, "on");
    assert.equal(await vm.run("cat /etc/first"), "first install");
  });

  it("refuses a second disk while the first holds a cloud-init seed", async () => {
    await vm.declare({ cloudImage: { disk: 1 }, workflow: { revision: "second disk" } }).fails(...UP);
    assert.match(vm.log("worker"), /^\/dev\/sda\d+ holds another cloud-init seed/m);
    await vm.sandbox.setPower(NODE, "off");
  });

  it("gives a fresh root for a new revision, with no second power cycle after a kill during the write", async () => {
    const events = vm.watch();
    const project = vm.declare({ workflow: { revision: "2" } });
    const { kill, ended } = await project.start(...UP);
    await Promise.race([
      ended,
      eventually(() => events().includes("action-start write-image"), "the write", 10 * MINUTES),
    ]);
    assert.ok(kill());
    await ended;
    assert.equal(events().at(-1), "action-start write-image");
    project.unlock();
    await project.up();

    assert.equal(await vm.run("hostname; test -e /etc/first || echo fresh"), `${NODE}\nfresh`);
    const write = ["netboot", "action-start write-image", "action-end write-image: success"];
    assert.deepEqual(events(), ["power-on", ...write, "power-off", "power-on", "disk-boot"]);
  });

  it("fails on a truncated image, and leaves no disk that boots", async () => {
    writeFileSync(www("cut.raw.gz"), readFileSync(labImage()).subarray(0, 20 * 2 ** 20));
    const events = vm.watch();
    const project = vm.declare({ cloudImage: { url: urlOf("cut.raw.gz") }, workflow: { revision: "3" } });
    assert.match(await project.fails(...UP), /write-image/);
    assert.ok(events().includes("action-end write-image: failure"));
    assert.match(vm.log("worker"), /^could not download, unpack and store the whole image/m);

    await vm.sandbox.setPower(NODE, "off");
    const before = vm.log("console").length;
    await vm.sandbox.setPower(NODE, "on");
    await eventually(
      () => vm.log("console").includes("UEFI Interactive Shell", before),
      "the firmware to give up",
      5 * MINUTES,
    );
    assert.match(vm.log("console").slice(before), /failed to load .*Scsi\(0x0,0x0\)/);
  });
});
