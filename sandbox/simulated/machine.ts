import { setTimeout as sleep } from "node:timers/promises";
import { BootAnswer, BootServer } from "../rack/boot-server";
import { EventLog } from "../rack/events";
import { Facts } from "../rack/facts";
import { Fault } from "../rack/faults";
import { BootPlan, Machine, Outcome } from "../rack/machine";
import { Action, Disk, DiskState } from "./disk";
import { SshPort } from "./ssh-port";

/** What all simulated machines of a sandbox share. */
export interface Simulation {
  events: EventLog;
  bootServer: BootServer;
  /** How long each action takes, in milliseconds. */
  actionTime: number;
  /** Takes and runs actions until the machine leaves the installer. */
  runWorker(machine: SimulatedMachine, workerId: string, inInstaller: AbortSignal): Promise<void>;
}

const RETRY_MS = 200;
const BOOT_WAIT_MS = 1000;
const HANG_POLL_MS = 25;

/** A machine that boots at once, and whose actions only take their time. */
export class SimulatedMachine extends Machine {
  disk: Disk;
  private installer: AbortController | undefined;
  private hasBootedDisk = false;

  constructor(
    facts: Facts,
    private readonly simulation: Simulation,
    private readonly ssh: SshPort,
  ) {
    super(facts, simulation.events);
    this.disk = this.newDisk("blank");
  }

  shutDown(cause: string): void {
    this.powerOff(cause);
  }

  override unplug(): void {
    super.unplug();
    this.leaveInstaller();
    this.hasBootedDisk = false;
    void this.updateSsh();
  }

  /** `in-installer` and `serving` do not last: they only put the machine in that state. */
  override async setFault(kind: Fault, amount: number): Promise<void> {
    if (kind === "in-installer") {
      const answer = await this.askBootServer(this.supplyPower(kind));
      if (answer) await this.enterInstaller(answer.workerId);
    } else if (kind === "serving") {
      this.supplyPower(kind);
      this.cutAction();
      this.disk = this.newDisk("installed");
      await this.bootDisk(kind);
    } else {
      await super.setFault(kind, amount);
      await this.updateSsh();
    }
  }

  /** Rejects if the machine leaves the installer first. */
  async perform(action: Action, inInstaller: AbortSignal): Promise<Outcome> {
    inInstaller.throwIfAborted();
    this.disk.begin(action);
    this.startAction(action.name);
    const outcome = await this.outcomeOf(action, inInstaller);
    inInstaller.throwIfAborted();
    if (outcome === "success") this.disk.complete(action);
    if (outcome === "success" && action.isLast && this.faults.has("last-action-silent")) {
      this.endAction();
      await this.bootDisk("kexec");
      inInstaller.throwIfAborted();
    }
    this.endAction(outcome);
    return outcome;
  }

  /** Returns once the boot's events are in the log, unless the boot server keeps the machine waiting. */
  protected async boot(plan: BootPlan, powered: AbortSignal): Promise<void> {
    if (plan.from === "disk") return this.bootDisk(plan.detail);
    if (this.faults.has("never-boots")) return;
    const iso = plan.from === "cd" ? this.media : undefined;
    await Promise.race([this.bootInstaller(iso, powered), sleep(BOOT_WAIT_MS, undefined, { ref: false })]);
  }

  protected eraseDisks(): void {
    this.disk = this.newDisk("blank");
  }

  private async outcomeOf(action: Action, signal: AbortSignal): Promise<Outcome> {
    while (action.isFirst && this.faults.has("action-hangs")) await sleep(HANG_POLL_MS, undefined, { signal });
    const { actionTime } = this.simulation;
    const allowed = action.timeout * 1000 || Infinity;
    await sleep(Math.min(actionTime, allowed), undefined, { signal });
    if (actionTime > allowed) return "timeout";
    return action.isLast && this.faults.has("action-fails") ? "failure" : "success";
  }

  private newDisk(state: DiskState): Disk {
    return new Disk(this.facts.drives[0]?.device ?? "", state);
  }

  private async bootInstaller(iso: string | undefined, powered: AbortSignal): Promise<void> {
    const answer = await this.askBootServer(powered);
    if (!answer) return;
    if (iso === undefined && !answer.allowPXE) return this.bootDisk("netboot not allowed");
    this.record(iso === undefined ? "netboot" : "iso-boot", iso);
    await this.enterInstaller(answer.workerId);
  }

  /** Keeps asking, as firmware does. Undefined means that the power went first. */
  private async askBootServer(powered: AbortSignal): Promise<BootAnswer | undefined> {
    while (!powered.aborted) {
      const answer = await this.simulation.bootServer.answer(this.facts.macs[0]).catch(() => undefined);
      if (answer && !powered.aborted) return answer;
      await sleep(RETRY_MS);
    }
    return undefined;
  }

  private bootDisk(detail: string): Promise<void> {
    this.leaveInstaller();
    this.hasBootedDisk = true;
    this.record("disk-boot", detail);
    return this.updateSsh();
  }

  private async enterInstaller(workerId: string): Promise<void> {
    if (this.installer) return;
    this.installer = new AbortController();
    this.hasBootedDisk = false;
    void this.simulation.runWorker(this, workerId, this.installer.signal);
    await this.updateSsh();
  }

  private leaveInstaller(): void {
    this.installer?.abort();
    this.installer = undefined;
  }

  private updateSsh(): Promise<void> {
    return this.ssh.setOpen(this.hasBootedDisk && this.disk.state === "installed" && !this.faults.has("no-ssh"));
  }
}
