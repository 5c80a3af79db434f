import { describeTask, tooOldForController } from "../../model/run/preflight";
import { rehearsalOf, workerBehind } from "../../model/run/rehearsal";
import { viewWorkflow, WorkflowView } from "../../model/tinkerbell/generations";
import { identitiesOf, REHEARSAL_SUFFIX } from "../../model/tinkerbell/kube-view";
import { ANNOTATIONS, WorkflowObject } from "../../model/tinkerbell/kubernetes";
import { conditionsOn } from "../../model/tinkerbell/outcome";
import { throttlesOf } from "../runtime/environment";
import { allDone } from "../runtime/resource";
import { RunFailure, RunLock } from "./lock";
import { StepResult } from "./step";
import { CONTROLLER_SILENCE_MS, createWorkflow, isFinalRenderError, renderFailure, requestOf } from "./workflows";

export function removeRehearsal({ store, namespace, run }: RunLock): Promise<unknown> {
  const kinds = ["Workflow", "Template"] as const;
  return allDone(kinds.map((kind) => store.change([kind, namespace, run.name + REHEARSAL_SUFFIX], () => undefined)));
}

/** Tinkerbell gives a task to whichever machine calls in under its worker's name. */
export function strangeWorker(lock: RunLock, workers: (string | undefined)[]): RunFailure | undefined {
  const index = workers.findIndex((worker) => worker !== undefined && !identitiesOf(lock.hardware).includes(worker));
  if (index < 0) return undefined;
  return new RunFailure(`${describeTask(index)}'s worker was rendered as ${workers[index]}, which is not this machine`);
}

async function render(lock: RunLock): Promise<StepResult> {
  const { store, namespace, env, run } = lock;
  const request = requestOf(lock);
  const name = run.name + REHEARSAL_SUFFIX;
  const ref = lock.workflowRef(name);
  const { hardwareMap, copy } = rehearsalOf(request, run.name);
  if (copy === request.template?.spec?.data) {
    return {
      failed: new RunFailure("the template has no `worker:` of its own, so it cannot be tried without running it"),
    };
  }
  if (copy !== undefined) {
    const metadata = { name, namespace, annotations: { [ANNOTATIONS.runBy]: run.owner } };
    await store.change(["Template", namespace, name], (live) => live ?? { metadata, spec: { data: copy } });
  }
  await createWorkflow(lock, name, { hardwareMap, ...(copy !== undefined && { templateRef: name }) });
  const viewOf = (workflow: WorkflowObject | undefined): WorkflowView | undefined => workflow && viewWorkflow(workflow);
  const isAnswered = (view: WorkflowView | undefined): boolean =>
    view?.stage !== "unrendered" || isFinalRenderError(view);
  const patience = Math.min(CONTROLLER_SILENCE_MS, run.timeouts.boot);
  await store.until(ref, (workflow) => isAnswered(viewOf(workflow)), env.clock.now() + patience);
  const view = viewOf(store.get(...ref));
  await removeRehearsal(lock);
  if (!view || view.stage === "unrendered") return { failed: renderFailure(lock, view, patience) };
  lock.note(conditionsOn.rendered());
  const stranger = copy === undefined ? undefined : strangeWorker(lock, view.workers.map(workerBehind));
  if (stranger) return { failed: stranger };
  if (request.byController && !view.reportsConditions) {
    return { failed: new RunFailure(tooOldForController("the running controller is older than its CRDs, and")) };
  }
  return { next: "boot" };
}

/** Has the real controller render the template for a worker that does not exist. No power is touched without that. */
export function rehearse(lock: RunLock): Promise<StepResult> {
  return throttlesOf(lock.env).rehearsals.take(() => render(lock));
}
