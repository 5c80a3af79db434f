import { appendFileSync, closeSync, ftruncateSync, openSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Folder } from "../folder";
import { EventLog } from "../rack/events";
import { Facts, Model } from "../rack/facts";
import { Fault } from "../rack/faults";
import { BootPlan, Machine } from "../rack/machine";
import { SerialConsole } from "./console";
import { Dhcp } from "./dhcp";
import { Accelerator, Qemu } from "./qemu";
import { actionNewsIn } from "./worker-log";

const DISK_BYTES = 8 * 2 ** 30;

export const VM_MODEL: Model = {
  manufacturer: "QEMU",
  model: "Virtual V1",
  biosVersion: "OVMF",
  cpu: { vendor: "QEMU", model: "Virtual CPU", sockets: 1, coresEach: 2, threadsEach: 2, megahertz: 2000 },
  memory: { modules: 1, gibibytesEach: 2 },
  nics: 2,
  nicMegabits: 10_000,
  drives: [..."abcd"].map((letter) => ({
    device: `/dev/sd${letter}`,
    model: "Virtual 8",
    bytes: DISK_BYTES,
    media: "SSD",
    protocol: "SAS",
  })),
};

/** The others would have to fake what a virtual machine really does. */
const VM_FAULTS: Fault[] = ["none", "bmc-down", "bmc-flaky", "slow-power-off", "ignores-shutdown", "boots-old-disk"];
/** What the firmware prints as it turns to a disk, whether or not that boots. */
const TRIES_DISK = /BdsDxe: (loading|failed to load) Boot\w+ .*\/Scsi\(/;

/** What all virtual machines of a sandbox share. */
export interface Host {
  folder: Folder;
  events: EventLog;
  dhcp: Dhcp;
  accelerator: Accelerator;
}

/** A QEMU machine. Its events come from what its firmware and its worker print. */
export class VirtualMachine extends Machine {
  readonly console: SerialConsole;
  private readonly disks: number[];
  private readonly log: number;
  private qemu: Qemu | undefined;
  private shutdownCause: string | undefined;

  constructor(
    facts: Facts,
    private readonly host: Host,
  ) {
    super(facts, host.events);
    this.console = new SerialConsole(host.folder.logOf(`${facts.name}-console`));
    this.log = openSync(host.folder.logOf(`${facts.name}-qemu`), "a");
    appendFileSync(host.folder.logOf(`${facts.name}-worker`), "");
    // The files have no name, so their space is freed when the sandbox ends, even by a kill.
    this.disks = facts.drives.map(({ serial }) => {
      const path = join(host.folder.dir, `${serial}.raw`);
      const file = openSync(path, "wx+");
      unlinkSync(path);
      return file;
    });
    this.eraseDisks();
  }

  shutDown(cause: string): void {
    this.shutdownCause = cause;
    this.qemu?.pressPowerButton();
  }

  override unplug(): void {
    super.unplug();
    this.qemu?.kill();
  }

  override setFault(kind: Fault, amount: number): Promise<void> {
    if (VM_FAULTS.includes(kind)) return super.setFault(kind, amount);
    throw new Error(`A virtual machine has no fault "${kind}". Choose from: ${VM_FAULTS.join(", ")}`);
  }

  override insertMedia(): void {
    throw new Error("A virtual machine has no CD drive");
  }

  async close(): Promise<void> {
    this.unplug();
    await this.qemu?.ended;
    this.console.close();
    for (const file of [...this.disks, this.log]) closeSync(file);
  }

  protected eraseDisks(): void {
    for (const disk of this.disks) for (const size of [0, DISK_BYTES]) ftruncateSync(disk, size);
  }

  protected async boot(plan: BootPlan, powered: AbortSignal): Promise<void> {
    // The last QEMU must let go of the disks and taps. While the API server is down, the old reservations serve.
    await Promise.all([this.qemu?.ended, this.host.dhcp.refresh().catch(() => undefined)]);
    if (powered.aborted) return;
    const qemu = new Qemu({
      facts: this.facts,
      accelerator: this.host.accelerator,
      disks: this.disks.map((disk) => `/proc/${process.pid}/fd/${disk}`),
      netboot: plan.from !== "disk",
      log: this.log,
    });
    this.qemu = qemu;
    this.shutdownCause = undefined;
    this.console.connect(qemu.console);
    this.watchFirmware(qemu, plan.from === "disk" ? plan.detail : "netboot not allowed", powered);
    this.watchWorker(qemu, powered);
    void qemu.ended.then(async (how) => {
      if (powered.aborted) return;
      if (how !== "reboot") return this.powerOff(how === "shutdown" ? (this.shutdownCause ?? "by itself") : "crash");
      this.cutAction();
      await this.boot(this.planBoot(), powered);
    });
  }

  private watchFirmware(qemu: Qemu, detail: string, powered: AbortSignal): void {
    let hasTriedDisk = false;
    onLines(qemu.console, (line) => {
      if (hasTriedDisk || powered.aborted || !TRIES_DISK.test(line)) return;
      hasTriedDisk = true;
      this.record("disk-boot", detail);
    });
  }

  private watchWorker(qemu: Qemu, powered: AbortSignal): void {
    onLines(qemu.workerLog, (line) => {
      if (powered.aborted) return;
      appendFileSync(this.host.folder.logOf(`${this.facts.name}-worker`), `${line}\n`);
      const news = actionNewsIn(line);
      if (news && "started" in news) this.startAction(news.started);
      else if (news) this.endAction(news.ended);
    });
  }
}

function onLines(stream: NodeJS.ReadableStream, listener: (line: string) => void): void {
  createInterface({ input: stream, crlfDelay: Infinity })
    .on("line", listener)
    .on("error", () => undefined);
}
