import * as z from "zod";
import { installSchema, revisionsSchema } from "../settings/install";
import { bmcActionSchema } from "../tinkerbell/boot";
import { CONDITION_TYPES } from "../tinkerbell/outcome";

const flag = z.literal(true).optional();
const text = z.string().optional();
const FINAL_STATES = ["STATE_SUCCESS", "STATE_FAILED", "STATE_TIMEOUT"] as const;

export const conditionsSchema = z.array(
  z.object({
    type: z.enum(CONDITION_TYPES),
    status: z.enum(["True", "False"]),
    reason: z.string(),
    message: z.string(),
    time: z.string(),
  }),
);

export const outcomeSchema = z.object({
  state: z.enum(FINAL_STATES),
  error: text,
  currentAction: text,
  actions: z.array(z.object({ name: z.string(), state: z.enum([...FINAL_STATES, "STATE_PENDING", "STATE_RUNNING"]) })),
  conditions: conditionsSchema,
});

/** By layer id: the change that made the layer, as it was when something ran `after` it. */
const predecessorsSchema = z.record(z.string(), z.string());

/** What one resource has put on a disk: an install, or a run that came `after` one. */
const layerSchema = z.object({
  /** Stays the same when its resource runs again. */
  id: z.string(),
  /** The change of the disk that made it. */
  change: z.string(),
  by: z.string(),
  /**
   * - `broken`: the run is known to have broken off.
   * - `unseen`: nobody saw the run's end, so the system may be working.
   * - `doubtful`: a later run may have erased it.
   */
  state: z.enum(["done", "broken", "unseen", "doubtful", "erased"]),
  install: installSchema,
  after: predecessorsSchema,
  /** If the run may not even have begun: the revisions that the disk would then still have. */
  earlier: revisionsSchema.optional(),
  adopted: flag,
  /** It has been in service, so putting it right counts as a reinstall. */
  served: flag,
  awaitingReady: flag,
  /** Whether its system has answered on the network. Absent if nobody asks. */
  answered: z.boolean().optional(),
});
export type Layer = z.output<typeof layerSchema>;

/** What the machine's disks hold. A release or a rename never changes it. */
export const diskSchema = z.object({
  state: z.enum(["unknown", "installed", "partial", "wiped"]),
  /** Of the machine that this is about. */
  macs: z.array(z.string()),
  changes: z.int().min(0),
  /** The ids of the latest changes, oldest first. They tell an older copy of the record from one that went its own way. */
  trail: z.array(z.string()),
  layers: z.array(layerSchema),
  /** Why it counts as installed, if no layer says so. */
  reason: text,
  /** The signs of foreign use that the latest change already answered. Absent in a record from format 1. */
  signs: z.array(z.string()).optional(),
  /** It was wiped while `adopt` named it, so that name no longer says that it is installed. */
  wipedSinceAdopt: flag,
});
export type Disk = z.output<typeof diskSchema>;

/** What one resource may do with the machine. */
const claimSchema = z.object({
  /** The id of the resource's Lease, which survives an alias and a renamed stack. */
  lease: z.string(),
  /**
   * - `held`: it may run on the machine and release it.
   * - `heir`: it seems to be the new name of `other`, and holds the machine once Pulumi has deleted that.
   * - `released`: it may come back. `deleted` is the same, after Pulumi has deleted the resource.
   * - `displaced`: `other`, of another stack, has taken the machine.
   * - `none`: it has only named the machine.
   */
  status: z.enum(["held", "heir", "released", "deleted", "displaced", "none"]),
  other: text,
  /** No other pool may have the machine. */
  pool: flag,
  protect: flag,
  /** Someone else installs it. We neither run on it nor release it. */
  external: flag,
  /** A release took the node out of its cluster, which power alone does not undo. */
  leftCluster: flag,
  /** While the list names the machine: the disk as it was when the name appeared, or `spent`. */
  adopt: text,
  overwrite: text,
  last: outcomeSchema.optional(),
  /** The Workflow object that the last run left. */
  workflow: text,
});
export type Claim = z.output<typeof claimSchema>;

export const STEPS = ["rehearse", "boot", "submit", "wait", "install", "close", "reboot", "restore", "tidy"] as const;
export type Step = (typeof STEPS)[number];

/** What a run did to the disk. `maybe` is `unseen`, where not even its start was seen. */
const effectSchema = z.enum(["none", "done", "broken", "unseen", "maybe"]);
export type Effect = z.output<typeof effectSchema>;

/** Milliseconds. Without `run`, that deadline follows the actions' own timeouts. */
export const timeoutsSchema = z.object({
  bmc: z.number(),
  boot: z.number(),
  run: z.number().optional(),
  ready: z.number().optional(),
});
export type Timeouts = z.output<typeof timeoutsSchema>;

/** A run that has not been seen to its end: it locks the machine, and has all that it takes to finish it. */
export const runSchema = z.object({
  owner: z.string(),
  /** Job and Workflow names start with this. */
  name: z.string(),
  attempt: z.int(),
  purpose: z.enum(["install", "release"]),
  /** The process that may advance it. */
  driver: z.string(),
  step: z.enum(STEPS),
  /** When the step began, in milliseconds by the API server's clock. Absent in a record from format 1. */
  since: z.number().optional(),
  timeouts: timeoutsSchema,
  install: installSchema,
  macs: z.array(z.string()),
  after: predecessorsSchema,
  /** The signs of foreign use that its consent covers. */
  signs: z.array(z.string()).optional(),
  boot: z.object({
    toggle: z.boolean(),
    mode: z.enum(["netboot", "iso", "custom"]).optional(),
    fromDisk: z.boolean(),
    post: z.array(bmcActionSchema).optional(),
    eject: flag,
    byController: flag,
  }),
  secret: flag,
  awaitsReady: flag,
  /** Being ready includes an answer on the network. */
  awaitsAnswer: flag,
  /** What a BMC Job may have done: switched on a machine that Rufio last saw off, or gone through a whole cycle. */
  power: z.enum(["switchedOn", "cycled"]).optional(),
  /** How often `reboot` has failed: its Jobs get fresh names, or they would inherit the old Tasks. */
  failedReboots: z.int().optional(),
  conditions: conditionsSchema,
  /** From `close` on. `postFailed` is about the controller's last Job. */
  result: z.object({ effect: effectSchema, postFailed: flag }).optional(),
});
export type Run = z.output<typeof runSchema>;

export const recordSchema = z.object({
  version: z.literal(2),
  /** Counts the writes. It orders two copies whose disks have had the same changes. */
  serial: z.int().min(0),
  disk: diskSchema,
  claims: z.record(z.string(), claimSchema),
  run: runSchema.optional(),
  /** The signs of foreign use that a machine of ours shows, for a cluster that is rebuilt without them. */
  unanswered: z.array(z.string()).optional(),
  /** A release of ours switched the machine off. */
  switchedOff: flag,
});

export interface MachineRecord extends z.output<typeof recordSchema> {
  /** Stands in for a record that cannot be read, and is never stored. */
  unreadable?: true;
}

export const SPENT = "spent";
