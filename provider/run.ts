import { Assignment } from "../model/assignment";
import { bootActions, insertsMedia } from "../model/boot";
import { bootsWithUefi, withNetboot } from "../model/hardware";
import { HardwareObject, holds } from "../model/kubernetes";
import { conditionsOn, timestamp } from "../model/outcome";
import { messageOf } from "../model/problems";
import { MachineRecord, recordOf, Run } from "../model/record";
import { backOff, freshName, JobFault, MOST_ATTEMPTS, removeJobs, runJob } from "./bmc-jobs";
import { close } from "./close";
import { controllerJobsOf, follow } from "./follow";
import { Hold, LostHold, turnsOf, Workplace } from "./hold";
import { rehearse, RunFailure, submit, workflowRef } from "./workflows";

/** What it takes to begin a run, or to go on with one whose Workflow does not exist yet. */
export interface Order {
  assignment: Assignment;
  overwrites: boolean;
}

export function newRun(
  place: Workplace,
  hardware: HardwareObject,
  { purpose, goal, boot, byController, secret }: Assignment,
  awaitsReady: boolean,
): Omit<Run, "driver"> {
  const { toggle, mode, fromDisk, post } = boot;
  return {
    owner: place.owner,
    name: freshName(hardware),
    attempt: 1,
    purpose,
    phase: "boot",
    since: timestamp(),
    goal,
    boot: {
      toggle,
      mode,
      fromDisk,
      post,
      eject: insertsMedia(boot) || undefined,
      byController: byController || undefined,
    },
    secret: secret || undefined,
    awaitsReady: awaitsReady || undefined,
    conditions: [],
  };
}

const bootJobName = ({ name, attempt }: Run): string => `${name}-boot-${attempt}`;

/** Whether Rufio last saw the machine off, and nothing of ours can have switched it on since. */
function seemsOff({ place, hardware, run }: Hold): boolean {
  const { status } = place.world.get("Machine", hardware.metadata.namespace, hardware.spec?.bmcRef?.name ?? "") ?? {};
  const isNew =
    run.attempt === 1 &&
    !run.powered &&
    Object.values(recordOf(hardware).owners).every((entry) => !entry.last && !entry.goal);
  return isNew && status?.powerState === "off" && holds(status.conditions, "Contactable") !== undefined;
}

/** Opens netboot and power-cycles the machine, as far as the boot options ask and the controller does not. */
async function boot(
  hold: Hold,
  { boot: options, byController }: Assignment,
  deadline: () => number,
): Promise<JobFault | undefined> {
  if (byController) return undefined;
  const open = (step: Partial<Run>): Promise<void> => {
    if (options.toggle) hold.note(conditionsOn.opened());
    return hold.write(step, (hardware) => (options.toggle ? withNetboot(hardware, true) : hardware));
  };
  if (!options.mode) return options.toggle ? open({}).then(() => undefined) : undefined;
  hold.progress("queue", "waiting for a turn at Rufio");
  const { jobs, rehearsals } = turnsOf(hold.place);
  return jobs.take(async () => {
    hold.progress("boot", hold.run.attempt > 1 ? `power cycle, attempt ${hold.run.attempt}` : "power cycle");
    const worthIt =
      (jobs.isCrowded || rehearsals.isCrowded) &&
      options.mode === "netboot" &&
      hold.place.world.dialect?.generation.throttled;
    const { powered } = hold.run;
    await open({
      phase: "boot",
      powered: true,
      shortcut: hold.run.shortcut ?? ((worthIt && seemsOff(hold)) || undefined),
    });
    const actions = bootActions(options, bootsWithUefi(hold.hardware)).slice(hold.run.shortcut ? 1 : 0);
    const fault = await runJob(hold.place, hold.hardware, bootJobName(hold.run), actions, deadline());
    if (fault && !fault.touched) hold.run.powered = powered;
    if (!fault) hold.note(conditionsOn.jobEnded());
    return fault;
  });
}

