import * as z from "zod";
import { parseJson, pick } from "../common/json";
import { Owner } from "../common/owner";
import { refuse } from "../common/problems";
import { asIfFinal } from "../record/claims";
import { entrySchema, fromFormat1 } from "../record/format-1";
import { heldLayerOf } from "../record/record";
import { Claim, Layer, MachineRecord, recordSchema } from "../record/schema";
import { ActionResult, Condition, State } from "../tinkerbell/outcome";

const flag = z.literal(true).optional();

const reportSchema = z.object({
  /** `skipped`: it needs a run that was not begun. */
  status: z.enum(["succeeded", "failed", "skipped"]),
  /** The machine's whole record, to restore it from, and the name that we have in it. */
  backup: z.object({ owner: z.string(), record: recordSchema }).optional(),
  /** The failure is that of our last run, and not a refusal. */
  ran: flag,
  outdated: flag,
  /** It is no longer a member, and could not be released. */
  leaving: flag,
  error: z.string().optional(),
  /** In a Cluster. */
  node: z.object({ hostname: z.string(), address: z.string().optional() }).optional(),
});

/** What the Pulumi state keeps of one machine of a rollout. */
export type Report = z.output<typeof reportSchema>;

/** Reads what an earlier command left in the Pulumi state. */
export function readStored<S extends z.ZodType>(text: string, schema: S): z.output<S> {
  const message = "the Pulumi state was written by a newer pulumi-tinkerbell, or is damaged. Upgrade, or restore it";
  return parseJson(text, schema) ?? refuse({ message });
}

const storedSchema = reportSchema.extend({ entry: entrySchema.optional() });

/** 0.2.0 stored `entry`, which was only `owner`'s part of the record. */
export function readReport(text: string, owner: Owner): Report {
  const { entry, ...report } = readStored(text, storedSchema);
  return entry
    ? { ...report, backup: { owner, record: fromFormat1({ version: 1, owners: { [owner]: entry } }) } }
    : report;
}

/** If the record is restored from this, any rename is over: the former name is no longer in the state. */
export function backupOf(record: MachineRecord, owner: Owner): NonNullable<Report["backup"]> {
  const { unreadable: _unreadable, ...readable } = asIfFinal(record, owner);
  return { owner, record: readable };
}

/** Our claim on the machine, what we have put on its disk, and the same if the disk is known to hold it. */
export function standingOf({ backup }: Report): { claim?: Claim; layer?: Layer; installed?: Layer } {
  const layer = backup && heldLayerOf(backup.record, backup.owner);
  return { claim: backup?.record.claims[backup.owner], layer, installed: layer?.state === "done" ? layer : undefined };
}

/** What must differ for a report to be stored again. Other resources change the rest of a record all the time. */
export function essenceOf(report: Report): object {
  return { ...report, ...standingOf(report), backup: report.backup && pick(report.backup, ["owner"]) };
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
  /** Whether the installed system has answered, as `ready` asks. Absent if that was not checked. */
  ready?: boolean;
  error?: string;
}

export function resultOf(report: Report): RunResult {
  const { status, ran, outdated, error } = report;
  const { claim, layer } = standingOf(report);
  const succeeded = status === "succeeded";
  const last = ran || (succeeded && claim?.last?.state === "STATE_SUCCESS") ? claim?.last : undefined;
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
    adopted: succeeded && Boolean(claim?.external ?? layer?.adopted),
    ready: layer?.answered,
    error,
  };
}
