import { assign } from "../model/assignment";
import { editClaim, freed, heirOf, released } from "../model/claims";
import { deadlineOf } from "../model/deadline";
import { editLayer } from "../model/disk";
import { macsOf } from "../model/hardware";
import { annotationOf, HardwareObject } from "../model/kubernetes";
import { newRun, workflowOfRun } from "../model/member-plan";
import { currentRecord } from "../model/memory";
import { describeOwner, sameStack } from "../model/owner";
import { ownershipOf } from "../model/ownership";
import { preflight } from "../model/preflight";
import { refuseAny } from "../model/problems";
import { heldLayerOf, holdsData, isMembership, UNREADABLE } from "../model/record";
import { MachineRecord, Run } from "../model/record-schema";
import { nextReleaseTask, Reach, reachOfRelease, ReleaseTask } from "../model/release-plan";
import { Settings } from "../model/rollout-spec";
import { readSigns } from "../model/signs";
import { workflowsFor } from "../model/world";
import { freshName, removeLeftoverJobs, switchPower } from "./bmc-jobs";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { finishRun, untilSettled, withVariables } from "./member";
import { allDone } from "./resource";
import { drive } from "./run";
import { replaceRecord } from "./run-lock";
import { Workplace } from "./workplace";

/** A machine often leaves because it is dead, so its BMC gets little time. */
const BMC_PATIENCE = { attempts: 3, timeout: 30_000 };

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
    private readonly place: Workplace,
    private readonly name: string,
    private readonly options: ReleaseOptions,
  ) {}

  private look(): Machine | undefined {
    const { world, owner } = this.place;
    const { lease, settings } = this.options;
    const hardware = world.get("Hardware", settings.namespace, this.name);
    if (!hardware) return undefined;
    const { record, signs } = readSigns(world, hardware, currentRecord(world, hardware, { owner, lease }));
    return { hardware, record, reach: reachOfRelease(hardware, record, signs, owner) };
  }

  /** Does the next thing that the release takes, and says when it is complete. */
  async round(): Promise<true | undefined> {
    const machine = this.look();
    if (machine?.record.unreadable) throw new Error(UNREADABLE);
    if (!machine?.record.claims[this.place.owner]) return true;
    const task = nextReleaseTask(machine, this.place.owner, this.options.settings.onRelease, this.done);
    return (await this[task](machine)) ?? undefined;
  }

  private async write({ hardware }: Machine, record: MachineRecord): Promise<boolean> {
    return (await replaceRecord(this.place.site.cluster, hardware, record)) !== undefined;
  }

  /** Power is not cut to an install that is in time, nor ever to a wipe that may yet end. */
  private async endRun({ hardware, record, reach }: Machine): Promise<void> {
    const run = record.run as Run;
    const { world, owner, clock, timeouts } = this.place;
    const { template, powerOff } = this.options.settings.onRelease;
    if (!sameStack(run.owner, owner))
      throw new Error(`a run of ${describeOwner(run.owner, owner)} is under way; try again when it has ended`);
    const ours = run.owner === owner ? { ...run, timeouts } : run;
    const isInTime = clock.now() <= deadlineOf(ours, workflowOfRun(world, hardware, record));
    const touches = Boolean(template ?? powerOff);
    const patient = run.purpose === "release" ? isInTime || template !== undefined : isInTime && touches;
    const leavePower = touches && reach.power;
    const ending = await finishRun(this.place, hardware, { ...record, run: ours }, { patient, leavePower });
    if (ending && run.purpose === "release" && this.look()?.record.run) {
      throw new Error(
        "its `onRelease` run is past timeouts.run. Try again when it has ended, or remove `onRelease.template` to give it up",
      );
    }
  }

  private async takeOut(machine: Machine): Promise<void> {
    const { owner } = this.place;
    const { lifecycle } = this.options;
    // Should it come back, it must be seen to be in service again.
    const isMarked = !lifecycle.before || !lifecycle.ready || heldLayerOf(machine.record, owner)?.awaitingReady;
    if (!isMarked) return void (await this.write(machine, editLayer(machine.record, owner, { awaitingReady: true })));
    await takeOutOfService(this.place, lifecycle, machine.hardware, "release");
    this.done.add("takeOut");
    if (!lifecycle.leavesCluster) return;
    await untilSettled(async () => {
      const now = this.look();
      return !now || (await this.write(now, editClaim(now.record, owner, { leftCluster: true }))) || undefined;
    });
  }

  private async wipe({ hardware, record }: Machine): Promise<void> {
    const { world, owner, timeouts } = this.place;
    const assignment = await withVariables(assign(world, this.options.settings, hardware, "release"), hardware, {});
    refuseAny(
      preflight(world, { owner }, hardware, assignment).map((problem) => ({ ...problem, subject: "checking" })),
    );
    const context = { owner, timeouts, macs: macsOf(hardware), after: {} };
    const run = newRun(freshName(hardware), assignment, context);
    const { error } = (await drive(this.place, hardware, record, run, { assignment })) ?? {};
    if (error) throw new Error(error);
  }

  private async powerOff(machine: Machine): Promise<void> {
    const { hardware, record } = machine;
    if (!hardware.spec?.bmcRef) return void this.done.add("powerOff");
    const hasSystem = holdsData(record.disk);
    // Noted first, so that the machine is switched on again even if we are killed in between.
    if (hasSystem && !record.switchedOff) return void (await this.write(machine, { ...record, switchedOff: true }));
    this.done.add("powerOff");
    const patience = { ...BMC_PATIENCE, timeout: Math.min(BMC_PATIENCE.timeout, this.place.timeouts.bmc) };
    const fault = await switchPower(this.place, hardware, record.disk.state === "installed" ? "soft" : "off", patience);
    if (fault) await this.place.warn(`${this.name} was released, but not powered off: ${fault.message}`);
  }

  private async letGo(machine: Machine): Promise<true | undefined> {
    const { world, site, owner, warn } = this.place;
    const { settings, how } = this.options;
    const { hardware, record, reach } = machine;
    const claim = record.claims[owner];
    if (isMembership(claim) && !heirOf(record, owner)) {
      const { template, powerOff } = settings.onRelease;
      if (reach.user && (template ?? powerOff)) await warn(`${this.name}: \`onRelease\` was skipped, as ${reach.user}`);
      const ours = workflowsFor(world, hardware).filter(
        (workflow) => annotationOf(workflow, "runBy") === owner || workflow.metadata.name === claim.workflow,
      );
      await allDone(
        ours.map(({ metadata }) =>
          site.cluster.change(["Workflow", metadata.namespace, metadata.name], () => undefined),
        ),
      );
      if (!record.run) await removeLeftoverJobs(this.place, hardware);
    }
    const next = released(record, owner, how);
    // Nothing else would take an empty record off Hardware that no stack declares.
    const isEmpty = how === "deleted" && !ownershipOf(hardware) && !holdsData(next.disk);
    return (await this.write(machine, isEmpty ? freed(next, owner) : next)) || undefined;
  }
}

/** Lets go of a machine. It throws, and the machine stays held, if `onRelease.template` or a hook fails. */
export async function release(place: Workplace, name: string, options: ReleaseOptions): Promise<void> {
  const releasing = new Release(place, name, options);
  await place.site.exclusively(`${options.settings.namespace}/${name}`, () => untilSettled(() => releasing.round()));
}
