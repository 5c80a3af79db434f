import { EventLog, EventName } from "./events";
import { Facts } from "./facts";
import { Fault } from "./faults";

export type Power = "on" | "off";
export type Outcome = "success" | "failure" | "timeout";
/** Where the firmware starts: Redfish's `Pxe` or `Cd`, or the disk, with the detail for its `disk-boot` event. */
export type BootPlan = { from: "network" | "cd" } | { from: "disk"; detail: string };

const NO_OVERRIDE = { target: "None", enabled: "Disabled", mode: "UEFI" };

/** What simulated and virtual machines have in common: all that a BMC sees and switches, and the events. */
export abstract class Machine {
  /** Each with its amount, if it takes one. */
  readonly faults = new Map<Fault, number>();
  bootOverride = { ...NO_OVERRIDE };
  /** The URL in the virtual CD drive. */
  media: string | undefined;
  private powerSupply: AbortController | undefined;
  private runningAction: string | undefined;

  constructor(
    readonly facts: Facts,
    private readonly events: EventLog,
  ) {}

  /** Starts from the firmware. `powered` is aborted when the power goes. */
  protected abstract boot(plan: BootPlan, powered: AbortSignal): Promise<void>;

  protected abstract eraseDisks(): void;

  /** Asks the running system to switch the machine off. */
  abstract shutDown(cause: string): void;

  get power(): Power {
    return this.powerSupply ? "on" : "off";
  }

  record(event: EventName, detail = ""): void {
    this.events.add(this.facts.name, event, detail);
  }

  /** `target` takes the place of the boot override. */
  async powerOn(cause: string, target?: string): Promise<void> {
    if (this.powerSupply) return;
    const powered = this.supplyPower(cause);
    await this.boot(this.planBoot(target), powered);
  }

  powerOff(cause: string): void {
    if (!this.powerSupply) return;
    this.cutAction();
    this.unplug();
    this.record("power-off", cause);
  }

  async restart(cause: string, target?: string): Promise<void> {
    this.powerOff(cause);
    await this.powerOn(cause, target);
  }

  /** Ends all activity without an event. */
  unplug(): void {
    this.powerSupply?.abort();
    this.powerSupply = undefined;
    this.runningAction = undefined;
  }

  /** Back to how it was delivered, without an event: off, with blank disks. */
  reset(): void {
    this.unplug();
    this.eraseDisks();
    this.bootOverride = { ...NO_OVERRIDE };
    this.media = undefined;
  }

  /** Faults add up until `none` clears them. */
  async setFault(kind: Fault, amount: number): Promise<void> {
    if (kind === "none") this.faults.clear();
    else this.faults.set(kind, amount);
  }

  insertMedia(url: string): void {
    this.media = url;
    this.record("media-insert", url);
  }

  ejectMedia(): void {
    if (this.media !== undefined) this.record("media-eject", this.media);
    this.media = undefined;
  }

  /** Switches the power on if it is off, and boots nothing. */
  protected supplyPower(cause: string): AbortSignal {
    if (!this.powerSupply) {
      this.powerSupply = new AbortController();
      this.record("power-on", cause);
    }
    return this.powerSupply.signal;
  }

  /** Uses up a one-time override. */
  protected planBoot(forced?: string): BootPlan {
    const { target: overridden, enabled } = this.bootOverride;
    if (enabled === "Once") Object.assign(this.bootOverride, { target: "None", enabled: "Disabled" });
    const target = forced ?? (enabled === "Disabled" ? "None" : overridden);
    if (target !== "Pxe" && (target !== "Cd" || this.media === undefined)) return { from: "disk", detail: "" };
    const ignoredBoots = this.faults.get("boots-old-disk");
    if (!ignoredBoots) return { from: target === "Pxe" ? "network" : "cd" };
    this.faults.set("boots-old-disk", ignoredBoots - 1);
    return { from: "disk", detail: "override ignored" };
  }

  /** Does nothing if that action is running already. */
  protected startAction(name: string): void {
    if (this.runningAction === name) return;
    this.runningAction = name;
    this.record("action-start", name);
  }

  /** With no outcome there is no event: the action never reported. */
  protected endAction(outcome?: Outcome): void {
    if (this.runningAction !== undefined && outcome) this.record("action-end", `${this.runningAction}: ${outcome}`);
    this.runningAction = undefined;
  }

  protected cutAction(): void {
    if (this.runningAction !== undefined) this.record("action-cut", this.runningAction);
    this.runningAction = undefined;
  }
}
