export type FinalState = "STATE_SUCCESS" | "STATE_FAILED" | "STATE_TIMEOUT";
export type State = FinalState | "STATE_PENDING" | "STATE_RUNNING";

export const CONDITION_TYPES = [
  "TemplateRenderedSuccess",
  "ToggleAllowNetbootTrue",
  "NetbootJobSetupComplete",
  "NetbootJobSetupFailed",
  "NetbootJobRunning",
  "NetbootJobComplete",
  "NetbootJobFailed",
  "ToggleAllowNetbootFalse",
] as const;
export type ConditionType = (typeof CONDITION_TYPES)[number];

export interface Condition {
  type: ConditionType;
  status: "True" | "False";
  reason: string;
  message: string;
  time: string;
}

/** A condition that has yet to be given its time. */
export type NewCondition = Omit<Condition, "time">;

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

export function timestamp(time: number): string {
  return new Date(time).toISOString();
}

function condition(type: ConditionType, reason: string, message: string, isTrue: boolean = true): NewCondition {
  return { type, status: isTrue ? "True" : "False", reason, message };
}

/** The conditions that each event of a run gives, whoever drives it. */
export const conditionsOn = {
  rendered: (): NewCondition[] => [condition("TemplateRenderedSuccess", "Complete", "rendered")],
  renderFailed: (why: string): NewCondition[] => [condition("TemplateRenderedSuccess", "Error", why, false)],
  opened: (): NewCondition[] => [condition("ToggleAllowNetbootTrue", "Complete", "netboot opened")],
  closed: (): NewCondition[] => [condition("ToggleAllowNetbootFalse", "Complete", "netboot closed")],
  jobRefused: (why: string): NewCondition[] => [condition("NetbootJobSetupFailed", "Error", why)],
  jobEnded: (failure?: string): NewCondition[] => [
    condition("NetbootJobSetupComplete", "Created", "Job created"),
    condition("NetbootJobRunning", "Ended", "Job ended", false),
    failure ? condition("NetbootJobFailed", "Error", failure) : condition("NetbootJobComplete", "Complete", "booted"),
  ],
};

/** Adds the conditions whose types are new. */
export function withConditions(known: Condition[], added: NewCondition[], now: number): Condition[] {
  const time = timestamp(now).replace(/\.\d+/, "");
  const news = added.filter(({ type }) => !known.some((old) => old.type === type));
  return [...known, ...news.map((each) => ({ ...each, time }))];
}