/** From wherever the record says the run is, to the success of its last action. */
async function advance(hold: Hold, order: Order | undefined): Promise<void> {
  let bmcDeadline: number | undefined;
  const deadline = (): number => (bmcDeadline ??= Date.now() + hold.place.timeouts.bmc);
  const need = (): Order => {
    if (!order) throw new RunFailure(hold.run.phase, "the run was interrupted before any action began");
    return order;
  };
  if (hold.run.phase === "boot")
    await turnsOf(hold.place).rehearsals.take(async () => rehearse(hold, need().assignment));
  for (;;) {
    let fault: JobFault | undefined;
    if (hold.run.phase === "boot") {
      fault = await boot(hold, need().assignment, deadline);
      if (!fault) await hold.write({ phase: "submit" });
    }
    if (!fault) {
      if (hold.run.phase === "submit") {
        if (!hold.cluster.get(...workflowRef(hold))) await submit(hold, need().assignment, need().overwrites);
        await hold.write({ phase: "wait" });
      }
      const rebootable = await follow(hold);
      if (!rebootable) return;
      ({ fault } = rebootable);
      if (fault && !fault.touched && hold.run.attempt === 1) hold.run.powered = undefined;
      if (!fault) bmcDeadline = undefined;
    }
    if (fault && (!fault.passing || hold.run.attempt >= MOST_ATTEMPTS || Date.now() > deadline())) {
      const tries = fault.passing && hold.run.attempt > 1 ? ` (tried ${hold.run.attempt} times)` : "";
      const message = hold.place.session.redact(fault.message);
      throw new RunFailure(
        "boot",
        message + tries,
        fault.timedOut ? "STATE_TIMEOUT" : "STATE_FAILED",
        conditionsOn.jobEnded(message),
      );
    }
    const spent = controllerJobsOf(hold);
    await removeJobs(hold.place, hold.namespace, (name) => spent.includes(name));
    await hold.write({ phase: "boot", attempt: hold.run.attempt + 1, shortcut: undefined });
    await backOff(hold.run.attempt - 1);
  }
}

/** How a run that we drove ended. Its outcome is in the record; `error` also covers a failure to close. */
export interface Ending {
  error?: string;
}

async function ending(hold: Hold, work: () => Promise<RunFailure | undefined>): Promise<Ending> {
  let failure: unknown;
  try {
    failure = await work();
  } catch (error) {
    failure = error;
  }
  if (failure === undefined) return {};
  const phase = failure instanceof RunFailure ? failure.phase : hold.run.phase;
  return { error: hold.place.session.redact(`${phase}: ${messageOf(failure)}`) };
}

/**
 * The one implementation of the run: drives `run` from its phase to its end, and closes it however it went.
 * Returns nothing if the record changed before the hold could be taken.
 */
export async function drive(
  place: Workplace,
  hardware: HardwareObject,
  record: MachineRecord,
  run: Omit<Run, "driver">,
  order?: Order,
): Promise<Ending | undefined> {
  const hold = await Hold.take(place, hardware, record, run);
  return (
    hold &&
    ending(hold, async () => {
      let failure: RunFailure | undefined;
      try {
        if (!hold.run.result) await advance(hold, order);
      } catch (error) {
        if (error instanceof LostHold) throw error;
        failure = error instanceof RunFailure ? error : new RunFailure(hold.run.phase, messageOf(error));
      }
      await close(hold, { failure });
      return hold.run.result?.succeeded ? undefined : failure;
    })
  );
}

/** Ends a run that nobody drives any longer, without waiting for it. A result that it has reached is kept. */
export async function abandon(
  place: Workplace,
  hardware: HardwareObject,
  record: MachineRecord,
  run: Run,
  succeeded: boolean,
  leavePower: boolean,
): Promise<void> {
  // It was killed before it made its first Job, so the machine is as it was.
  const untouched =
    run.phase === "boot" && run.attempt === 1 && !place.world.get("Job", hardware.metadata.namespace, bootJobName(run));
  const hold = await Hold.take(place, hardware, record, untouched ? { ...run, powered: undefined } : run);
  const failure = succeeded ? undefined : new RunFailure(run.phase, "the run was not seen to succeed, and was ended");
  if (hold) await close(hold, { failure, abandon: true, leavePower });
}
