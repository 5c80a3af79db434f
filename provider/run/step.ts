import { Run, Step } from "../../model/record/schema";
import { JobFault } from "../bmc/jobs";
import { RunFailure, RunLock } from "./lock";

/** How a step of a run ends. */
export type StepResult =
  /** With `run`, the move is stored, together with these fields. */
  | { next: Step; run?: Partial<Run> }
  /** No action has begun, and booting the machine again may help. */
  | { retry: JobFault | "not-restarted" }
  | { failed: RunFailure }
  | { done: true };

export type StepHandler = (lock: RunLock) => Promise<StepResult>;
