import { messageOf } from "../../model/common/problems";
import { MachineRecord, Run, Step } from "../../model/record/schema";
import { NewRun } from "../../model/rollout/member-plan";
import { Phase } from "../../model/run/phase";
import { HardwareObject } from "../../model/tinkerbell/kubernetes";
import { conditionsOn } from "../../model/tinkerbell/outcome";
import { backOff, JobFault, MAX_ATTEMPTS, removeJobs } from "../bmc/jobs";
import { RunEnvironment } from "../runtime/environment";
import { boot, bootJobName, submit } from "./boot";
import { close, reboot, recordResult, restore, tidy } from "./close";
import { Intent, LostLock, RunFailure, RunLock } from "./lock";
import { rehearse } from "./rehearse";
import { StepHandler, StepResult } from "./step";
import { install, waitForInstaller } from "./watch";
import { controllerJobsOf, removeUnlessBegun } from "./workflows";

interface StepRow {
  handle: StepHandler;
  phase: Phase;
  /** A resumed run must know that it got here, so the step is stored before its handler is called. */
  stored?: true;
}

/** The run. Every handler can be entered again after a kill. */
const STEPS: Record<Step, StepRow> = {
  rehearse: { handle: rehearse, phase: "checking" },
  boot: { handle: boot, phase: "powering on" },
  // The Workflow comes after the power cycle: a machine that sat in the installer would start writing, and lose power.
  submit: { handle: submit, phase: "waiting for the installer", stored: true },
  wait: { handle: waitForInstaller, phase: "waiting for the installer", stored: true },
  install: { handle: install, phase: "installing", stored: true },
  close: { handle: close, phase: "installing" },
  reboot: { handle: reboot, phase: "rebooting" },
  restore: { handle: restore, phase: "rebooting" },
  tidy: { handle: tidy, phase: "rebooting" },
};

/** Goes back to `boot` under fresh names, as long as the fault may pass and there is time. */
async function bootAgain(lock: RunLock, cause: JobFault | "not-restarted"): Promise<StepResult> {
  const { env, run } = lock;
  if (cause === "not-restarted") lock.bmcDeadline = undefined;
  else if (
    !cause.retryable ||
    run.attempt >= MAX_ATTEMPTS ||
    env.clock.now() > (lock.bmcDeadline ??= env.clock.now() + run.timeouts.bmc)
  ) {
    const message = env.command.redact(cause.message);
    const tries = cause.retryable && run.attempt > 1 ? ` (tried ${run.attempt} times)` : "";
    const state = cause.timedOut ? "STATE_TIMEOUT" : "STATE_FAILED";
    lock.run = { ...run, step: "boot" };
    return { failed: new RunFailure(message + tries, state, conditionsOn.jobEnded(message)) };
  }
  const spent = controllerJobsOf(lock);
  await removeJobs(env, lock.namespace, (name) => spent.includes(name));
  await backOff(env, run.attempt, cause === "not-restarted" ? undefined : cause);
  return { next: "boot", run: { attempt: run.attempt + 1 } };
}

async function takeStep(lock: RunLock): Promise<Exclude<StepResult, { retry: unknown }>> {
  try {
    const { handle, phase } = STEPS[lock.run.step];
    if (!lock.run.result && lock.run.step !== "close") lock.env.progress(lock.name, phase);
    const handled = await handle(lock);
    const result = "retry" in handled ? await bootAgain(lock, handled.retry) : handled;
    if (!("next" in result)) return result as Exclude<StepResult, { retry: unknown }>;
    const { next: step, run } = result;
    if (STEPS[step].stored ?? run) await lock.write({ step, ...run });
    else lock.run = { ...lock.run, step };
    return result;
  } catch (error) {
    if (error instanceof LostLock) throw error;
    return { failed: error instanceof RunFailure ? error : new RunFailure(messageOf(error)) };
  }
}

/** How a run that we drove ended. */
export interface Ending {
  error?: string;
  /** If its Hardware went during the run: the record that went with it. */
  lost?: MachineRecord;
}

async function takeSteps(lock: RunLock): Promise<Ending> {
  const isCalledOff = lock.intent.callOff && !lock.run.result;
  const failure = new RunFailure("the run was not seen to succeed, and was ended");
  let error = isCalledOff ? await recordResult(lock, { failure, phase: STEPS[lock.run.step].phase }) : undefined;
  for (;;) {
    const result = await takeStep(lock);
    if ("done" in result) return { error };
    if (!("failed" in result)) continue;
    const { phase } = STEPS[lock.run.step];
    if (lock.run.result) return { error: error ?? `${phase}: ${result.failed.message}` };
    error = await recordResult(lock, { failure: result.failed, phase });
    if (!lock.run.result) return { error };
  }
}

/**
 * Drives `run` from its step to its end, and closes it however it goes.
 * Returns nothing if the record changed before the machine could be locked.
 */
export async function drive(
  env: RunEnvironment,
  hardware: HardwareObject,
  record: MachineRecord,
  run: NewRun & Pick<Run, "since">,
  intent: Intent,
): Promise<Ending | undefined> {
  // A process that was killed before it made its first Job has left the machine as it was.
  const isUntouched =
    run.step === "boot" && run.attempt === 1 && !env.kube.get("Job", hardware.metadata.namespace, bootJobName(run));
  const lock = await RunLock.take(env, hardware, record, isUntouched ? { ...run, power: undefined } : run, intent);
  if (!lock) return undefined;
  try {
    return await takeSteps(lock);
  } catch (error) {
    const ending = { error: `${STEPS[lock.run.step].phase}: ${messageOf(error)}` };
    if (!(error instanceof LostLock) || lock.store.get("Hardware", lock.namespace, lock.name)) return ending;
    // With no Hardware, nobody else would keep the Workflow from firing later.
    if (lock.workflow()?.started === false && (await removeUnlessBegun(lock)))
      lock.run = { ...lock.run, step: "submit" };
    return { ...ending, lost: lock.record };
  }
}
