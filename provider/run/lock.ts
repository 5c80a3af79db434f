import { describeOwner } from "../../model/common/owner";
import { isAbout, recordOf, sameRecord, withRecord, workflowName } from "../../model/record/record";
import { MachineRecord, Run } from "../../model/record/schema";
import { NewRun } from "../../model/rollout/member-plan";
import { RunRequest } from "../../model/run/request";
import { viewWorkflow, WorkflowView } from "../../model/tinkerbell/generations";
import { macsOf } from "../../model/tinkerbell/hardware";
import { annotationOf, HardwareObject } from "../../model/tinkerbell/kubernetes";
import { Condition, FinalState, NewCondition, withConditions } from "../../model/tinkerbell/outcome";
import { KubeStore } from "../kube/store";
import { RunEnvironment } from "../runtime/environment";

/** Another process has taken the run over, or the Hardware is gone: this one must do nothing more to it. */
export class LostLock extends Error {}

/** Ends a run in its current step. */
export class RunFailure extends Error {
  constructor(
    message: string,
    readonly state: FinalState = "STATE_FAILED",
    readonly conditions: NewCondition[] = [],
  ) {
    super(message);
  }
}

/** Changes a Hardware's record, unless someone else has since `seen` was read. Returns the Hardware if it did. */
export async function replaceRecord(
  store: KubeStore,
  seen: HardwareObject,
  record: MachineRecord,
): Promise<HardwareObject | undefined> {
  const stored = await store.change(["Hardware", seen.metadata.namespace, seen.metadata.name], (live) =>
    live && live.metadata.uid === seen.metadata.uid && annotationOf(live, "record") === annotationOf(seen, "record")
      ? withRecord(live, record)
      : live,
  );
  return stored && sameRecord(recordOf(stored), record) ? stored : undefined;
}

/** What the process that drives a run wants of it. */
export interface Intent {
  /** Needed until the Workflow exists. */
  request?: RunRequest;
  /** Other people's finished Workflows for the machine are removed. */
  overwrites?: boolean;
  /** The run is ended without waiting for it. With `leavePower`, another power action follows at once. */
  callOff?: { leavePower: boolean };
}

export type HardwareChange = (hardware: HardwareObject) => HardwareObject;

/** One machine, for as long as this process drives its run. Every write checks that it still does. */
export class RunLock {
  readonly name: string;
  readonly namespace: string;
  readonly store: KubeStore;
  /** When the BMC must have booted the machine, retries included. It starts with the first turn at Rufio. */
  bmcDeadline?: number;

  private constructor(
    readonly env: RunEnvironment,
    /** As we last wrote it. */
    public hardware: HardwareObject,
    public run: Run,
    readonly intent: Intent,
  ) {
    ({ name: this.name, namespace: this.namespace } = hardware.metadata);
    this.store = env.shared.store;
  }

  /** Puts `run` in the record under this process's name. Returns nothing if the record has changed since it was read. */
  static async take(
    env: RunEnvironment,
    seen: HardwareObject,
    record: MachineRecord,
    run: NewRun & Pick<Run, "since">,
    intent: Intent,
  ): Promise<RunLock | undefined> {
    const driven = { ...run, since: run.since ?? env.clock.now(), driver: env.command.driver };
    const stored = await replaceRecord(env.shared.store, seen, { ...record, run: driven });
    return stored && new RunLock(env, stored, driven, intent);
  }

  /** The record with the run as this process knows it. */
  get record(): MachineRecord {
    return { ...recordOf(this.hardware), run: this.run };
  }

  workflowRef(name: string = workflowName(this.run)): readonly ["Workflow", string, string] {
    return ["Workflow", this.namespace, name];
  }

  /** The run's Workflow. One that we saw being deleted has ended as it then stood. */
  workflow(): WorkflowView | undefined {
    const [kind, namespace, name] = this.workflowRef();
    const live = this.store.get(kind, namespace, name);
    const last = this.store.cache(kind, namespace)?.asDeleted(`${namespace}/${name}`);
    return live ? viewWorkflow(live) : last && { ...viewWorkflow(last), stage: "ended" };
  }

  /** Notes conditions, which are stored with the next write. */
  note(conditions: NewCondition[]): Condition[] {
    this.run = { ...this.run, conditions: withConditions(this.run.conditions, conditions, this.env.clock.now()) };
    return this.run.conditions;
  }

  /** Changes the run, and in the same write the Hardware and the rest of the record. A new step starts its time. */
  async write(fields: Partial<Run>, change: HardwareChange = (hardware) => hardware): Promise<void> {
    const run = { ...this.run, ...(fields.step && { since: this.env.clock.now() }), ...fields };
    await this.edit((live) => {
      const changed = change(live);
      return withRecord(changed, { ...recordOf(changed), run });
    });
    this.run = run;
  }

  async release(): Promise<void> {
    await this.edit((live) => withRecord(live, { ...recordOf(live), run: undefined }), true);
  }

  /** Puts our own copy back if the record was deleted or rolled back during the run. */
  private withOurRecord(live: HardwareObject): HardwareObject {
    const [found, ours] = [recordOf(live), recordOf(this.hardware)];
    const isBehind = !found.run && found.serial < ours.serial && found.disk.changes <= ours.disk.changes;
    return isBehind && isAbout(this.run, macsOf(live)) ? withRecord(live, ours) : live;
  }

  private async edit(change: HardwareChange, isLast: boolean = false): Promise<void> {
    const stored = await this.store.change(["Hardware", this.namespace, this.name], (found) => {
      const live = found && this.withOurRecord(found);
      const run = live && recordOf(live).run;
      if (live && run?.name === this.run.name && run.driver === this.run.driver) return change(live);
      // A last write whose answer was lost meets its own result.
      if (live && isLast && run?.name !== this.run.name) return live;
      const other = run ? `, for ${describeOwner(run.owner)}` : "";
      throw new LostLock(
        live
          ? `the run was taken over by another \`pulumi\` process${other}`
          : "its Hardware was removed during the run. The next `up` carries on",
      );
    });
    this.hardware = stored ?? this.hardware;
  }
}
