import * as pulumi from "@pulumi/pulumi";
import { Report, resultOf, RunResult } from "../../model/rollout/report";
import { ActionResult, Condition, State } from "../../model/tinkerbell/outcome";
import { fieldsOf, Opaque } from "./inputs";
import { Results } from "./rollout";

export const RESULT_KEYS = [
  "state",
  "succeeded",
  "currentAction",
  "templateRendering",
  "conditions",
  "actions",
  "outdated",
  "adopted",
  "ready",
  "error",
] as const;

/** The report of a rollout's one machine, unless the machine that it had before could not be released. */
export function soleReport({ reports, refusal }: Results): Report {
  const all = Object.values(reports);
  const absent: Report = refusal ? { status: "failed", error: refusal } : { status: "skipped" };
  return all.find((report) => !report.leaving) ?? all.find((report) => report.status === "failed") ?? absent;
}

/** A component that runs one machine. Its outputs are true after a failed `up` too. */
export abstract class SingleRun extends pulumi.ComponentResource {
  /** `STATE_SUCCESS`, `STATE_FAILED` or `STATE_TIMEOUT`; `STATE_PENDING` if a run is due but was not begun. */
  state!: pulumi.Output<State>;
  succeeded!: pulumi.Output<boolean>;
  /** The last action that began. */
  currentAction!: pulumi.Output<string | undefined>;
  templateRendering!: pulumi.Output<RunResult["templateRendering"]>;
  conditions!: pulumi.Output<Condition[]>;
  actions!: pulumi.Output<ActionResult[]>;
  /** The template or its inputs have changed since the machine was installed. */
  outdated!: pulumi.Output<boolean>;
  adopted!: pulumi.Output<boolean>;
  /** Whether the installed system has answered, as `ready` asks. Absent if that was not checked. */
  ready!: pulumi.Output<boolean | undefined>;
  error!: pulumi.Output<string | undefined>;

  /** @internal */
  protected publish(results: Opaque<Results>): void {
    const result = results.apply((get) => resultOf(soleReport(get())));
    Object.assign(this, fieldsOf(result, RESULT_KEYS));
  }
}
