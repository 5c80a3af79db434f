import { describeDuration } from "../../model/common/values";
import { deadlineOf, timeForActions } from "../../model/record/deadline";
import { workerIdOf } from "../../model/run/request";
import { whyNoCallIn } from "../../model/tinkerbell/diagnosis";
import { WorkflowView } from "../../model/tinkerbell/generations";
import { JobObject, trueCondition } from "../../model/tinkerbell/kubernetes";
import { conditionsOn } from "../../model/tinkerbell/outcome";
import { faultOf, hasEnded } from "../bmc/jobs";
import { Ref } from "../kube/store";
import { RunFailure, RunLock } from "./lock";
import { strangeWorker } from "./rehearse";
import { StepResult } from "./step";
import { CONTROLLER_SILENCE_MS, controllerJobsOf, isFinalRenderError, renderFailure, withdraw } from "./workflows";

/** Go on waiting. If nothing has changed by `until`, `otherwise` ends the step, or returns nothing to look again. */
interface Patience {
  until: number;
  otherwise: () => Promise<StepResult | undefined> | StepResult;
}

const failed = (...args: ConstructorParameters<typeof RunFailure>): StepResult => ({ failed: new RunFailure(...args) });

/** Asks `judge` about the run's Workflow whenever that or one of `others` changes, until it has a result. */
async function watch(
  lock: RunLock,
  others: Ref[],
  judge: (view: WorkflowView) => Promise<StepResult | { patience: Patience } | undefined>,
): Promise<StepResult> {
  const { store, env } = lock;
  const ref = lock.workflowRef();
  for (let isConfirmed = false; ;) {
    const isThere = store.get(...ref) ?? (await store.read(...ref));
    const view = lock.workflow();
    if (!view || (!isThere && view.state !== "STATE_SUCCESS"))
      return failed(`Workflow ${ref[2]} was deleted before its result was seen`);
    const judged = await judge(view);
    if (judged && !("patience" in judged)) return judged;
    if (!judged) continue;
    const { until, otherwise } = judged.patience;
    if (env.clock.now() <= until) await store.nextChange([ref, ...others], until);
    // Only the API server can say that nothing has happened.
    else if (!isConfirmed) await store.read(...ref);
    else {
      const result = await otherwise();
      if (result) return result;
    }
    isConfirmed = !isConfirmed && env.clock.now() > until;
  }
}

function silentMachine({ run, env, hardware }: RunLock): StepResult {
  const cause = run.boot.mode
    ? `Look at its console. ${whyNoCallIn(hardware)}`
    : "Boot it from the network, or set bootOptions.oneTimeNetboot";
  const within = describeDuration(run.timeouts.boot);
  const worker = workerIdOf(env.kube, hardware);
  return failed(`the machine did not call in as ${worker} within ${within} (timeouts.boot). ${cause}`, "STATE_TIMEOUT");
}

/** The ways in which upstream's controllers wait for ever before they boot a machine. */
function stalledController({ run }: RunLock, view: WorkflowView): StepResult {
  const message = run.boot.mode
    ? `the controller has made no BMC Job${view.bootError ? ` (${view.bootError})` : ""}. It probably has no rights on jobs.bmc.tinkerbell.org: upstream's role names \`job\`, which grants nothing. TinkerbellUpgrade adds them`
    : "the controller does not go on. tink v0.11.0 to v0.12.1 hang on toggleAllowNetboot without a boot mode: go to v0.12.2 with TinkerbellUpgrade, or leave `drivenBy` out";
  return failed(message, "STATE_TIMEOUT", run.boot.mode ? conditionsOn.jobRefused("the controller made no Job") : []);
}

/** How long a Workflow may stay in its stage before the first action, and what follows if it stays longer. */
function limitOf(lock: RunLock, view: WorkflowView, job: JobObject | undefined): [number, () => StepResult] {
  const { timeouts, power } = lock.run;
  const brief = Math.min(CONTROLLER_SILENCE_MS, timeouts.boot, timeouts.bmc);
  if (view.stage === "unrendered")
    return [isFinalRenderError(view) ? -1 : brief, () => ({ failed: renderFailure(lock, view, brief) })];
  if (view.stage === "preparing" && !job) return [brief, () => stalledController(lock, view)];
  if (view.stage === "preparing") {
    const message = `BMC Job ${job?.metadata.name} did not end within timeouts.bmc. Check Rufio and the BMC`;
    return [timeouts.bmc, () => failed(message, "STATE_TIMEOUT", conditionsOn.jobEnded(message))];
  }
  // The machine may have been on after all, and so not have restarted.
  if (power === "switchedOn") return [timeouts.boot / 2, () => ({ retry: "not-restarted" })];
  return [timeouts.boot, () => silentMachine(lock)];
}

