import { messageOf } from "../../model/common/problems";
import { effectOf, withOutcome } from "../../model/record/disk";
import { recordOf, withRecord } from "../../model/record/record";
import { Effect } from "../../model/record/schema";
import { Phase } from "../../model/run/phase";
import { BmcAction, EJECT, powerCycleInto } from "../../model/tinkerbell/boot";
import { viewWorkflow } from "../../model/tinkerbell/generations";
import { bootsWithUefi, isNetbootOpen, withNetboot } from "../../model/tinkerbell/hardware";
import { annotated, annotationOf, KubeCondition } from "../../model/tinkerbell/kubernetes";
import { conditionsOn, Outcome } from "../../model/tinkerbell/outcome";
import { JobFault, removeJobs, runJobWithRetries } from "../bmc/jobs";
import { RunFailure, RunLock } from "./lock";
import { removeRehearsal } from "./rehearse";
import { StepResult } from "./step";
import { controllerJobsOf, withdraw } from "./workflows";

/** How long putting a machine back may add to a run that has already failed. */
const CLEAN_UP_MS = 60_000;

const UNSEEN =
  "The system may be working, so nothing more runs: a new `revision` installs it again, and `adopt` accepts it as it is";
const WHAT_FOLLOWS: Partial<Record<Effect, string>> = {
  broken: "The next `up` runs it again",
  unseen: UNSEEN,
  maybe: UNSEEN,
};

function removeOurJobs(lock: RunLock): Promise<void> {
  const controllers = controllerJobsOf(lock);
  return removeJobs(lock.env, lock.namespace, (name) => name.includes(lock.run.name) || controllers.includes(name));
}

const warn = ({ env, name }: RunLock, message: string): Promise<void> => env.warn(`${name}: ${message}`);

/**
 * Records what the run came to, and closes netboot in the same write. A Workflow that is still running keeps the
 * machine locked, unless the run is called off. Returns the error, in the words of the phase that it was in.
 */
export async function recordResult(
  lock: RunLock,
  cause?: { failure: RunFailure; phase: Phase },
): Promise<string | undefined> {
  if (cause) await withdraw(lock);
  const { run, env, intent } = lock;
  const view = lock.workflow();
  const effect = effectOf(run, view);
  // We may have given up just as it ended, and a success that is thrown away would be installed again.
  const { failure, phase } = (effect !== "done" && cause) || {};
  const wasOpen = isNetbootOpen(lock.hardware) || run.conditions.some(({ type }) => type === "ToggleAllowNetbootTrue");
  const message = [failure?.message, run.purpose === "install" && WHAT_FOLLOWS[effect]].filter(Boolean).join(". ");
  const outcome: Outcome = {
    state: failure?.state ?? "STATE_SUCCESS",
    error: failure && env.command.redact(`${effect === "none" ? phase : "installing"}: ${message}`),
    currentAction: view?.currentAction,
    actions: view?.actions ?? [],
    conditions: lock.note([
      ...(failure?.conditions ?? []),
      ...(run.boot.toggle && wasOpen ? conditionsOn.closed() : []),
    ]),
  };
  const isLeftRunning = view?.stage === "running" && !intent.callOff;
  const ended = { step: "close", result: { effect, postFailed: view?.postFailed || undefined } } as const;
  await lock.write(isLeftRunning ? (run.step === "install" ? {} : { step: "install" }) : ended, (hardware) =>
    withRecord(
      run.boot.toggle ? withNetboot(hardware, false) : hardware,
      withOutcome(recordOf(hardware), run, outcome, effect),
    ),
  );
  if (isLeftRunning) await removeOurJobs(lock);
  return outcome.error;
}

/** Makes sure that the result is recorded, that netboot is closed, and that the Workflow can do no more. */
export async function close(lock: RunLock): Promise<StepResult> {
  if (!lock.run.result) await recordResult(lock);
  const { store, run } = lock;
  // Tinkerbell has copied a template's secrets into the Workflow, and the result is safe in the record.
  await store.change(lock.workflowRef(), (live) =>
    live && !run.secret && viewWorkflow(live).stage === "ended" ? live : undefined,
  );
  const stored = run.boot.toggle && (await store.read("Hardware", lock.namespace, lock.name));
  if (stored && isNetbootOpen(stored)) await lock.write({}, (hardware) => withNetboot(hardware, false));
  return { next: run.result?.effect === "done" ? "reboot" : "restore" };
}

