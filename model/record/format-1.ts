import * as z from "zod";
import { digest, mapValues } from "../common/json";
import { Owner } from "../common/owner";
import { installSchema } from "../settings/install";
import { Outcome } from "../tinkerbell/outcome";
import * as now from "./schema";
import { Claim, Disk, Layer, MachineRecord, Run, SPENT } from "./schema";

const flag = z.literal(true).optional();
const goalSchema = installSchema.extend({ macs: z.array(z.string()) });

/** One resource's part of the record that 0.2.0 wrote, and what its Pulumi state kept of a machine. */
export const entrySchema = z.object({
  lease: z.string(),
  claim: flag,
  goal: goalSchema.optional(),
  success: z.object({ time: z.string(), adopted: flag, awaitingReady: flag }).optional(),
  served: flag,
  last: now.outcomeSchema.optional(),
  workflow: z.string().optional(),
  inAdopt: flag,
  external: flag,
  displacedBy: z.string().optional(),
  released: flag,
});
type Entry = z.output<typeof entrySchema>;

const runSchema = now.runSchema
  .pick({ owner: true, name: true, attempt: true, purpose: true, driver: true, boot: true, conditions: true })
  .extend({
    phase: z.enum(["boot", "submit", "wait", "running", "close", "tidy"]),
    goal: goalSchema,
    secret: flag,
    awaitsReady: flag,
    shortcut: flag,
    powered: flag,
    failedCloses: z.int().optional(),
    result: z.object({ started: z.boolean(), succeeded: z.boolean(), postFailed: flag }).optional(),
  });

export const format1Schema = z.object({
  version: z.literal(1),
  owners: z.record(z.string(), entrySchema),
  run: runSchema.optional(),
  wiped: flag,
  saidInstalled: flag,
});

/** The id of the change that stands for all that happened under format 1. */
export const FORMAT_1 = "format-1";
const DEFAULT_TIMEOUTS = { bmc: 600_000, boot: 1_200_000 };

/** Format 1 did not say whether a run that failed had broken off; its last outcome may. */
function failedState(last: Outcome | undefined): Layer["state"] {
  if (last?.state === "STATE_SUCCESS") return "doubtful";
  const states = last?.actions.map(({ state }) => state) ?? [];
  return states.includes("STATE_FAILED") || states.at(-1) === "STATE_PENDING" ? "broken" : "unseen";
}

function layersOf(by: Owner, { lease, goal, success, served, last, displacedBy }: Entry): Layer[] {
  if (!goal || displacedBy) return [];
  const { macs: _macs, ...install } = goal;
  const ran = success && !success.adopted && last?.state === "STATE_SUCCESS" && last.actions.length > 0;
  return [
    {
      id: digest(lease).slice(0, 8),
      // The time orders two copies of a format 1 record, which had no counter.
      change: success?.time ?? FORMAT_1,
      by,
      state: success ? "done" : failedState(last),
      install: { ...install, actions: ran ? last.actions.map(({ name }) => name) : undefined },
      after: {},
      adopted: success?.adopted,
      served,
      awaitingReady: success?.awaitingReady,
    },
  ];
}

function claimOf({ lease, claim, goal, inAdopt, external, displacedBy, released, last, workflow }: Entry): Claim {
  return {
    lease,
    status: released ? "none" : displacedBy ? "displaced" : "held",
    other: displacedBy,
    pool: claim,
    external,
    adopt: inAdopt && SPENT,
    // If the list still names the machine, it has had its effect.
    overwrite: goal && SPENT,
    last,
    workflow,
  };
}

/** The time that a phase began is left out: it was taken from the clock of whichever computer deployed. */
function runOf({ phase, goal, shortcut, powered, failedCloses, result, ...same }: z.output<typeof runSchema>): Run {
  const { macs, ...install } = goal;
  return {
    ...same,
    step: phase === "running" ? "install" : phase === "boot" && !powered ? "rehearse" : phase,
    timeouts: DEFAULT_TIMEOUTS,
    install,
    macs,
    after: {},
    power: powered && (shortcut ? "switchedOn" : "cycled"),
    failedReboots: failedCloses,
    result: result && {
      effect: result.succeeded ? "done" : result.started ? "broken" : "none",
      postFailed: result.postFailed,
    },
  };
}

export function fromFormat1({ owners, run, wiped, saidInstalled }: z.output<typeof format1Schema>): MachineRecord {
  const entries = Object.values(owners);
  const layers = Object.entries(owners).flatMap(([owner, entry]) => layersOf(owner, entry));
  // A release left a mark for a while, and did not say whether it had wiped the machine.
  const wasUsed = !wiped && entries.some((entry) => entry.released ?? entry.displacedBy);
  const reason = saidInstalled ? "an `adopt` list has called it installed" : wasUsed ? "it has been used" : undefined;
  const isInstalled = reason !== undefined || layers.some((layer) => layer.state === "done");
  const state: Disk["state"] = isInstalled ? "installed" : wiped ? "wiped" : layers.length > 0 ? "partial" : "unknown";
  const trail = state === "unknown" ? [] : [FORMAT_1];
  return {
    version: 2,
    serial: 0,
    disk: {
      state,
      macs: entries.find((entry) => entry.goal && !entry.displacedBy)?.goal?.macs ?? [],
      changes: trail.length,
      trail,
      layers: state === "wiped" ? [] : layers,
      reason,
      wipedSinceAdopt: state === "wiped" || undefined,
    },
    claims: mapValues(owners, claimOf),
    run: run && runOf(run),
  };
}
