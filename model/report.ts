import { ActionResult, Condition, State } from "./outcome";
import { Entry } from "./record";

/** What the Pulumi state keeps of one machine of a rollout. */
export interface Report {
  /** `skipped`: it needs a run that was not begun. */
  status: "succeeded" | "failed" | "skipped";
  /** Our part of its record, to restore the record from. */
  entry?: Entry;
  /** The failure is that of the entry's last run, and not a refusal. */
  ran?: true;
  outdated?: true;
  /** It is no longer a member, and could not be released. */
  leaving?: true;
  error?: string;
  /** In a Cluster. */
  node?: { hostname: string; address?: string };
}

/** How one machine's run went. */
export interface RunResult {
  state: State;
  succeeded: boolean;
  /** The last action that began. */
  currentAction?: string;
  templateRendering?: "successful" | "failed";
  conditions: Condition[];
  actions: ActionResult[];
  /** The template or its inputs have changed since the machine was installed. */
  outdated: boolean;
  adopted: boolean;
  error?: string;
}

export function resultOf({ status, entry, ran, outdated, error }: Report): RunResult {
  const succeeded = status === "succeeded";
  const last = ran || (succeeded && entry?.last?.state === "STATE_SUCCESS") ? entry?.last : undefined;
  const rendered = last?.conditions.find((condition) => condition.type === "TemplateRenderedSuccess");
  const failedState = last?.state === "STATE_TIMEOUT" ? "STATE_TIMEOUT" : "STATE_FAILED";
  return {
    state: succeeded ? "STATE_SUCCESS" : status === "skipped" ? "STATE_PENDING" : failedState,
    succeeded,
    currentAction: last?.currentAction,
    templateRendering: rendered && (rendered.status === "True" ? "successful" : "failed"),
    conditions: last?.conditions ?? [],
    actions: last?.actions ?? [],
    outdated: outdated === true,
    adopted: succeeded && entry?.success?.adopted === true,
    error,
  };
}
