import { canonical, parseJson } from "../common/json";
import { Owner, stackIdOf } from "../common/owner";
import { annotated, annotationOf, HardwareObject, KubeObject } from "../tinkerbell/kubernetes";
import { format1Schema, fromFormat1 } from "./format-1";
import { Claim, Disk, Layer, MachineRecord, recordSchema, Run } from "./schema";

export const UNKNOWN_DISK: Disk = { state: "unknown", macs: [], changes: 0, trail: [], layers: [], signs: [] };
export const NO_RECORD: MachineRecord = { version: 2, serial: 0, disk: UNKNOWN_DISK, claims: {} };
export const UNREADABLE =
  "the record on its Hardware is damaged, or from a newer pulumi-tinkerbell. Upgrade; or remove the annotation pulumi-tinkerbell/record, and name it in `adopt` if it is installed";

const storedSchema = recordSchema.or(format1Schema.transform(fromFormat1));
const parsed = new WeakMap<KubeObject, MachineRecord>();

/** Of a Hardware, or the copy on one of our Workflows. One that cannot be read puts only that machine out of reach. */
export function recordOf(object: KubeObject): MachineRecord {
  const text = annotationOf(object, "record");
  if (text === undefined) return NO_RECORD;
  const record: MachineRecord = parsed.get(object) ??
    parseJson(text, storedSchema) ?? { ...NO_RECORD, unreadable: true };
  parsed.set(object, record);
  return record;
}

/** Stores `record` as the successor of the one that the Hardware has. */
export function withRecord(hardware: HardwareObject, record: MachineRecord): HardwareObject {
  if (record.unreadable) throw new Error(UNREADABLE);
  if (record === NO_RECORD) return annotated(hardware, "record");
  const next = { ...record, serial: Math.max(record.serial, recordOf(hardware).serial) + 1 };
  const stored = annotated(hardware, "record", JSON.stringify(next));
  parsed.set(stored, next);
  return stored;
}

/** Whether two records say the same, however often each was written. */
export function sameRecord(a: MachineRecord, b: MachineRecord): boolean {
  return a === b || canonical({ ...a, serial: 0 }) === canonical({ ...b, serial: 0 });
}

/** Whether it takes a write to give the Hardware this record. */
export function differsFrom(hardware: HardwareObject, record: MachineRecord): boolean {
  const live = recordOf(hardware);
  return !record.unreadable && (record.serial > live.serial || !sameRecord(record, live));
}

/** A resource, with the Lease by which it knows its claims when its name has changed. */
export interface Claimant {
  owner: Owner;
  lease: string;
}

/** The name that a resource's claim is stored under. A name without a stack id could be another state's. */
export function claimNameOf({ claims }: MachineRecord, { owner, lease }: Claimant): Owner | undefined {
  if (claims[owner] && stackIdOf(owner)) return owner;
  return Object.keys(claims).find((name) => claims[name]?.lease === lease);
}

/** Whether the claim makes the machine a member of its resource. */
export function isMembership(claim: Claim | undefined): claim is Claim {
  return claim?.status === "held" || claim?.status === "heir" || claim?.status === "displaced";
}

/** The resources that hold the machine, but for `except`. */
export function holdersOf({ claims }: MachineRecord, except?: Owner): [Owner, Claim][] {
  return Object.entries(claims).filter(([owner, { status }]) => owner !== except && status === "held");
}

export function isHeld(record: MachineRecord): boolean {
  return Boolean(record.unreadable ?? record.run) || holdersOf(record).length > 0;
}

export function layerBy({ disk }: MachineRecord, owner: Owner): Layer | undefined {
  return disk.layers.find((layer) => layer.by === owner);
}

/** What the resource has put on the disk, provided that it holds the machine. */
export function heldLayerOf(record: MachineRecord, owner: Owner): Layer | undefined {
  return record.claims[owner]?.status === "held" ? layerBy(record, owner) : undefined;
}

/** The layers of the resources that hold the machine, as far as anything may be left of them. */
export function layersInUse(record: MachineRecord, except?: Owner): Layer[] {
  return record.disk.layers.filter(
    ({ by, state }) => by !== except && state !== "erased" && record.claims[by]?.status === "held",
  );
}

/** Whether the record is about the machine with these MACs. */
export function isAbout({ macs: recorded }: Pick<Disk, "macs">, macs: string[]): boolean {
  return recorded.length === 0 || recorded.some((mac) => macs.includes(mac));
}

export function holdsData({ state }: Disk): boolean {
  return state === "installed" || state === "partial";
}

export function workflowName({ name, attempt }: Pick<Run, "name" | "attempt">): string {
  return attempt > 1 ? `${name}-${attempt}` : name;
}
