export type FinalState = "STATE_SUCCESS" | "STATE_FAILED" | "STATE_TIMEOUT";
export type State = FinalState | "STATE_PENDING" | "STATE_RUNNING";

export type ConditionType =
  | "TemplateRenderedSuccess"
  | "ToggleAllowNetbootTrue"
  | "NetbootJobSetupComplete"
  | "NetbootJobSetupFailed"
  | "NetbootJobRunning"
  | "NetbootJobComplete"
  | "NetbootJobFailed"
  | "ToggleAllowNetbootFalse";

export interface Condition {
  type: ConditionType;
  status: "True" | "False";
  reason: string;
  message: string;
  time: string;
}

export interface ActionResult {
  name: string;
  state: State;
}

/** How one attempt on one machine ended. */
export interface Outcome {
  state: FinalState;
  error?: string;
  currentAction?: string;
  actions: ActionResult[];
  conditions: Condition[];
}

export function timestamp(time: number = Date.now()): string {
  return new Date(time).toISOString();
}

function condition(type: ConditionType, reason: string, message: string, holds: boolean = true): Condition {
  return { type, status: holds ? "True" : "False", reason, message, time: timestamp().replace(/\.\d+/, "") };
}

/** The conditions that each event of a run gives, whoever drives it. */
export const conditionsOn = {
  rendered: (): Condition[] => [condition("TemplateRenderedSuccess", "Complete", "rendered")],
  renderFailed: (why: string): Condition[] => [condition("TemplateRenderedSuccess", "Error", why, false)],
  opened: (): Condition[] => [condition("ToggleAllowNetbootTrue", "Complete", "netboot opened")],
  closed: (): Condition[] => [condition("ToggleAllowNetbootFalse", "Complete", "netboot closed")],
  jobRefused: (why: string): Condition[] => [condition("NetbootJobSetupFailed", "Error", why)],
  jobEnded: (failure?: string): Condition[] => [
    condition("NetbootJobSetupComplete", "Created", "Job created"),
    condition("NetbootJobRunning", "Ended", "Job ended", false),
    failure ? condition("NetbootJobFailed", "Error", failure) : condition("NetbootJobComplete", "Complete", "booted"),
  ],
};

/** Adds the conditions whose types are new. */
export function withConditions(known: Condition[], added: Condition[]): Condition[] {
  return [...known, ...added.filter(({ type }) => !known.some((old) => old.type === type))];
}
