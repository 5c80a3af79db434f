import { describeOwner, sameStack } from "../../model/common/owner";
import { refuseAny } from "../../model/common/problems";
import { ownershipOf } from "../../model/objects/ownership";
import { editClaim, freed, heirOf, released } from "../../model/record/claims";
import { deadlineOf } from "../../model/record/deadline";
import { editLayer } from "../../model/record/disk";
import { heldLayerOf, holdsData, isMembership, UNREADABLE } from "../../model/record/record";
import { MachineRecord, Run } from "../../model/record/schema";
import { readSigns } from "../../model/record/signs";
import { newRun, workflowOfRun } from "../../model/rollout/member-plan";
import { currentRecord } from "../../model/rollout/memory";
import { nextReleaseTask, Reach, reachOfRelease, ReleaseTask } from "../../model/rollout/release-plan";
import { preflight } from "../../model/run/preflight";
import { requestFor } from "../../model/run/request";
import { Settings } from "../../model/settings/rollout-spec";
import { macsOf } from "../../model/tinkerbell/hardware";
import { workflowsFor } from "../../model/tinkerbell/kube-view";
import { annotationOf, HardwareObject } from "../../model/tinkerbell/kubernetes";
import { freshName, removeLeftoverJobs, switchPower } from "../bmc/jobs";
import { replaceRecord } from "../run/lock";
import { drive } from "../run/run";
import { RunEnvironment } from "../runtime/environment";
import { allDone } from "../runtime/resource";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { finishRun, untilSettled, withVariables } from "./member";

/** A machine often leaves because it is dead, so its BMC gets little time. */
const BMC_PATIENCE = { tries: 3, timeout: 30_000 };

export interface ReleaseOptions {
  lease: string;
  settings: Settings;
  lifecycle: Lifecycle;
  /** Whether the machine only leaves the resource, or Pulumi deletes that. */
  how: "released" | "deleted";
}

interface Machine {
  hardware: HardwareObject;
  record: MachineRecord;
  reach: Reach;
}

/** Lets go of one machine, a task at a time. */
class Release {
  private readonly done = new Set<ReleaseTask>();

  constructor(
    private readonly env: RunEnvironment,
    private readonly name: string,
    private readonly options: ReleaseOptions,
  ) {}

  private look(): Machine | undefined {
    const { kube, owner } = this.env;
    const { lease, settings } = this.options;
    const hardware = kube.get("Hardware", settings.namespace, this.name);
    if (!hardware) return undefined;
    const { record, signs } = readSigns(kube, hardware, currentRecord(kube, hardware, { owner, lease }));
    return { hardware, record, reach: reachOfRelease(hardware, record, signs, owner) };
  }

  /** Does the next thing that the release takes, and says when it is complete. */
  async round(): Promise<true | undefined> {
    const machine = this.look();
    if (machine?.record.unreadable) throw new Error(UNREADABLE);
    if (!machine?.record.claims[this.env.owner]) return true;
    const task = nextReleaseTask(machine, this.env.owner, this.options.settings.onRelease, this.done);
    return (await this[task](machine)) ?? undefined;
  }

  private async write({ hardware }: Machine, record: MachineRecord): Promise<boolean> {
    return (await replaceRecord(this.env.shared.store, hardware, record)) !== undefined;
  }

  /** Power is not cut to an install that is in time, nor ever to a wipe that may yet end. */
  private async endRun({ hardware, record, reach }: Machine): Promise<void> {
    const run = record.run as Run;
    const { kube, owner, clock, timeouts } = this.env;
    const { template, powerOff } = this.options.settings.onRelease;
    if (!sameStack(run.owner, owner))
      throw new Error(`a run of ${describeOwner(run.owner, owner)} is under way; try again when it has ended`);
    const ours = run.owner === owner ? { ...run, timeouts } : run;
    const isInTime = clock.now() <= deadlineOf(ours, workflowOfRun(kube, hardware, record));
    const touches = Boolean(template ?? powerOff);
    const patient = run.purpose === "release" ? isInTime || template !== undefined : isInTime && touches;
    const leavePower = touches && reach.power;
    const ending = await finishRun(this.env, hardware, { ...record, run: ours }, { patient, leavePower });
    if (ending && run.purpose === "release" && this.look()?.record.run) {
      throw new Error(
        "its `onRelease` run is past timeouts.run. Try again when it has ended, or remove `onRelease.template` to give it up",
      );
    }
  }

