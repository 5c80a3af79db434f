import { workerIdOf } from "../model/assignment";
import { deadlineOf } from "../model/decide";
import { viewWorkflow, WorkflowView } from "../model/generations";
import { holds, JobObject, WorkflowObject } from "../model/kubernetes";
import { conditionsOn, timestamp } from "../model/outcome";
import { workflowName } from "../model/record";
import { describeDuration } from "../model/values";
import { identitiesOf } from "../model/world";
import { faultOf, hasEnded, JobFault } from "./bmc-jobs";
import { Ref } from "./cluster";
import { Hold } from "./hold";
import {
  CONTROLLER_SILENCE_MS,
  isFinalRenderError,
  renderFailure,
  RunFailure,
  withdraw,
  workflowRef,
} from "./workflows";

/** The Workflow was withdrawn before any action began, and booting the machine again may help. */
export interface Rebootable {
  fault?: JobFault;
}

export function controllerJobsOf(hold: Hold): string[] {
  const { run, place } = hold;
  if (!run.boot.byController) return [];
  return place.world.dialect?.generation.controllerJobs(workflowName(run), hold.name, run.boot) ?? [];
}

function actionFailure(view: WorkflowView): RunFailure {
  const action = view.actions.find(({ state }) => state === "STATE_FAILED" || state === "STATE_TIMEOUT");
  const next = "The next `up` runs it again";
  if (view.state === "STATE_TIMEOUT") {
    const what = action
      ? `action "${action.name}" ran past its timeout`
      : `the template ran past its global_timeout in action "${view.currentAction}"`;
    return new RunFailure(
      "follow",
      `${what}. Raise the timeout, or look at the machine's console. ${next}`,
      "STATE_TIMEOUT",
    );
  }
  if (!action)
    return new RunFailure("follow", `the controller failed the Workflow: ${view.bootError ?? "see its log"}. ${next}`);
  return new RunFailure(
    "follow",
    `action "${action.name}" failed. Tinkerbell keeps no output; the worker's log on the machine has it. ${next}`,
  );
}

function stuckFailure(hold: Hold, view: WorkflowView): RunFailure {
  const busy = view.actions.some(({ state }) => state !== "STATE_SUCCESS");
  const what = busy
    ? `action "${view.currentAction}" is still running`
    : "the controller has not finished the Workflow";
  const message =
    `${what} after ${describeDuration(hold.place.timeouts.run)} (timeouts.run), and was left alone. It may hang, or have rebooted the ` +
    "machine before it reported. If it ends well, the next `up` records that; otherwise a new `revision` runs again, and `adopt` accepts the machine as it is";
  return new RunFailure("follow", message, "STATE_TIMEOUT");
}

function silentMachine(hold: Hold): RunFailure {
  const { run, place } = hold;
  const cause = run.boot.mode
    ? "Look at its console: it may not boot from the network, get no answer from Smee, or not reach the Tink server"
    : "Boot it from the network, or set bootOptions.oneTimeNetboot";
  const worker = workerIdOf(place.world, hold.hardware);
  return new RunFailure(
    "boot",
    `the machine did not call in as ${worker} within ${describeDuration(place.timeouts.boot)} (timeouts.boot). ${cause}`,
    "STATE_TIMEOUT",
  );
}

/** The ways in which upstream's controllers wait for ever before they boot a machine. */
function stalledController(hold: Hold, view: WorkflowView): RunFailure {
  const message = hold.run.boot.mode
    ? `the controller has made no BMC Job${view.bootError ? ` (${view.bootError})` : ""}. It probably has no rights on jobs.bmc.tinkerbell.org: upstream's role names \`job\`, which grants nothing. TinkerbellUpgrade adds them`
    : "the controller does not go on. tink v0.11.0 to v0.12.1 hang on toggleAllowNetboot without a boot mode: go to v0.12.2 with TinkerbellUpgrade, or leave `drivenBy` out";
  return new RunFailure(
    "boot",
    message,
    "STATE_TIMEOUT",
    hold.run.boot.mode ? conditionsOn.jobRefused("the controller made no Job") : [],
  );
}

