import { JsonObject } from "../../model/common/json";
import { describeDuration } from "../../model/common/values";
import { workflowName } from "../../model/record/record";
import { RunRequest } from "../../model/run/request";
import { renderReason } from "../../model/tinkerbell/diagnosis";
import { viewWorkflow, WorkflowView } from "../../model/tinkerbell/generations";
import { ANNOTATIONS, WorkflowObject } from "../../model/tinkerbell/kubernetes";
import { conditionsOn } from "../../model/tinkerbell/outcome";
import { RunFailure, RunLock } from "./lock";

export const CONTROLLER_SILENCE_MS = 30_000;

/** What the run is to do. Only the resource that began it knows, so nobody else can take it further than this. */
export function requestOf({ intent }: RunLock): RunRequest {
  if (!intent.request) throw new RunFailure("the run was interrupted before any action began");
  return intent.request;
}

export function renderFailure(lock: RunLock, view: WorkflowView | undefined, waited: number): RunFailure {
  if (view?.renderError !== undefined) {
    const reason = lock.env.command.redact(renderReason(view.renderError, lock.run.secret === true));
    return new RunFailure(
      `the template cannot be rendered: ${reason}`,
      "STATE_FAILED",
      conditionsOn.renderFailed(reason),
    );
  }
  const mute = lock.env.kube.dialect?.hasConditions
    ? ""
    : "; if it is, the template cannot be rendered, and only the controller's log says why";
  const message = `the Tink controller has not rendered the Workflow in ${describeDuration(waited)}. Check that it is running and watches namespace ${lock.namespace}${mute}`;
  return new RunFailure(message, "STATE_TIMEOUT");
}

/** The controller's cache may not have seen a Template or Hardware that we have only just made; it tries again. */
export function isFinalRenderError({ renderError }: WorkflowView): boolean {
  return renderError !== undefined && !/^(template|hardware) not found|^error getting/i.test(renderError);
}

/** Creates a Workflow for the run's machine, unless it exists. */
export function createWorkflow(
  lock: RunLock,
  name: string,
  spec: JsonObject,
  annotations: object = {},
): Promise<unknown> {
  const { templateName, hardwareMap } = requestOf(lock);
  const workflow: WorkflowObject = {
    metadata: { name, namespace: lock.namespace, annotations: { [ANNOTATIONS.runBy]: lock.run.owner, ...annotations } },
    spec: { templateRef: templateName, hardwareRef: lock.name, hardwareMap, ...spec },
  };
  return lock.store.change(lock.workflowRef(name), (live) => live ?? workflow);
}

/** Removes the Workflow unless an action has begun, so that it cannot fire later. Says whether it is gone. */
export async function removeUnlessBegun(lock: RunLock): Promise<boolean> {
  const left = await lock.store.change(lock.workflowRef(), (live) =>
    live && viewWorkflow(live).started ? live : undefined,
  );
  return left === undefined;
}

/** The same, in a way that survives a kill: back in `submit`, a missing Workflow means that nothing ran. */
export async function withdraw(lock: RunLock): Promise<boolean> {
  if (lock.workflow()?.started === false && lock.run.step === "wait") await lock.write({ step: "submit" });
  return removeUnlessBegun(lock);
}

/** The Jobs that the controller makes for the run, the one that boots the machine first. */
export function controllerJobsOf({ run, env, name }: RunLock): string[] {
  if (!run.boot.byController) return [];
  return env.kube.dialect?.generation.controllerJobs(workflowName(run), name, run.boot) ?? [];
}
