import { createHash } from "node:crypto";
import { Assignment, outlineOf } from "../model/assignment";
import { renderReason } from "../model/diagnosis";
import { viewWorkflow, WorkflowView } from "../model/generations";
import { JsonObject } from "../model/json";
import { ANNOTATIONS, annotationOf, WorkflowObject } from "../model/kubernetes";
import { Condition, conditionsOn, FinalState } from "../model/outcome";
import { sameStack } from "../model/owner";
import { tooOldForController } from "../model/preflight";
import { workflowName } from "../model/record";
import { describeDuration } from "../model/values";
import { REHEARSAL_SUFFIX, workflowsFor } from "../model/world";
import { Hold } from "./hold";
import { allDone } from "./resource";

/** Ends a run in its current phase. */
export class RunFailure extends Error {
  constructor(
    readonly phase: string,
    message: string,
    readonly state: FinalState = "STATE_FAILED",
    readonly conditions: Condition[] = [],
  ) {
    super(message);
  }
}

export const CONTROLLER_SILENCE_MS = 30_000;

export function workflowRef(hold: Hold, name: string = workflowName(hold.run)): readonly ["Workflow", string, string] {
  return ["Workflow", hold.namespace, name];
}

export function renderFailure(hold: Hold, phase: string, view: WorkflowView | undefined, waited: number): RunFailure {
  if (view?.renderError !== undefined) {
    const reason = hold.place.session.redact(renderReason(view.renderError, hold.run.secret === true));
    return new RunFailure(
      phase,
      `the template cannot be rendered: ${reason}`,
      "STATE_FAILED",
      conditionsOn.renderFailed(reason),
    );
  }
  const mute = hold.place.world.dialect?.hasConditions
    ? ""
    : "; if it is, the template cannot be rendered, and only the controller's log says why";
  const message = `the Tink controller has not rendered the Workflow in ${describeDuration(waited)}. Check that it is running and watches namespace ${hold.namespace}${mute}`;
  return new RunFailure(phase, message, "STATE_TIMEOUT");
}

function create(hold: Hold, name: string, assignment: Assignment, spec: JsonObject): Promise<unknown> {
  const metadata = { name, namespace: hold.namespace, annotations: { [ANNOTATIONS.runBy]: hold.run.owner } };
  const { templateName, hardwareMap } = assignment;
  const workflow: WorkflowObject = {
    metadata,
    spec: { templateRef: templateName, hardwareRef: hold.name, hardwareMap, ...spec },
  };
  return hold.cluster.change(workflowRef(hold, name), (live) => live ?? workflow);
}

export function removeRehearsal(hold: Hold): Promise<unknown> {
  return hold.cluster.change(workflowRef(hold, hold.run.name + REHEARSAL_SUFFIX), () => undefined);
}

/** Has the real controller render the template for this Hardware, and for a worker that does not exist. */
export async function rehearse(hold: Hold, assignment: Assignment): Promise<void> {
  const { workers } = assignment.template ? outlineOf(assignment.template) : { workers: [] };
  const keys = workers.flatMap((worker) => (worker.from === "hardwareMap" ? worker.key : []));
  if (keys.length === 0 || keys.length < workers.length) return;
  hold.progress("rehearse");
  // A multicast address, which no interface can have, in case the template takes it apart.
  const nobody = `03${createHash("sha256").update(hold.run.name).digest("hex").slice(0, 10).replace(/../g, ":$&")}`;
  const stand = keys.filter((key) => assignment.hardwareMap[key]).map((key) => [key, nobody]);
  const name = hold.run.name + REHEARSAL_SUFFIX;
  const ref = workflowRef(hold, name);
  await create(hold, name, assignment, { hardwareMap: { ...assignment.hardwareMap, ...Object.fromEntries(stand) } });
  const viewOf = (workflow: WorkflowObject | undefined): WorkflowView | undefined => workflow && viewWorkflow(workflow);
  const answered = (view: WorkflowView | undefined): boolean =>
    view?.stage !== "unrendered" || isFinalRenderError(view);
  const patience = Math.min(CONTROLLER_SILENCE_MS, hold.place.timeouts.boot);
  await hold.cluster.until(ref, (workflow) => answered(viewOf(workflow)), Date.now() + patience);
  const view = viewOf(hold.cluster.get(...ref));
  await removeRehearsal(hold);
  if (!view || view.stage === "unrendered") throw renderFailure(hold, "rehearse", view, patience);
  hold.note(conditionsOn.rendered());
  if (assignment.byController && !view.reportsConditions) {
    throw new RunFailure("rehearse", tooOldForController("the running controller is older than its CRDs, and"));
  }
}

/** The controller's cache may not have seen a Template or Hardware that we have only just made; it tries again. */
export function isFinalRenderError({ renderError }: WorkflowView): boolean {
  return renderError !== undefined && !/^(template|hardware) not found|^error getting/i.test(renderError);
}

/** Creates the run's Workflow. The monorepo's server stumbles over finished ones, so ours go first. */
export async function submit(hold: Hold, assignment: Assignment, overwrites: boolean): Promise<void> {
  const { world } = hold.place;
  const name = workflowName(hold.run);
  const stale = workflowsFor(world, hold.hardware).filter((workflow) => {
    const runBy = annotationOf(workflow, "runBy");
    const isOurs = runBy !== undefined && sameStack(runBy, hold.run.owner);
    const isForThis = workflow.spec?.hardwareRef === hold.name;
    const hasEnded = viewWorkflow(workflow).stage === "ended";
    return workflow.metadata.name !== name && (isOurs ? isForThis || hasEnded : overwrites && hasEnded);
  });
  await allDone(
    stale.map(({ metadata }) => hold.cluster.change(["Workflow", metadata.namespace, metadata.name], () => undefined)),
  );
  await create(
    hold,
    name,
    assignment,
    assignment.byController ? { bootOptions: world.dialect?.bootOptions(assignment.boot) } : {},
  );
}

/** Removes the Workflow unless an action has begun, so that it cannot fire later. Says whether it is gone. */
export async function withdraw(hold: Hold): Promise<boolean> {
  const workflow = hold.cluster.get(...workflowRef(hold));
  // Back in `submit`, a missing Workflow means that nothing ran.
  if (workflow && !viewWorkflow(workflow).started && hold.run.phase === "wait") await hold.write({ phase: "submit" });
  const left = await hold.cluster.change(workflowRef(hold), (live) =>
    live && viewWorkflow(live).started ? live : undefined,
  );
  return left === undefined;
}
