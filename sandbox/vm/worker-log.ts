import { Outcome } from "../rack/machine";

/** What a line of tink-worker's log says of an action, if anything. An action's own output may precede the JSON. */
export function actionNewsIn(line: string): { started: string } | { ended: Outcome } | undefined {
  const entry = parsed(line.slice(line.indexOf('{"level":')));
  switch (entry?.msg) {
    // The line "starting action" has no name in it. A worker that resumes a Workflow skips the report, but not this.
    case "creating container":
      return { started: String(entry.actionName) };
    case "sent action status":
      return entry.status === "STATE_RUNNING" ? { started: String(entry.actionName) } : undefined;
    case "action container exited with success":
      return { ended: "success" };
    case "execute workflow":
      return { ended: entry.actionStatus === "STATE_TIMEOUT" ? "timeout" : "failure" };
    default:
      return undefined;
  }
}

function parsed(text: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
