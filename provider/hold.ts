import { HardwareObject } from "../model/kubernetes";
import { Condition, timestamp, withConditions } from "../model/outcome";
import { describeOwner, Owner } from "../model/owner";
import { MachineRecord, recordOf, Run, withRecord } from "../model/record";
import { Timeouts } from "../model/rollout-spec";
import { World } from "../model/world";
import { Cluster } from "./cluster";
import { Session, Site } from "./session";
import { turnsAt } from "./turns";

/** What every step of a run works with. */
export interface Workplace {
  session: Session;
  site: Site;
  world: World;
  owner: Owner;
  timeouts: Timeouts;
  /** Tells the user what a machine is doing. `phase` is one word. */
  progress: (machine: string, phase: string, detail?: string) => void;
}

export function turnsOf({ site, world }: Workplace): NonNullable<Site["turns"]> {
  return (site.turns ??= turnsAt(Boolean(world.dialect?.generation.throttled)));
}

/** Another process has taken the run over, or the Hardware is gone: this one must do nothing more. */
export class LostHold extends Error {}

/** Changes a Hardware's record, unless someone else has since `seen` was read. Says whether it did. */
export async function replaceRecord(cluster: Cluster, seen: HardwareObject, record: MachineRecord): Promise<boolean> {
  const [before, after] = [JSON.stringify(recordOf(seen)), JSON.stringify(record)];
  const stored = await cluster.change(["Hardware", seen.metadata.namespace, seen.metadata.name], (live) =>
    live && live.metadata.uid === seen.metadata.uid && JSON.stringify(recordOf(live)) === before && before !== after
      ? withRecord(live, record)
      : live,
  );
  return (
    stored !== undefined && JSON.stringify(recordOf(stored)) === JSON.stringify(recordOf(withRecord(stored, record)))
  );
}

/** One machine, for as long as this process drives its run. Every write checks that it still does. */
export class Hold {
  readonly name: string;
  readonly namespace: string;
  readonly cluster: Cluster;

  private constructor(
    readonly place: Workplace,
    public hardware: HardwareObject,
    public run: Run,
  ) {
    ({ name: this.name, namespace: this.namespace } = hardware.metadata);
    this.cluster = place.site.cluster;
  }

  /** Puts `run` in the record under this process's name. Returns nothing if the record has changed since it was read. */
  static async take(
    place: Workplace,
    seen: HardwareObject,
    record: MachineRecord,
    run: Omit<Run, "driver">,
  ): Promise<Hold | undefined> {
    const driven = { ...run, driver: place.session.driver };
    const next = { ...record, run: driven };
    return (await replaceRecord(place.site.cluster, seen, next))
      ? new Hold(place, withRecord(seen, next), driven)
      : undefined;
  }

  progress(phase: string, detail?: string): void {
    this.place.progress(this.name, phase, detail);
  }

  /** Notes conditions, which are stored with the next write. */
  note(conditions: Condition[]): void {
    this.run = { ...this.run, conditions: withConditions(this.run.conditions, conditions) };
  }

  /** Advances the run, and in the same write makes any `change` to the Hardware and the rest of the record. */
  async write(
    step: Partial<Run>,
    change: (hardware: HardwareObject) => HardwareObject = (hardware) => hardware,
  ): Promise<void> {
    const run = { ...this.run, ...(step.phase && { since: timestamp() }), ...step };
    await this.edit((live) => {
      const changed = change(live);
      return withRecord(changed, { ...recordOf(changed), run });
    });
    this.run = run;
  }

  async release(): Promise<void> {
    await this.edit((live) => withRecord(live, { ...recordOf(live), run: undefined }), true);
  }

  private async edit(change: (live: HardwareObject) => HardwareObject, isLast: boolean = false): Promise<void> {
    const stored = await this.cluster.change(["Hardware", this.namespace, this.name], (live) => {
      const run = live && recordOf(live).run;
      if (live && run?.name === this.run.name && run.driver === this.run.driver) return change(live);
      // A last write whose answer was lost meets its own result.
      if (live && isLast && run?.name !== this.run.name) return live;
      throw new LostHold(
        run
          ? `the run was taken over by another \`pulumi\` process, for ${describeOwner(run.owner)}`
          : "its Hardware, or the record on it, was removed during the run",
      );
    });
    this.hardware = stored ?? this.hardware;
  }
}