  private async takeOut(machine: Machine): Promise<void> {
    const { owner } = this.env;
    const { lifecycle } = this.options;
    // Should it come back, it must be seen to be in service again.
    const isMarked = !lifecycle.before || !lifecycle.ready || heldLayerOf(machine.record, owner)?.awaitingReady;
    if (!isMarked) return void (await this.write(machine, editLayer(machine.record, owner, { awaitingReady: true })));
    await takeOutOfService(this.env, lifecycle, machine.hardware, "release");
    this.done.add("takeOut");
    if (!lifecycle.leavesCluster) return;
    await untilSettled(async () => {
      const now = this.look();
      return !now || (await this.write(now, editClaim(now.record, owner, { leftCluster: true }))) || undefined;
    });
  }

  private async wipe({ hardware, record }: Machine): Promise<void> {
    const { kube, owner, timeouts } = this.env;
    const request = await withVariables(requestFor(kube, this.options.settings, hardware, "release"), hardware, {});
    refuseAny(preflight(kube, { owner }, hardware, request).map((problem) => ({ ...problem, subject: "checking" })));
    const context = { owner, timeouts, macs: macsOf(hardware), after: {} };
    const run = newRun(freshName(hardware), request, context);
    const { error } = (await drive(this.env, hardware, record, run, { request })) ?? {};
    if (error) throw new Error(error);
  }

  private async powerOff(machine: Machine): Promise<void> {
    const { hardware, record } = machine;
    if (!hardware.spec?.bmcRef) return void this.done.add("powerOff");
    const hasSystem = holdsData(record.disk);
    // Noted first, so that the machine is switched on again even if we are killed in between.
    if (hasSystem && !record.switchedOff) return void (await this.write(machine, { ...record, switchedOff: true }));
    this.done.add("powerOff");
    const patience = { ...BMC_PATIENCE, timeout: Math.min(BMC_PATIENCE.timeout, this.env.timeouts.bmc) };
    const fault = await switchPower(this.env, hardware, hasSystem ? "soft" : "off", patience);
    if (fault) await this.env.warn(`${this.name} was released, but not powered off: ${fault.message}`);
  }

  private async letGo(machine: Machine): Promise<true | undefined> {
    const { kube, shared, owner, warn } = this.env;
    const { settings, how } = this.options;
    const { hardware, record, reach } = machine;
    const claim = record.claims[owner];
    if (isMembership(claim) && !heirOf(record, owner)) {
      const { template, powerOff } = settings.onRelease;
      if (reach.user && (template ?? powerOff)) await warn(`${this.name}: \`onRelease\` was skipped, as ${reach.user}`);
      const ours = workflowsFor(kube, hardware).filter(
        (workflow) => annotationOf(workflow, "runBy") === owner || workflow.metadata.name === claim.workflow,
      );
      await allDone(
        ours.map(({ metadata }) =>
          shared.store.change(["Workflow", metadata.namespace, metadata.name], () => undefined),
        ),
      );
      if (!record.run) await removeLeftoverJobs(this.env, hardware);
    }
    const next = released(record, owner, how);
    // Nothing else would take an empty record off Hardware that no stack declares.
    const isEmpty = how === "deleted" && !ownershipOf(hardware) && !holdsData(next.disk);
    return (await this.write(machine, isEmpty ? freed(next, owner) : next)) || undefined;
  }
}

/** Lets go of a machine. It throws, and the machine stays held, if `onRelease.template` or a hook fails. */
export async function release(env: RunEnvironment, name: string, options: ReleaseOptions): Promise<void> {
  const releasing = new Release(env, name, options);
  await env.shared.exclusively(`${options.settings.namespace}/${name}`, () => untilSettled(() => releasing.round()));
}
