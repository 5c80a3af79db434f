import { WorkflowView } from "../tinkerbell/generations";
import { Run } from "./schema";

/** An action's own timeout need not cover the pull of its image. */
const IMAGE_PULLS_MS = 300_000;
const UNKNOWN_ACTIONS_MS = 3_600_000;

/** How long a run's actions may take in all. */
export function timeForActions({ timeouts }: Pick<Run, "timeouts">, workflow: WorkflowView | undefined): number {
  return timeouts.run ?? (workflow?.timeout ? workflow.timeout + IMAGE_PULLS_MS : UNKNOWN_ACTIONS_MS);
}

/** When the run's present step is overdue, by the API server's clock. No other clock's times are used. */
export function deadlineOf(run: Run, workflow: WorkflowView | undefined): number {
  const { step, timeouts, boot } = run;
  const toBoot = timeouts.boot + (step === "rehearse" || step === "boot" || boot.byController ? timeouts.bmc : 0);
  const toRun = timeForActions(run, workflow);
  if (run.since === undefined) return workflow ? workflow.createdAt + toBoot + toRun : 0;
  if (step === "install") return run.since + toRun;
  // Nobody saw the first action begin, so its time starts when somebody does.
  return workflow?.stage === "running" ? Infinity : run.since + toBoot;
}
