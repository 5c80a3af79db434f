import { setTimeout as sleep } from "node:timers/promises";
import { BootAnswer } from "./boot-server";
import { Action, Disk, DiskState } from "./disk";
import { Facts } from "./facts";
import { Fault } from "./faults";
import { SshPort } from "./ssh-port";

export type Power = "on" | "off";
export type Outcome = "success" | "failure" | "timeout";

export type EventName =
  | "power-off"
  | "power-on"
  | "netboot"
  | "iso-boot"
  | "disk-boot"
  | "action-start"
  | "action-end"
  | "action-cut"
  | "media-insert"
  | "media-eject"
  | "shutdown-ignored"
  | "login-refused";

/** All that a machine knows of the world. */
export interface Surroundings {
  actionTime: number;
  record(machine: string, event: EventName, detail: string): void;
  /** What the network's boot server would answer to this MAC. */
  askBootServer(mac: string): Promise<BootAnswer>;
  /** Takes and runs actions until the machine leaves the installer. */
  runWorker(machine: Machine, workerId: string, inInstaller: AbortSignal): Promise<void>;
}

const NO_OVERRIDE = { target: "None", enabled: "Disabled", mode: "UEFI" };
const RETRY_MS = 200;
const BOOT_PATIENCE_MS = 1000;
const HANG_POLL_MS = 25;

/** A server's power, firmware and disks. */
export class Machine {
  /** Each with its amount, if it takes one. */
  readonly faults = new Map<Fault, number>();
  bootOverride = { ...NO_OVERRIDE };
  disk: Disk;
  media: string | undefined;
  private powerSupply: AbortController | undefined;
  private installer: AbortController | undefined;
  private hasBootedDisk = false;
  private runningAction: string | undefined;

  constructor(
    readonly facts: Facts,
    private readonly surroundings: Surroundings,
    private readonly ssh: SshPort,
  ) {
    this.disk = this.newDisk("blank");
  }

  get power(): Power {
    return this.powerSupply ? "on" : "off";
  }

  record(event: EventName, detail = ""): void {
    this.surroundings.record(this.facts.name, event, detail);
  }

  powerOff(cause: string): void {
    if (!this.powerSupply) return;
    if (this.runningAction !== undefined) this.record("action-cut", this.runningAction);
    this.unplug();
    this.record("power-off", cause);
  }

  /** Ends all activity without an event. */
  unplug(): void {
    this.powerSupply?.abort();
    this.powerSupply = undefined;
    this.leaveInstaller();
    this.hasBootedDisk = false;
    void this.updateSsh();
  }

  /** Back to how it was delivered, without an event: off, with a blank disk. */
  reset(): void {
    this.unplug();
    this.disk = this.newDisk("blank");
    this.bootOverride = { ...NO_OVERRIDE };
    this.media = undefined;
  }

  /** Returns once it has booted, so that its events are in the log, unless the boot server keeps it waiting. */
  async powerOn(cause: string, target?: string): Promise<void> {
    if (this.powerSupply) return;
    const powered = this.supplyPower(cause);
    const override = this.takeOverride();
    await Promise.race([this.boot(target ?? override, powered), sleep(BOOT_PATIENCE_MS, undefined, { ref: false })]);
  }

  async restart(cause: string, target?: string): Promise<void> {
    this.powerOff(cause);
    await this.powerOn(cause, target);
  }

  /** As if an earlier netboot had left it there. */
  async placeInInstaller(): Promise<void> {
    const powered = this.powerSupply?.signal ?? this.supplyPower("in-installer");
    const answer = await this.askBootServer(powered);
    if (answer) await this.enterInstaller(answer.workerId);
  }

  /** As if someone else had installed it and left it running. */
  async placeInService(): Promise<void> {
    if (!this.powerSupply) this.supplyPower("serving");
    this.disk = this.newDisk("installed");
    await this.bootDisk("serving");
  }

  insertMedia(url: string): void {
    this.media = url;
    this.record("media-insert", url);
  }

