import { BmcAction, Boot } from "./boot";
import { mapValues } from "./json";
import { annotated, annotationOf, HardwareObject } from "./kubernetes";
import { Condition, Outcome, timestamp } from "./outcome";
import { Owner, sameStack } from "./owner";
import { refuse } from "./problems";

/** Recorded apart, so that removing one does not make another look new. */
export const REVISIONS = ["revision", "memberRevision", "clusterRevision"] as const;

/** What a run was asked to put on a machine. */
export interface Goal extends Partial<Record<(typeof REVISIONS)[number], string>> {
  macs: string[];
  /** `<which parts are secret>:<digest>` of the template and the user's inputs, less those parts. */
  digest?: string;
  /** Of all of them: `<key id>:<HMAC>`, under a key that only the Pulumi state has. */
  secretDigest?: string;
  /** With a member's own template or inputs: the digest of the pool's. */
  poolDigest?: string;
  /** A host's image, for its outputs. */
  image?: { url: string; checksum: string };
  /** A cluster's node: the fingerprint of the CA that it trusts, and whether it holds the CA's key and runs etcd. */
  node?: {
    ca: string;
    controls: boolean;
    version: string;
    /** Digests of the settings that only take effect when the cluster is founded. */
    founding: Record<string, string>;
  };
}

/** One resource's part of the record. */
export interface Entry {
  /** The id of the Lease resource that may release the machine. */
  lease: string;
  /** A pool has it as a member. */
  claim?: true;
  /** The last run that started an action, or the adoption. */
  goal?: Goal;
  success?: { time: string; adopted?: true; awaitingReady?: true };
  /** It had succeeded before, so putting it right counts as a reinstall. */
  served?: true;
  last?: Outcome;
  /** The Workflow object that the last run left. */
  workflow?: string;
  /** It was named in `adopt` at the last `up`, so naming it is no longer news. */
  inAdopt?: true;
  /** Someone else installs it. We neither run on it nor release it, and take it as installed when that ends. */
  external?: true;
  displacedBy?: Owner;
  inheritedFrom?: Owner;
  /** Kept until the Pulumi state has forgotten the machine, which would otherwise bring its success back. */
  released?: true;
}

/** A run that has not been seen to its end: the hold on the machine, and all it takes to finish it. */
export interface Run {
  owner: Owner;
  /** Job and Workflow names start with this. */
  name: string;
  attempt: number;
  purpose: "install" | "release";
  /** The process that may advance it. */
  driver: string;
  phase: "boot" | "submit" | "wait" | "running" | "close" | "tidy";
  /** When the phase began. */
  since: string;
  goal: Goal;
  boot: Pick<Boot, "toggle" | "mode" | "fromDisk"> & { post?: BmcAction[]; eject?: true; byController?: true };
  secret?: true;
  awaitsReady?: true;
  /** The boot Job left out "power off", trusting Rufio's last sight of the machine. */
  shortcut?: true;
  /** A BMC Job may have acted on the machine. */
  powered?: true;
  /** How often `close` has failed: its Jobs get fresh names, or they would inherit the old Tasks. */
  failedCloses?: number;
  conditions: Condition[];
  /** From `close` on: whether an action began, whether all succeeded, and whether the controller's last Job failed. */
  result?: { started: boolean; succeeded: boolean; postFailed?: true };
}

export interface MachineRecord {
  version: 1;
  owners: Record<Owner, Entry>;
  run?: Run;
  /** It was wiped while `adopt` still named it, which must not make it count as installed again. */
  wiped?: true;
  /** It was named in `adopt` by a pool that did not take it. */
  saidInstalled?: true;
}

const EMPTY: MachineRecord = { version: 1, owners: {} };
const parsed = new WeakMap<HardwareObject, MachineRecord>();

export function recordOf(hardware: HardwareObject): MachineRecord {
  const text = annotationOf(hardware, "record");
  if (text === undefined) return EMPTY;
  const record = parsed.get(hardware) ?? readRecord(text, hardware.metadata.name);
  parsed.set(hardware, record);
  return record;
}

/** A record that cannot be read is never taken for an empty one, which would mean "install". */
function readRecord(text: string, subject: string): MachineRecord {
  let record: Partial<MachineRecord> | undefined;
  try {
    record = JSON.parse(text) as MachineRecord;
  } catch {
    record = undefined;
  }
  if (record?.version === 1 && record.owners) return record as MachineRecord;
  const message = "is damaged, or from a newer pulumi-tinkerbell. Upgrade; or remove the annotation and use `adopt`";
  return refuse({ subject, field: "the record on its Hardware", message });
}