/** After a success: leaves the machine as the boot options promise. */
export async function reboot(lock: RunLock): Promise<StepResult> {
  const { env, hardware, run, intent } = lock;
  const { boot, result, failedReboots = 0 } = run;
  const controllerDidIt = boot.byController && !result?.postFailed;
  const actions = [
    ...(controllerDidIt ? [] : [...(boot.eject && boot.mode === "iso" ? [EJECT] : []), ...(boot.post ?? [])]),
    ...(boot.fromDisk ? powerCycleInto("disk", bootsWithUefi(hardware)) : []),
  ];
  if (actions.length === 0) return { next: "tidy" };
  env.progress(lock.name, "rebooting", boot.fromDisk ? "booting from its disk" : "running the BMC's last Job");
  const fault = await runJobWithRetries(env, hardware, `${run.name}-end${failedReboots || ""}`, actions);
  if (fault && !intent.callOff) {
    await lock.write({ failedReboots: failedReboots + 1 });
    await removeOurJobs(lock);
    return { failed: new RunFailure(`it is installed, but ${fault.message}. The next \`up\` repeats only this step`) };
  }
  if (fault) await warn(lock, `may not have booted its disk: ${fault.message}`);
  // Stored, so that entering the run again does not restart the machine.
  return { next: "tidy", run: {} };
}

/** After a failure: ejects our media, and sends a machine whose disk is untouched back to it. */
export async function restore(lock: RunLock): Promise<StepResult> {
  const { env, hardware, run, intent } = lock;
  if (!run.power) return { next: "tidy" };
  await removeOurJobs(lock);
  const job = (label: string, actions: BmcAction[]): Promise<JobFault | undefined> =>
    runJobWithRetries(env, hardware, `${run.name}-${label}`, actions, {
      tries: 3,
      timeout: Math.min(CLEAN_UP_MS, run.timeouts.bmc),
    });
  let fault = run.boot.eject ? await job("eject", [EJECT]) : undefined;
  // A release that could not begin leaves a machine that is still ours, and should still serve.
  if (run.result?.effect === "none" && !(intent.callOff?.leavePower && run.purpose === "install")) {
    env.progress(lock.name, "rebooting", "sending it back to its disk");
    fault = (await job("back", powerCycleInto("disk", bootsWithUefi(hardware)))) ?? fault;
  }
  if (fault) await warn(lock, `may not be back on its disk, or have media inserted: ${fault.message}`);
  return { next: "tidy", run: {} };
}

/** Shows on the Workflow what we did in the controller's place, and takes our copy of the record off it. */
async function finishWorkflow(lock: RunLock): Promise<void> {
  const { store, run, env } = lock;
  const { dialect } = env.kube;
  await store.change(lock.workflowRef(), (live) =>
    live && annotationOf(live, "record") ? annotated(live, "record") : live,
  );
  if (!dialect?.hasConditions || run.boot.byController) return;
  const ours = run.conditions.map((condition) => ({ ...condition, type: dialect.conditionName(condition.type) }));
  await store.change(
    lock.workflowRef(),
    (live) => {
      const known = (live?.status?.conditions ?? []) as KubeCondition[];
      const added = ours.filter(({ type }) => !known.some((condition) => condition.type === type));
      return live && added.length > 0
        ? { ...live, status: { ...live.status, conditions: [...known, ...added] } }
        : live;
    },
    { subresource: "/status" },
  );
}

/** Removes what the run made, but for its Workflow, and unlocks the machine. */
export async function tidy(lock: RunLock): Promise<StepResult> {
  await Promise.all([
    finishWorkflow(lock).catch((error: unknown) => warn(lock, messageOf(error))),
    removeRehearsal(lock),
    removeOurJobs(lock),
  ]);
  await lock.release();
  return { done: true };
}
