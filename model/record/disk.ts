import { digest, pick } from "../common/json";
import { describeOwner, Owner } from "../common/owner";
import { Install, REVISIONS } from "../settings/install";
import { WorkflowView } from "../tinkerbell/generations";
import { Outcome } from "../tinkerbell/outcome";
import { displacingOthers, editClaim, withoutIdleClaims } from "./claims";
import { holdsData, isAbout, layerBy, workflowName } from "./record";
import { Disk, Effect, Layer, MachineRecord, Run, SPENT } from "./schema";

const TRAIL_LENGTH = 8;
const idOf = (...parts: unknown[]): string => digest(parts).slice(0, 8);

/** The disk after one more change. Making the same change again does not count twice. */
function changed(disk: Disk, id: string, fields: Partial<Disk>): Disk {
  const counted = disk.trail.at(-1) !== id && {
    changes: disk.changes + 1,
    trail: [...disk.trail, id].slice(-TRAIL_LENGTH),
  };
  return { ...disk, ...counted, reason: undefined, wipedSinceAdopt: undefined, ...fields };
}

/** Whether `later` came from `earlier` by further changes. Beyond the trail, the counter alone decides. */
export function descendsFrom(later: Disk, earlier: Disk): boolean {
  const distance = later.changes - earlier.changes;
  return distance >= 0 && (distance >= later.trail.length || later.trail.at(-1 - distance) === earlier.trail.at(-1));
}

export function editLayer(record: MachineRecord, owner: Owner, change: Partial<Layer>): MachineRecord {
  const layers = record.disk.layers.map((layer) => (layer.by === owner ? { ...layer, ...change } : layer));
  return { ...record, disk: { ...record.disk, layers } };
}

/** Notes that somebody whom we know nothing more of has installed the machine. */
export function markedInstalled(record: MachineRecord, macs: string[], reason: string, signs: string[]): MachineRecord {
  const id = idOf(record.disk.trail, reason);
  const disk = changed(record.disk, id, { state: "installed", macs, layers: [], reason, signs });
  return { ...record, disk, unanswered: undefined };
}

/** What a run has done to the disk so far. `workflow` is absent if the Workflow is, and nobody saw it go. */
export function effectOf(run: Run, workflow: WorkflowView | undefined): Effect {
  if (run.result) return run.result.effect;
  if (!workflow) return run.step === "install" ? "unseen" : run.step === "wait" ? "maybe" : "none";
  if (workflow.state === "STATE_SUCCESS") return "done";
  if (!workflow.started) return "none";
  const states = workflow.actions.map(({ state }) => state);
  const stoppedEarly = workflow.stage === "ended" && states.at(-1) === "STATE_PENDING";
  return stoppedEarly || states.includes("STATE_FAILED") ? "broken" : "unseen";
}

/** The other layers that a run puts in doubt, each with whether it is sure to erase it. */
export function layersAtRisk(
  { layers }: Disk,
  { owner, install, after }: Pick<Run, "owner" | "install" | "after">,
): Map<Layer, boolean> {
  const { replaces = [] } = install;
  const others = layers.filter(({ by }) => by !== owner);
  if (Object.keys(after).length === 0) return new Map(others.map((layer) => [layer, replaces.length > 0]));
  const isOverwritten = (layer: Layer): boolean =>
    !layer.install.wipes && (layer.install.replaces ?? []).some((disk) => replaces.includes(disk));
  const reached = new Set([...layers.filter(({ by }) => by === owner), ...others.filter(isOverwritten)]);
  for (const { id } of reached) for (const layer of others) if (id in layer.after) reached.add(layer);
  return new Map(others.filter((layer) => reached.has(layer)).map((layer) => [layer, replaces.length > 0]));
}

/** A revision that is removed stays recorded, so that putting it back runs nothing. */
function remembering(install: Install, earlier: Install | undefined): Install {
  return { ...install, ...Object.fromEntries(REVISIONS.map((key) => [key, install[key] ?? earlier?.[key]])) };
}

/** The record without the layers of a machine that the Hardware no longer describes. */
function forMachine(record: MachineRecord, macs: string[]): MachineRecord {
  const { disk } = record;
  return { ...record, disk: { ...disk, macs, layers: isAbout(disk, macs) ? disk.layers : [] } };
}

/** `owner` holds the machine from here on, and its lists have had their effect. */
function takenBy(record: MachineRecord, owner: Owner): MachineRecord {
  const { adopt, overwrite } = record.claims[owner] ?? {};
  return editClaim({ ...record, unanswered: undefined }, owner, {
    status: "held",
    other: undefined,
    leftCluster: undefined,
    adopt: adopt && SPENT,
    overwrite: overwrite && SPENT,
  });
}

const inDoubt = (layer: Layer): Layer => (layer.state === "done" ? { ...layer, state: "doubtful" } : layer);

