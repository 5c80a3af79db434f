import { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Duplex, Readable } from "node:stream";
import { spawnTethered } from "../child";
import { Facts } from "../rack/facts";
import { tapOf } from "./network";
import { FIRMWARE, IPXE, QEMU, tool } from "./requirements";

export type Accelerator = "kvm" | "tcg";

export interface QemuOptions {
  facts: Facts;
  accelerator: Accelerator;
  /** The path of each drive's content. */
  disks: string[];
  /** Tries the NICs before the disks. */
  netboot: boolean;
  /** The file descriptor for QEMU's own messages. */
  log: number;
}

const KVM_TRIAL_MS = 10_000;
/** After those of `spawnTethered`. */
const [CONTROL_FD, CONSOLE_FD, WORKER_FD] = [4, 5, 6];

function baseCommand(accelerator: Accelerator): string[] {
  return [
    ...[tool(QEMU), "-machine", "q35", "-accel", accelerator, "-cpu", "max", "-nodefaults", "-display", "none"],
    ...["-drive", `if=pflash,format=raw,readonly=on,file=${FIRMWARE.code}`],
    ...["-drive", `if=pflash,format=raw,snapshot=on,file=${FIRMWARE.variables}`],
  ];
}

/** KVM if the firmware starts under it. Inside another virtual machine, /dev/kvm may open and still not work. */
export async function chooseAccelerator(): Promise<Accelerator> {
  const trial = spawnTethered([...baseCommand("kvm"), "-serial", "stdio"], "pipe", {});
  const giveUp = (): boolean => trial.kill("SIGKILL");
  const timer = setTimeout(giveUp, KVM_TRIAL_MS);
  trial.stderr?.on("data", (text: Buffer) => text.includes("KVM internal error") && giveUp());
  try {
    for await (const line of createInterface(trial.stdout as Readable)) if (line.includes("BdsDxe")) return "kvm";
    return "tcg";
  } finally {
    clearTimeout(timer);
    giveUp();
  }
}

function commandOf({ facts, accelerator, disks, netboot }: QemuOptions): string[] {
  const { cpu, memory, macs, drives } = facts;
  const nics = macs.flatMap((mac, index) => [
    ...["-netdev", `tap,id=nic${index},ifname=${tapOf(facts, index)},script=no,downscript=no`],
    ...["-device", `virtio-net-pci,netdev=nic${index},mac=${mac},romfile=`],
  ]);
  const storage = drives.flatMap(({ model, serial, identifier }, index) => [
    "-drive",
    `if=none,id=disk${index},format=raw,file=${disks[index]},cache=unsafe,discard=unmap,detect-zeroes=unmap`,
    "-device",
    `scsi-hd,drive=disk${index},scsi-id=${index},product=${model},serial=${serial},wwn=0x${identifier},` +
      `rotation_rate=1,bootindex=${index + 1}`,
  ]);
  return [
    ...baseCommand(accelerator),
    // A reboot ends QEMU, so that the next start can follow the BMC's boot override.
    "-no-reboot",
    // If iPXE fails, the disks come next. With the NICs in its boot order, the firmware would spend minutes on each.
    ...(netboot ? ["-kernel", IPXE] : []),
    ...["-smp", String(cpu.coresEach), "-m", `${memory.modules * memory.gibibytesEach}G`],
    ...["-smbios", `type=1,manufacturer=${facts.manufacturer},product=${facts.model},serial=${facts.serial}`],
    ...[CONTROL_FD, CONSOLE_FD, WORKER_FD].flatMap((fd) => ["-chardev", `socket,id=fd${fd},fd=${fd}`]),
    ...[
      "-mon",
      `fd${CONTROL_FD},mode=control`,
      "-serial",
      `chardev:fd${CONSOLE_FD}`,
      "-serial",
      `chardev:fd${WORKER_FD}`,
    ],
    ...["-device", "virtio-rng-pci", "-device", "virtio-scsi-pci", ...nics, ...storage],
  ];
}

/** One run of QEMU: a machine from its firmware to the next reboot or power-off. */
export class Qemu {
  /** The first serial port. */
  readonly console: Duplex;
  /** The second serial port, where the installer's worker logs. */
  readonly workerLog: Duplex;
  readonly ended: Promise<"reboot" | "shutdown" | "killed">;
  private readonly child: ChildProcess;
  private readonly control: Duplex;

  constructor(options: QemuOptions) {
    this.child = spawnTethered(commandOf(options), options.log, { sockets: 3 });
    // A socket is reset when QEMU is killed.
    const socket = (fd: number): Duplex => (this.child.stdio.at(fd) as Duplex).on("error", () => undefined);
    this.control = socket(CONTROL_FD);
    this.console = socket(CONSOLE_FD);
    this.workerLog = socket(WORKER_FD);
    let messages = "";
    this.control.on("data", (text) => (messages += text));
    this.execute("qmp_capabilities");
    this.ended = once(this.child, "close").then(() => {
      if (messages.includes('"guest-reset"')) return "reboot";
      return messages.includes('"guest-shutdown"') ? "shutdown" : "killed";
    });
  }

  pressPowerButton(): void {
    this.execute("system_powerdown");
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }

  private execute(command: string): void {
    this.control.write(`${JSON.stringify({ execute: command })}\n`);
  }
}