  ejectMedia(): void {
    if (this.media !== undefined) this.record("media-eject", this.media);
    this.media = undefined;
  }

  /** Rejects if the machine leaves the installer first. */
  async perform(action: Action, inInstaller: AbortSignal): Promise<Outcome> {
    inInstaller.throwIfAborted();
    this.runningAction = action.name;
    this.disk.begin(action);
    this.record("action-start", action.name);
    const outcome = await this.outcomeOf(action, inInstaller);
    inInstaller.throwIfAborted();
    if (outcome === "success") this.disk.complete(action);
    this.runningAction = undefined;
    if (outcome === "success" && action.isLast && this.faults.has("last-action-silent")) {
      await this.bootDisk("kexec");
      inInstaller.throwIfAborted();
    }
    this.record("action-end", `${action.name}: ${outcome}`);
    return outcome;
  }

  /** Opens or closes the SSH port to match what the machine is running. */
  updateSsh(): Promise<void> {
    return this.ssh.setOpen(this.hasBootedDisk && this.disk.state === "installed" && !this.faults.has("no-ssh"));
  }

  private async outcomeOf(action: Action, signal: AbortSignal): Promise<Outcome> {
    while (action.isFirst && this.faults.has("action-hangs")) await sleep(HANG_POLL_MS, undefined, { signal });
    const { actionTime } = this.surroundings;
    const allowed = action.timeout * 1000 || Infinity;
    await sleep(Math.min(actionTime, allowed), undefined, { signal });
    if (actionTime > allowed) return "timeout";
    return action.isLast && this.faults.has("action-fails") ? "failure" : "success";
  }

  private newDisk(state: DiskState): Disk {
    return new Disk(this.facts.drives[0]?.device ?? "", state);
  }

  private supplyPower(cause: string): AbortSignal {
    this.powerSupply = new AbortController();
    this.record("power-on", cause);
    return this.powerSupply.signal;
  }

  private takeOverride(): string {
    const { target, enabled } = this.bootOverride;
    if (enabled === "Once") Object.assign(this.bootOverride, { target: "None", enabled: "Disabled" });
    return enabled === "Disabled" ? "None" : target;
  }

  private async boot(target: string, powered: AbortSignal): Promise<void> {
    const iso = target === "Cd" ? this.media : undefined;
    if (target !== "Pxe" && iso === undefined) return this.bootDisk();
    if (this.ignoresOverrideNow()) return this.bootDisk("override ignored");
    if (this.faults.has("never-boots")) return;
    const answer = await this.askBootServer(powered);
    if (!answer) return;
    if (iso === undefined && !answer.allowPXE) return this.bootDisk("netboot not allowed");
    this.record(iso === undefined ? "netboot" : "iso-boot", iso);
    await this.enterInstaller(answer.workerId);
  }

  /** Asks again and again, as firmware does, and has no answer only if the power went. */
  private async askBootServer(powered: AbortSignal): Promise<BootAnswer | undefined> {
    while (!powered.aborted) {
      const answer = await this.surroundings.askBootServer(this.facts.mac).catch(() => undefined);
      if (answer && !powered.aborted) return answer;
      await sleep(RETRY_MS);
    }
    return undefined;
  }

  private bootDisk(detail = ""): Promise<void> {
    this.leaveInstaller();
    this.hasBootedDisk = true;
    this.record("disk-boot", detail);
    return this.updateSsh();
  }

  private ignoresOverrideNow(): boolean {
    const boots = this.faults.get("boots-old-disk") ?? 0;
    if (boots > 0) this.faults.set("boots-old-disk", boots - 1);
    return boots > 0;
  }

  private async enterInstaller(workerId: string): Promise<void> {
    if (this.installer) return;
    this.installer = new AbortController();
    this.hasBootedDisk = false;
    void this.surroundings.runWorker(this, workerId, this.installer.signal);
    await this.updateSsh();
  }

  private leaveInstaller(): void {
    this.installer?.abort();
    this.installer = undefined;
    this.runningAction = undefined;
  }
}
