import { mapValues } from "../common/json";
import { Owner, sameStack } from "../common/owner";
import { Claimant, claimNameOf, layerBy, NO_RECORD, UNKNOWN_DISK } from "./record";
import { Claim, MachineRecord } from "./schema";

export function withClaim(record: MachineRecord, owner: Owner, claim: Claim | undefined): MachineRecord {
  const { [owner]: _old, ...others } = record.claims;
  return { ...record, claims: claim ? { ...record.claims, [owner]: claim } : others };
}

/** Changes a claim, if there is one. */
export function editClaim(record: MachineRecord, owner: Owner, change: Partial<Claim>): MachineRecord {
  const claim = record.claims[owner];
  return claim ? withClaim(record, owner, { ...claim, ...change }) : record;
}

/** Gives the layer and the run of `from` to `to`, and points at `to` wherever a claim pointed at `from`. */
function reassigned(record: MachineRecord, from: Owner, to: Owner): MachineRecord {
  const { disk, claims, run } = record;
  const layers = layerBy(record, from) ? disk.layers.filter(({ by }) => by !== to) : disk.layers;
  return {
    ...record,
    disk: { ...disk, layers: layers.map((layer) => (layer.by === from ? { ...layer, by: to } : layer)) },
    claims: mapValues(claims, (claim) => (claim.other === from ? { ...claim, other: to } : claim)),
    run: run?.owner === from ? { ...run, owner: to } : run,
  };
}

/** The record with a resource's claim under its present name, after an alias, a renamed stack or an upgrade. */
export function underPresentName(record: MachineRecord, claimant: Claimant): MachineRecord {
  const stored = claimNameOf(record, claimant);
  if (stored === undefined || stored === claimant.owner) return record;
  const moved = reassigned(withClaim(record, stored, undefined), stored, claimant.owner);
  return withClaim(moved, claimant.owner, record.claims[stored]);
}

/** Makes `to`, which has a claim, the holder in place of `from`. Another state is told that it has lost the machine. */
export function handedOver(record: MachineRecord, from: Owner, to: Owner): MachineRecord {
  const { last, workflow, leftCluster, external } = record.claims[from] ?? {};
  const moved = reassigned(record, from, to);
  const left = sameStack(from, to) ? withClaim(moved, from, undefined) : displaced(moved, from, to);
  return editClaim(left, to, { status: "held", other: undefined, last, workflow, leftCluster, external });
}

/** The record as it will stand once a rename that `owner` is the heir of has become final. */
export function asIfFinal(record: MachineRecord, owner: Owner): MachineRecord {
  const { status, other } = record.claims[owner] ?? {};
  return status === "heir" && other ? handedOver(record, other, owner) : record;
}

export function heirOf({ claims }: MachineRecord, owner: Owner): Owner | undefined {
  return Object.keys(claims).find((name) => claims[name]?.status === "heir" && claims[name].other === owner);
}

function displaced(record: MachineRecord, owner: Owner, by: Owner): MachineRecord {
  const { status } = record.claims[owner] ?? {};
  const isMember = status === "held" || status === "heir";
  return editClaim(record, owner, isMember ? { status: "displaced", other: by, protect: undefined } : {});
}

/** Gives the machine to `owner`'s stack. Other stacks learn of it, and neither report success on it nor release it. */
export function displacingOthers(record: MachineRecord, owner: Owner): MachineRecord {
  const strangers = Object.keys(record.claims).filter(
    (other) => !sameStack(owner, other) && !record.claims[other]?.external,
  );
  const layers = record.disk.layers.filter(({ by }) => sameStack(owner, by) || record.claims[by]?.external);
  const taken = strangers.reduce((next, other) => displaced(next, other, owner), record);
  return withoutIdleClaims({ ...taken, disk: { ...record.disk, layers } });
}

/** Drops the claims that have nothing to come back to and nothing to remember. */
export function withoutIdleClaims(record: MachineRecord): MachineRecord {
  const isIdle = ([owner, { status, adopt, overwrite }]: [Owner, Claim]): boolean =>
    !layerBy(record, owner) && (status === "deleted" || (status === "released" && !(adopt ?? overwrite)));
  return { ...record, claims: Object.fromEntries(Object.entries(record.claims).filter((pair) => !isIdle(pair))) };
}

/** Ends a resource's hold on the machine. The disk stays as it is, and so may the resource's way back to it. */
export function released(record: MachineRecord, owner: Owner, how: "released" | "deleted"): MachineRecord {
  const heir = heirOf(record, owner);
  if (heir && how === "deleted") return handedOver(record, owner, heir);
  const alone = heir ? editClaim(record, heir, { status: "none", other: undefined }) : record;
  const change = { status: how, other: undefined, protect: undefined, workflow: undefined };
  return withoutIdleClaims(editClaim(alone, owner, change));
}

/**
 * The record of a machine that a stack no longer declares in any way. If all that is on the disk came from resources
 * of that stack which Pulumi has deleted, the machine is free.
 */
export function freed(record: MachineRecord, stack: Owner): MachineRecord {
  const { disk, claims, run, unreadable } = record;
  const isGone = (owner: Owner): boolean => sameStack(owner, stack) && claims[owner]?.status === "deleted";
  const isOursAlone = disk.layers.length > 0 ? disk.layers.every(({ by }) => isGone(by)) : !disk.reason;
  if (run ?? unreadable ?? disk.wipedSinceAdopt ?? !isOursAlone) return record;
  const others = Object.entries(claims).filter(([owner]) => !isGone(owner));
  if (others.length === 0) return NO_RECORD;
  // The counter stays, or another stack would bring its older copy back.
  const { changes, trail, macs } = disk;
  return { ...record, disk: { ...UNKNOWN_DISK, changes, trail, macs }, claims: Object.fromEntries(others) };
}
