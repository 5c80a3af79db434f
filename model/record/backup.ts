import { mapValues } from "../common/json";
import { Owner, sameStack } from "../common/owner";
import { withClaim } from "./claims";
import { descendsFrom, describeDisk, markedInstalled } from "./disk";
import { FORMAT_1 } from "./format-1";
import { holdersOf, holdsData, isMembership, layerBy, NO_RECORD } from "./record";
import { MachineRecord, Run } from "./schema";

/** A run that has nothing left to do but close netboot and remove its objects. */
export function onlyToClose(run: Run): Run {
  const { toggle, byController } = run.boot;
  const boot = { toggle, byController, fromDisk: false };
  return { ...run, step: "close", boot, power: undefined, result: { effect: "none" } };
}

const hasLease = ({ claims }: MachineRecord, lease: string): boolean =>
  Object.values(claims).some((claim) => claim.lease === lease);

const latestOf = ({ disk }: MachineRecord): string =>
  disk.layers.reduce((latest, { change }) => (change > latest && change !== FORMAT_1 ? change : latest), "");

/** The higher counter wins, unless the live record has gone its own way since the two were the same. */
function isNewer(copy: MachineRecord, live: MachineRecord, owner: Owner): boolean {
  if (!descendsFrom(copy.disk, live.disk) || (live.run && !sameStack(live.run.owner, owner))) return false;
  if (copy.disk.changes > live.disk.changes) return true;
  // Two records of a disk that nobody has written need not have a common past.
  if (live.disk.changes === 0 && holdersOf(live).some(([, { lease }]) => !hasLease(copy, lease))) return false;
  if (copy.serial > 0 || live.serial > 0) return copy.serial > live.serial;
  return live === NO_RECORD || (latestOf(live) !== "" && latestOf(copy) > latestOf(live));
}

/** Anything may have happened to a machine that nobody held while it had no record, so nobody returns to it. */
function withoutWayBack(record: MachineRecord, owner: Owner): MachineRecord {
  const { disk, claims } = record;
  const hasLeft = (name: Owner): boolean => claims[name]?.status === "released" || claims[name]?.status === "deleted";
  if (!Object.keys(claims).some(hasLeft)) return record;
  const layers = disk.layers.filter(({ by }) => !hasLeft(by));
  const reason = disk.reason ?? `it held ${describeDisk(disk, owner)} when its record was lost`;
  return {
    ...record,
    disk: { ...disk, layers, reason: layers.length === 0 && holdsData(disk) ? reason : undefined },
    claims: mapValues(claims, (claim, name) => (hasLeft(name) ? { ...claim, status: "none" } : claim)),
  };
}

/** What `owner` must not forget when the live record wins without knowing of it. */
function grafted(live: MachineRecord, copy: MachineRecord, owner: Owner): MachineRecord {
  const [claim, layer] = [copy.claims[owner], layerBy(copy, owner)];
  if (!claim || live.claims[owner]) return live;
  if (copy.serial === 0 && live.disk.trail.at(-1) === FORMAT_1 && layer && !hasLease(live, claim.lease)) {
    // 0.2.0 kept only a resource's own part in the state, so the parts of one machine are put together again.
    const isAlongside = live.disk.layers.length > 0 && live.disk.layers.every(({ by }) => sameStack(by, owner));
    const isRenamed = live.disk.layers.some(({ change }) => change === layer.change);
    const disk = { ...live.disk, layers: [...live.disk.layers, layer] };
    if (isAlongside && !isRenamed) return withClaim({ ...live, disk }, owner, claim);
  }
  if (descendsFrom(live.disk, copy.disk)) return live;
  const other = holdersOf(live).find(([holder]) => !sameStack(holder, owner))?.[0];
  if (layer && claim.status === "held" && !other && live.disk.layers.length > 0) {
    // A neighbour restored its older copy and has run since, so our work may be gone.
    const layers = [...live.disk.layers, { ...layer, state: "doubtful" as const }];
    return withClaim({ ...live, disk: { ...live.disk, layers } }, owner, claim);
  }
  return withClaim(live, owner, { ...claim, status: other && isMembership(claim) ? "displaced" : "none", other });
}

/** The record that counts, given the live one and a copy from the Pulumi state or from a Workflow. */
export function reconciled(live: MachineRecord, copy: MachineRecord, owner: Owner): MachineRecord {
  if (live.unreadable) return { ...copy, unreadable: true };
  if (!isNewer(copy, live, owner)) return grafted(live, copy, owner);
  const wasLost = live.disk.changes === 0 || (live.serial === 0 && Object.keys(live.claims).length === 0);
  const { macs, signs = [] } = copy.disk;
  const judged = copy.unanswered ? markedInstalled(copy, macs, copy.unanswered.join(", "), signs) : copy;
  const restored = wasLost ? withoutWayBack(judged, owner) : judged;
  // A disk that the copy knows as empty may have been marked since, with no change that we counted.
  const isMarked = copy.disk.changes === live.disk.changes && holdsData(live.disk) && !holdsData(copy.disk);
  return {
    ...restored,
    disk: copy.disk.changes === 0 || isMarked ? live.disk : restored.disk,
    // A restored cluster may bring back a run that has long ended, with netboot open and its Workflow waiting.
    run: copy.run ?? (live.run && onlyToClose(live.run)),
  };
}
