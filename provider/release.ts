import { assign } from "../model/assignment";
import { deadlineOf, hasStarted } from "../model/decide";
import { annotationOf, HardwareObject } from "../model/kubernetes";
import { describeOwner, sameStack } from "../model/owner";
import { preflight } from "../model/preflight";
import { refuseAny } from "../model/problems";
import { Entry, entryOf, othersOf, recordOf, withEntry } from "../model/record";
import { releaseActsOn, workflowOfRun } from "../model/rollout-plan";
import { Settings } from "../model/rollout-spec";
import { workflowsFor } from "../model/world";
import { removeLeftoverJobs, switchPower } from "./bmc-jobs";
import { replaceRecord, Workplace } from "./hold";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { finishRun, MOST_ROUNDS, withVariables } from "./member";
import { allDone } from "./resource";
import { drive, newRun } from "./run";

/** A machine often leaves because it is dead, so its BMC gets little time. */
const POWER_OFF = { attempts: 3, milliseconds: 30_000 };

export interface Release {
  settings: Settings;
  lifecycle: Lifecycle;
  /** The Pulumi state still lists the machine, so a mark must stay in place of our entry. */
  leavesMark: boolean;
}

async function powerOff(place: Workplace, hardware: HardwareObject): Promise<void> {
  const { name } = hardware.metadata;
  const fault = await switchPower(
    place,
    hardware,
    "off",
    POWER_OFF.attempts,
    Math.min(POWER_OFF.milliseconds, place.timeouts.bmc),
  );
  if (fault)
    await place.session.say(
      "Rollout",
      place.owner,
      "warning",
      `${name} was released, but not powered off: ${fault.message}`,
    );
}

async function removeWorkflows(
  { world, site, owner }: Workplace,
  hardware: HardwareObject,
  entry: Entry,
): Promise<void> {
  const ours = workflowsFor(world, hardware).filter(
    (workflow) => annotationOf(workflow, "runBy") === owner || workflow.metadata.name === entry.workflow,
  );
  await allDone(
    ours.map(({ metadata }) => site.cluster.change(["Workflow", metadata.namespace, metadata.name], () => undefined)),
  );
}

/** Lets go of a machine. It throws, and the machine stays held, if `onRelease.template` fails. */
export function release(place: Workplace, name: string, { settings, lifecycle, leavesMark }: Release): Promise<void> {
  const { world, owner, session, site } = place;
  const { namespace, onRelease } = settings;
  let [drained, wiped] = [false, false];

  /** One step towards the release. Says whether it is complete. */
  async function step(hardware: HardwareObject): Promise<boolean> {
    const record = recordOf(hardware);
    const { run } = record;
    const entry = entryOf(record, owner);
    if (!entry) return true;
    const acts = releaseActsOn(record, hardware, owner, session.isDeclared);
    const touches = Boolean(onRelease.template ?? onRelease.powerOff);
    if (run && !sameStack(run.owner, owner)) {
      if (acts && touches) throw new Error(`a run of ${run.owner} is under way; try again when it has ended`);
    } else if (run && (run.owner === owner || (acts && touches))) {
      const workflow = workflowOfRun(world, hardware);
      const inTime = Date.now() <= deadlineOf(run, { workflow, timeouts: place.timeouts, now: Date.now() });
      const isWiping = run.purpose === "release" && hasStarted(run, workflow);
      // Power is not cut to an install that is in time, nor ever to a wipe that may yet end.
      await finishRun(
        place,
        hardware,
        record,
        (inTime && touches) ||
          (isWiping && workflow?.stage === "running" && (inTime || onRelease.template !== undefined)),
        acts && touches,
      );
      const after = recordOf(world.get("Hardware", namespace, name) ?? hardware);
      const last = after.owners[owner]?.last;
      if (isWiping && after.run)
        throw new Error(
          "its `onRelease` run is past timeouts.run. Try again when it has ended, or remove `onRelease.template` to give it up",
        );
      wiped ||= isWiping && last?.state === "STATE_SUCCESS";
      return false;
    }
    if (acts && entry.success && !drained) {
      await takeOutOfService(place, lifecycle, hardware, "release");
      drained = true;
    }
    if (acts && onRelease.template && !wiped) {
      const assignment = await withVariables(assign(world, settings, hardware, "release"), hardware, {});
      refuseAny(preflight(world, owner, hardware, assignment).map((problem) => ({ ...problem, subject: "check" })));
      const ending = await drive(place, hardware, record, newRun(place, hardware, assignment, false), {
        assignment,
        overwrites: false,
      });
      if (ending?.error) throw new Error(ending.error);
      wiped = ending !== undefined;
      return false;
    }
    if (acts && onRelease.powerOff && hardware.spec?.bmcRef) await powerOff(place, hardware);
    const [user] = othersOf(record, owner).find(([, other]) => other.success) ?? [];
    if (!acts && touches && entry.goal && user) {
      await session.say(
        "Rollout",
        owner,
        "warning",
        `${name}: \`onRelease\` was skipped, as ${describeOwner(user)} still has it`,
      );
    }
    await removeWorkflows(place, hardware, entry);
    if (!run) await removeLeftoverJobs(place, hardware);
    return replaceRecord(
      site.cluster,
      hardware,
      withEntry(record, owner, leavesMark ? { lease: entry.lease, released: true } : undefined),
    );
  }

  return site.exclusively(`${namespace}/${name}`, async () => {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const hardware = world.get("Hardware", namespace, name);
      if (!hardware || (await step(hardware))) return;
    }
    throw new Error("its record keeps changing; is another `pulumi up` running?");
  });
}
