import { setTimeout as sleep } from "node:timers/promises";
import { BootAnswer } from "./boot-server";
import { Facts } from "./facts";

export const FAULTS = [
  "none",
  "bmc-down",
  "bmc-flaky",
  "never-boots",
  "action-fails",
  "action-hangs",
  "in-installer",
] as const;
export type Fault = (typeof FAULTS)[number];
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
  | "login-refused";

export interface WrittenFile {
  contents: string;
  mode: string;
  device: string;
}

export interface Action {
  name: string;
  image: string;
  /** Seconds; 0 for none. */
  timeout: number;
  /** `KEY=value` entries. */
  environment: string[];
  /** Asked only under a fault, because the monorepo's protocol does not say. */
  position(): Promise<{ isFirst: boolean; isLast: boolean }>;
}

/** All that a machine knows of the world. */
export interface Surroundings {
  actionTime: number;
  record(machine: string, event: EventName, detail: string): void;
  /** What the network's boot server would answer to this MAC. */
  askBootServer(mac: string): Promise<BootAnswer>;
  /** Takes and runs actions until the power goes. */
  runWorker(machine: Machine, workerId: string, powered: AbortSignal): Promise<void>;
}

const RETRY_MS = 200;
const BOOT_PATIENCE_MS = 1000;
const HANG_POLL_MS = 25;

/** A server's power, firmware and disks. */
export class Machine {
  readonly faults = new Set<Fault>();
  readonly bootOverride = { target: "None", enabled: "Disabled", mode: "UEFI" };
  files: Record<string, WrittenFile> = {};
  media: string | undefined;
  private powerSupply: AbortController | undefined;
  private isInInstaller = false;
  private runningAction: string | undefined;

  constructor(
    readonly facts: Facts,
    private readonly surroundings: Surroundings,
  ) {}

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
    this.runningAction = undefined;
    this.isInInstaller = false;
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
    if (answer) this.enterInstaller(answer.workerId, powered);
  }

  insertMedia(url: string): void {
    this.media = url;
    this.record("media-insert", url);
  }

  ejectMedia(): void {
    if (this.media !== undefined) this.record("media-eject", this.media);
    this.media = undefined;
  }

  /** Rejects if the power goes first. */
  async perform(action: Action, powered: AbortSignal): Promise<Outcome> {
    powered.throwIfAborted();
    this.runningAction = action.name;
    this.record("action-start", action.name);
    const outcome = await this.outcomeOf(action, powered);
    powered.throwIfAborted();
    if (outcome === "success") this.writeDisks(action);
    this.runningAction = undefined;
    this.record("action-end", `${action.name}: ${outcome}`);
    return outcome;
  }

  private async outcomeOf(action: Action, signal: AbortSignal): Promise<Outcome> {
    if (this.faults.has("action-hangs") && (await action.position()).isFirst) {
      while (this.faults.has("action-hangs")) await sleep(HANG_POLL_MS, undefined, { signal });
    }
    const { actionTime } = this.surroundings;
    const allowed = action.timeout * 1000 || Infinity;
    await sleep(Math.min(actionTime, allowed), undefined, { signal });
    if (actionTime > allowed) return "timeout";
    return this.faults.has("action-fails") && (await action.position()).isLast ? "failure" : "success";
  }

  private writeDisks({ image, environment }: Action): void {
    const variable = (key: string): string =>
      environment.findLast((entry) => entry.startsWith(`${key}=`))?.slice(key.length + 1) ?? "";
    const program = image.split("/").at(-1)?.split(/[:@]/)[0];
    if (variable("IMG_URL") && variable("DEST_DISK")) this.files = {};
    if (program === "writefile") {
      const file = { contents: variable("CONTENTS"), mode: variable("MODE"), device: variable("DEST_DISK") };
      this.files[variable("DEST_PATH")] = file;
    }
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
    if (target !== "Pxe" && iso === undefined) return this.record("disk-boot");
    if (this.faults.has("never-boots")) return;
    const answer = await this.askBootServer(powered);
    if (!answer) return;
    if (iso === undefined && !answer.allowPXE) return this.record("disk-boot", "netboot not allowed");
    this.record(iso === undefined ? "netboot" : "iso-boot", iso);
    this.enterInstaller(answer.workerId, powered);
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

  private enterInstaller(workerId: string, powered: AbortSignal): void {
    if (this.isInInstaller) return;
    this.isInInstaller = true;
    void this.surroundings.runWorker(this, workerId, powered);
  }
}