function noteBoot(lock: RunLock, view: WorkflowView): void {
  const { env, name, run } = lock;
  if (view.stage !== "unrendered") lock.note(conditionsOn.rendered());
  if (run.boot.byController && view.netbootOpened) lock.note(conditionsOn.opened());
  if (run.boot.byController && run.boot.mode && (view.stage === "pending" || view.started))
    lock.note(conditionsOn.jobEnded());
  if (view.started) return;
  if (!run.boot.mode)
    env.progress(name, "by hand", `boot it from the network now (${workerIdOf(env.kube, lock.hardware)})`);
  else if (view.stage === "preparing") env.progress(name, "powering on", "the controller boots it");
}

/** Waits for the machine to call in and begin its first action. */
export function waitForInstaller(lock: RunLock): Promise<StepResult> {
  const { store, env, namespace } = lock;
  const [jobName = ""] = controllerJobsOf(lock);
  let [stage, since] = [lock.run.boot.byController ? "" : "pending", lock.run.since ?? env.clock.now()];
  return watch(lock, [["Job", namespace, jobName]], async (view) => {
    const found = store.get("Job", namespace, jobName);
    // One generation names its Job after the Hardware, so an earlier run's may still be there.
    const job = Date.parse(found?.metadata.creationTimestamp ?? "") >= view.createdAt ? found : undefined;
    if (view.stage !== stage) [stage, since] = [view.stage, env.clock.now()];
    noteBoot(lock, view);
    if (job && !lock.run.power) return void (await lock.write({ power: "cycled" }));
    const stranger = strangeWorker(lock, view.workers);
    if (stranger && !(await withdraw(lock))) await store.change(lock.workflowRef(), () => undefined);
    if (stranger) return { failed: stranger };
    if (!view.started && job && hasEnded(job) && !trueCondition(job.status?.conditions, "Completed")) {
      const fault = await faultOf(env, lock.hardware, job);
      if (!fault.touched && lock.run.attempt === 1) lock.run = { ...lock.run, power: undefined };
      return (await withdraw(lock)) ? { retry: fault } : undefined;
    }
    if (view.started) return { next: "install" };
    if (view.stage === "ended") return failed(`the controller failed the Workflow: ${view.bootError ?? "see its log"}`);
    const [limit, result] = limitOf(lock, view, job);
    return {
      patience: { until: since + limit, otherwise: async () => ((await withdraw(lock)) ? result() : undefined) },
    };
  });
}

function actionFailure(view: WorkflowView): StepResult {
  const action = view.actions.find(({ state }) => state === "STATE_FAILED" || state === "STATE_TIMEOUT");
  if (view.state === "STATE_TIMEOUT") {
    const what = action
      ? `action "${action.name}" ran past its timeout`
      : `the template ran past its global_timeout in action "${view.currentAction}"`;
    return failed(`${what}. Raise the timeout, or look at the machine's console`, "STATE_TIMEOUT");
  }
  if (!action) return failed(`the controller failed the Workflow: ${view.bootError ?? "see its log"}`);
  return failed(`action "${action.name}" failed. Tinkerbell keeps no output; the worker's log on the machine has it`);
}

function overdue({ run }: RunLock, view: WorkflowView): StepResult {
  const what = view.actions.some(({ state }) => state !== "STATE_SUCCESS")
    ? `action "${view.currentAction}" is still running`
    : "the controller has not finished the Workflow";
  const message =
    `${what} after ${describeDuration(timeForActions(run, view))} (timeouts.run), and was left alone. It may hang, or have rebooted the ` +
    "machine before it reported. If it ends well, the next `up` records that";
  return failed(message, "STATE_TIMEOUT");
}

/** Follows the actions to their end. */
export function install(lock: RunLock): Promise<StepResult> {
  return watch(lock, [], async (view) => {
    const position = view.actions.findLastIndex(({ state }) => state !== "STATE_PENDING") + 1;
    lock.env.progress(
      lock.name,
      "installing",
      `${view.currentAction ?? "starting"} (${position}/${view.actions.length})`,
    );
    if (view.state === "STATE_SUCCESS") return { next: "close" };
    if (view.stage === "ended") return actionFailure(view);
    return { patience: { until: deadlineOf(lock.run, view), otherwise: () => overdue(lock, view) } };
  });
}