export type Adoption = Pick<Run, "owner" | "install" | "macs" | "after" | "signs"> & { external?: true };

/** Takes the user's word that the disk holds what `owner` would install. */
export function adopted(
  record: MachineRecord,
  { owner, install, macs, after, signs, external }: Adoption,
): MachineRecord {
  const old = layerBy(record, owner);
  const alongside = external ?? record.claims[owner]?.external;
  const next = forMachine(alongside ? record : displacingOthers(record, owner), macs);
  const change = idOf(record.disk.trail, owner);
  const layer: Layer = {
    id: old?.id ?? change,
    change,
    by: owner,
    state: "done",
    install: remembering(install, old?.install),
    after,
    adopted: true,
    served: true,
  };
  // A resource that has let the machine go cannot come back to a disk that is now said to hold something else.
  const held = next.disk.layers.filter(({ by }) => by !== owner && next.claims[by]?.status === "held");
  // If somebody else has had the machine, the user's word is for this resource alone.
  const kept = signs?.some((sign) => !record.disk.signs?.includes(sign)) ? held.map(inDoubt) : held;
  const disk = changed(next.disk, change, { state: "installed", layers: [...kept, layer], signs });
  return withoutIdleClaims(editClaim(takenBy({ ...next, disk }, owner), owner, { external, last: undefined }));
}

function afterInstall(record: MachineRecord, run: Run, effect: Exclude<Effect, "none">): Disk {
  const old = layerBy(record, run.owner);
  const { disk } = forMachine(record, run.macs);
  const change = idOf(run.name);
  const isDone = effect === "done";
  const atRisk = layersAtRisk(disk, run);
  const others = disk.layers
    .filter(({ by }) => by !== run.owner)
    .map((layer): Layer => {
      if (!atRisk.has(layer)) return layer;
      return isDone && atRisk.get(layer) ? { ...layer, state: "erased" } : inDoubt(layer);
    })
    .filter(({ by, state }) => state === "done" || record.claims[by]?.status === "held");
  const layer: Layer = {
    id: old?.id ?? change,
    change,
    by: run.owner,
    state: effect === "maybe" ? "unseen" : effect,
    install: remembering(run.install, old?.install),
    after: run.after,
    earlier: effect === "maybe" ? old && pick(old.install, REVISIONS) : undefined,
    served: isDone || old?.served,
    awaitingReady: isDone ? run.awaitsReady : undefined,
    answered: run.awaitsAnswer && false,
  };
  const state = !isDone ? "partial" : run.install.wipes ? "wiped" : "installed";
  return changed(disk, change, { state, layers: [...others, layer], signs: run.signs });
}

/** `onRelease.template` is the user's way to erase a machine, so its success counts as a wipe. */
function afterRelease({ disk, claims }: MachineRecord, run: Run, effect: Effect): Disk {
  if (effect !== "done") return changed(disk, idOf(run.name), { state: "partial", layers: disk.layers.map(inDoubt) });
  const wipedSinceAdopt = claims[run.owner]?.adopt !== undefined || undefined;
  return changed(disk, idOf(run.name), { state: "wiped", layers: [], wipedSinceAdopt });
}

/** Writes what a run came to. One that began no action has changed nothing. */
export function withOutcome(record: MachineRecord, run: Run, outcome: Outcome, effect: Effect): MachineRecord {
  const noted = editClaim(record, run.owner, { last: outcome });
  if (effect === "none") return noted;
  // A run that comes `after` another finds the machine taken already, or taken back from a lost state piece by piece.
  const taken = Object.keys(run.after).length > 0 ? noted : displacingOthers(noted, run.owner);
  const disk = run.purpose === "install" ? afterInstall(taken, run, effect) : afterRelease(taken, run, effect);
  const next = takenBy({ ...taken, disk, switchedOff: undefined }, run.owner);
  return withoutIdleClaims(editClaim(next, run.owner, { workflow: workflowName(run) }));
}

function describeLayer({ by, state, install, adopted: isAdopted }: Layer, reader: Owner): string {
  const what = install.image?.url ?? install.template ?? "an install";
  const revision = install.revision === undefined ? "" : ` at revision ${install.revision}`;
  const whose = by === reader ? "" : ` of ${describeOwner(by, reader)}`;
  if (isAdopted) return `the adopted system${whose}`;
  return `${state === "done" ? "" : state === "broken" ? "part of " : "perhaps "}${what}${revision}${whose}`;
}

/** What the disk is known to hold, to follow "holds". */
export function describeDisk(disk: Disk, reader: Owner): string {
  const layers = disk.layers.filter(({ state }) => state !== "erased");
  if (!holdsData(disk)) return disk.state === "wiped" ? "nothing since it was wiped" : "nothing that we know of";
  if (layers.length === 0) return `an unknown system (${disk.reason ?? "a run on it did not finish"})`;
  return layers.map((layer) => describeLayer(layer, reader)).join(" and ");
}