/** When to give up on a Workflow that has not started, and what to say then. */
function patienceFor(
  hold: Hold,
  view: WorkflowView,
  job: JobObject | undefined,
  since: number,
): [number, () => RunFailure | Rebootable] {
  const { timeouts } = hold.place;
  const brief = Math.min(CONTROLLER_SILENCE_MS, timeouts.boot, timeouts.bmc);
  if (view.stage === "unrendered")
    return [isFinalRenderError(view) ? 0 : since + brief, () => renderFailure(hold, "submit", view, brief)];
  if (view.stage === "preparing" && !job) return [since + brief, () => stalledController(hold, view)];
  if (view.stage === "preparing") {
    const message = `BMC Job ${job?.metadata.name} did not end within timeouts.bmc. Check Rufio and the BMC`;
    return [
      since + timeouts.bmc,
      () => new RunFailure("boot", message, "STATE_TIMEOUT", conditionsOn.jobEnded(message)),
    ];
  }
  // The machine may have been on after all, and so not have restarted.
  if (hold.run.shortcut) return [since + timeouts.boot / 2, () => ({})];
  return [since + timeouts.boot, () => silentMachine(hold)];
}

function noteProgress(hold: Hold, view: WorkflowView): void {
  if (view.stage !== "unrendered") hold.note(conditionsOn.rendered());
  if (hold.run.boot.byController) {
    if (view.netbootOpened) hold.note(conditionsOn.opened());
    if (hold.run.boot.mode && (view.stage === "pending" || view.started)) hold.note(conditionsOn.jobEnded());
  }
  if (view.started) {
    const position = view.actions.findLastIndex(({ state }) => state !== "STATE_PENDING") + 1;
    hold.progress("install", `${view.currentAction ?? "starting"} (${position}/${view.actions.length})`);
  } else if (hold.run.boot.mode)
    hold.progress("boot", view.stage === "preparing" ? "the controller boots it" : "waiting for it to call in");
  else hold.progress("manual", `boot it from the network now (${workerIdOf(hold.place.world, hold.hardware)})`);
}

/** Watches the Workflow to its end. It returns if all actions succeeded, or if the machine is to be booted again. */
export async function follow(hold: Hold): Promise<Rebootable | undefined> {
  const { cluster, place } = hold;
  const ref = workflowRef(hold);
  const jobRefs = controllerJobsOf(hold)
    .slice(0, 1)
    .map((name): Ref => ["Job", hold.namespace, name]);
  const jobOf = (workflow: WorkflowObject): JobObject | undefined => {
    const job = jobRefs[0] && cluster.get(...jobRefs[0]);
    // One generation names its Job after the Hardware, so an earlier run's may still be there.
    return (job?.metadata.creationTimestamp ?? "") >= (workflow.metadata.creationTimestamp ?? "") ? job : undefined;
  };
  let [stage, since] = ["", Date.parse(hold.run.since)];
  for (let confirmed = false; ;) {
    const workflow = cluster.get(...ref) ?? (await cluster.read(...ref));
    if (!workflow)
      throw new RunFailure(
        "follow",
        `Workflow ${ref[2]} was deleted before its result was seen. The next \`up\` runs it again, unless \`adopt\` accepts the machine as it is`,
      );
    const view = viewWorkflow(workflow);
    const job = jobOf(workflow);
    if (view.stage !== stage && (stage !== "" || view.stage !== "pending" || hold.run.boot.byController))
      since = Date.now();
    stage = view.stage;
    noteProgress(hold, view);
    if (job && !hold.run.powered) {
      await hold.write({ powered: true });
      continue;
    }
    const [worker] = view.workers;
    if (worker !== undefined && !identitiesOf(hold.hardware).includes(worker)) {
      if (!(await withdraw(hold))) await cluster.change(ref, () => undefined);
      throw new RunFailure(
        "submit",
        `the first task's worker was rendered as ${worker}, which is not this machine, so the Workflow was removed`,
      );
    }
    if (view.state === "STATE_SUCCESS") return undefined;
    if (!view.started && job && hasEnded(job) && !holds(job.status?.conditions, "Completed")) {
      const fault = await faultOf(place, hold.hardware, job);
      if (await withdraw(hold)) return { fault };
      continue;
    }
    if (view.stage === "ended") throw actionFailure(view);
    if (view.started && hold.run.phase !== "running") {
      await hold.write({ phase: "running", since: timestamp(Math.min(view.startedAt ?? Infinity, Date.now())) });
      continue;
    }
    const [deadline, verdict] = view.started
      ? [deadlineOf(hold.run, { timeouts: place.timeouts, now: Date.now() }), () => stuckFailure(hold, view)]
      : patienceFor(hold, view, job, since);
    if (Date.now() <= deadline) {
      confirmed = false;
      await cluster.nextChange([ref, ...jobRefs], deadline);
    } else if (!confirmed) {
      // Only the API server can say that nothing has happened.
      await cluster.read(...ref);
      confirmed = true;
    } else if (view.started || (await withdraw(hold))) {
      const ending = verdict();
      if (ending instanceof RunFailure) throw ending;
      return ending;
    }
  }
}