export function isBlank({ run, wiped, saidInstalled, owners }: MachineRecord): boolean {
  return !run && !wiped && !saidInstalled && Object.keys(owners).length === 0;
}

export function withRecord(hardware: HardwareObject, record: MachineRecord): HardwareObject {
  return annotated(hardware, "record", isBlank(record) ? undefined : JSON.stringify(record));
}

export function withEntry(record: MachineRecord, owner: Owner, entry: Entry | undefined): MachineRecord {
  const { [owner]: _old, ...others } = record.owners;
  return { ...record, owners: entry ? { ...record.owners, [owner]: entry } : others };
}

export function entryOf(record: MachineRecord, owner: Owner): Entry | undefined {
  const entry = record.owners[owner];
  return entry?.released ? undefined : entry;
}

/** The other resources that still have a say in the machine. */
export function othersOf(record: MachineRecord, owner?: Owner): [Owner, Entry][] {
  return Object.entries(record.owners).filter(
    ([other, entry]) => other !== owner && !entry.released && !entry.displacedBy,
  );
}

/** The owner of the entry under this Lease, whatever the resource was called when it wrote it. */
export function holderOf(hardware: HardwareObject, lease: string): Owner | undefined {
  return Object.entries(recordOf(hardware).owners).find(([, entry]) => entry.lease === lease)?.[0];
}

export function isHeld(record: MachineRecord): boolean {
  return record.run !== undefined || othersOf(record).length > 0;
}

export function workflowName({ name, attempt }: Pick<Run, "name" | "attempt">): string {
  return attempt > 1 ? `${name}-${attempt}` : name;
}

/** Moves an entry, and any run of it, to a new owner. */
export function renamed(record: MachineRecord, from: Owner, to: Owner): MachineRecord {
  const entry = record.owners[from];
  const moved = withEntry(withEntry(record, from, undefined), to, entry && { ...entry, inheritedFrom: from });
  return record.run?.owner === from ? { ...moved, run: { ...record.run, owner: to } } : moved;
}

/** Gives the machine to `owner`'s stack. Other stacks learn of it, and neither report success on it nor release it. */
function displacingOthers(record: MachineRecord, owner: Owner): MachineRecord {
  const owners = mapValues(record.owners, (entry, other) =>
    sameStack(owner, other) || entry.released
      ? entry
      : { lease: entry.lease, goal: entry.goal, inAdopt: entry.inAdopt, displacedBy: owner },
  );
  return { ...record, owners, saidInstalled: undefined };
}

/** A revision that is removed stays recorded, so that putting it back runs nothing. */
function remembering(goal: Goal, earlier: Goal | undefined): Goal {
  return { ...goal, ...Object.fromEntries(REVISIONS.map((key) => [key, goal[key] ?? earlier?.[key]])) };
}

export function adopted(record: MachineRecord, owner: Owner, entry: Entry, goal: Goal, external?: true): MachineRecord {
  return withEntry(external || entry.external ? record : displacingOthers(record, owner), owner, {
    ...entry,
    external,
    goal: remembering(goal, entry.goal),
    success: { time: timestamp(), adopted: true },
    served: true,
    inAdopt: true,
    last: undefined,
    displacedBy: undefined,
  });
}

/** Writes a run's outcome into its owner's entry. If no action started, what was there before still stands. */
export function withOutcome(record: MachineRecord, run: Run, outcome: Outcome, started: boolean): MachineRecord {
  const entry = record.owners[run.owner];
  if (!entry) return record;
  if (!started) return withEntry(record, run.owner, { ...entry, last: outcome });
  const installed = run.purpose === "install" && outcome.state === "STATE_SUCCESS";
  const taken = displacingOthers(record, run.owner);
  const owners = mapValues(taken.owners, (other) =>
    run.purpose === "release" ? { ...other, success: undefined } : other,
  );
  const wiped = run.purpose === "release" ? (entry.inAdopt ?? record.wiped) : undefined;
  return withEntry({ ...taken, owners, wiped }, run.owner, {
    ...entry,
    goal: run.purpose === "install" ? remembering(run.goal, entry.goal) : entry.goal,
    success: installed ? { time: timestamp(), awaitingReady: run.awaitsReady } : undefined,
    served: installed || entry.served,
    last: outcome,
    workflow: workflowName(run),
    displacedBy: undefined,
  });
}
