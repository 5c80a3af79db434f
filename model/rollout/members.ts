import { sortedByName } from "../common/json";
import { describeOwner, nameOf, Owner, sameResource, sameStack, sameStackName } from "../common/owner";
import { Problem, someNames } from "../common/problems";
import { ownershipOf } from "../objects/ownership";
import { heirOf } from "../record/claims";
import { consentOf, List } from "../record/consent";
import { heldLayerOf, holdersOf, isMembership, layerBy } from "../record/record";
import { Layer, MachineRecord } from "../record/schema";
import { Signs } from "../record/signs";
import { reasonsToKeepOff } from "../run/decide";
import { formersOf, namesakeOf, predecessorsOf } from "../run/hand-over";
import { Neighbours } from "../run/situation";
import { isListed, Selection } from "../settings/rollout-spec";
import { addressesOf, bootInterfaceOf, clusterApiOwnerOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { annotationOf, HardwareObject } from "../tinkerbell/kubernetes";

export interface Chooser {
  owner: Owner;
  selection: Selection;
}

/** What a choice is made from. */
export interface Facts extends Neighbours {
  kube: KubeView;
  factsOf: (hardware: HardwareObject) => { record: MachineRecord; signs: Signs };
  doubtsOf: (hardware: HardwareObject, chooser: Chooser) => string[];
  isServing: (name: string) => boolean;
  /** The rollout that a machine leaves in this `up`. */
  leftBy: (name: string) => Owner | undefined;
  /** Whether the chooser would run the same actions as made this layer. */
  repeats: (layer: Layer, hardware: HardwareObject, chooser: Chooser) => boolean;
}

export interface Choice {
  members: HardwareObject[];
  /** The machines that it would take, or take next, as free. */
  free: HardwareObject[];
  problems: Problem[];
  warnings: Problem[];
}

/** Why a machine is outside a selection altogether. A member stays when only its classification changes. */
function mismatchOf(hardware: HardwareObject, selection: Selection, isMember: boolean): string | undefined {
  const { labels = {}, name } = hardware.metadata;
  const ownership = ownershipOf(hardware);
  if (selection.inventory && (!ownership || ownership.retired || !sameResource(ownership.owner, selection.inventory)))
    return "not in the inventory";
  if (selection.claims && ownership?.retired) return "no longer declared";
  if (isListed(selection.exclude, name)) return "excluded";
  for (const [key, value] of Object.entries(selection.selector ?? {})) {
    if (labels[key] !== value) return `without the label ${key}=${value}`;
  }
  if (isMember) return undefined;
  if (selection.classification && labels[selection.classification] === undefined) return "not in the classification";
  const arch = bootInterfaceOf(hardware)?.dhcp?.arch || "x86_64";
  return selection.arch && arch !== selection.arch ? `not ${selection.arch}` : undefined;
}

/** Lower is taken first. */
const RANK = { serving: 0, member: 1, returning: 2, adopt: 3, heir: 4, named: 5, free: 5, leftCluster: 6 };

type Standing =
  | { rank: keyof typeof RANK }
  /** Why it belongs to someone else. */
  | { taken: string }
  /** Why it may hold someone's data. */
  | { used: string };

const USED = "perhaps in use, and named in neither `adopt` nor `overwrite`";
const USED_AND_NAMED =
  "perhaps in use, and named in `adopt` or `overwrite` for too long (take the name out for one `up --skip-preview`, as a name acts once)";

/** Of a machine that is, or was, the chooser's own. */
function ownStanding(record: MachineRecord, owner: Owner, signs: Signs): Standing | undefined {
  const claim = record.claims[owner];
  if (isMembership(claim)) return { rank: heldLayerOf(record, owner)?.state === "done" ? "serving" : "member" };
  const [namesake, its] = namesakeOf(record, owner) ?? [];
  if (its?.status === "held")
    return { rank: heldLayerOf(record, namesake ?? "")?.state === "done" ? "serving" : "member" };
  const mayReturn = layerBy(record, namesake ?? owner) && holdersOf(record).every(([, other]) => !other.pool);
  if (!mayReturn || signs.unanswered.length > 0) return undefined;
  return { rank: (its ?? record.claims[owner])?.leftCluster ? "leftCluster" : "returning" };
}

function standingOf(
  hardware: HardwareObject,
  chooser: Chooser,
  facts: Facts,
  reserved: Map<string, Owner>,
  mayInherit: (from: Owner) => boolean,
): Standing {
  const { owner, selection } = chooser;
  const { name } = hardware.metadata;
  const { record, signs } = facts.factsOf(hardware);
  const own = ownStanding(record, owner, signs);
  if (own) return own;
  if (record.unreadable) return { taken: "with a record that cannot be read" };
  const names = (list: List): boolean => isListed(selection[list], name);
  const isGiven = (list: List): boolean => names(list) && consentOf(record, owner, list, signs) !== "spent";
  const insists = isGiven("adopt") || isGiven("overwrite");
  const takenBy = (holder: Owner): Standing => ({ taken: `taken by ${describeOwner(holder, owner)}` });
  const leaving = (holder: Owner): Standing => ({ taken: `leaving ${describeOwner(holder)} in this \`up\`` });
  const formers = formersOf(record, owner, facts).filter(([other, claim]) => !facts.isProtected(other, claim));
  const others = holdersOf(record, owner).filter(([other]) => !formers.some(([former]) => former === other));
  // Another stack's pool yields only to a machine that is named twice over.
  const yields = (other: Owner): boolean =>
    !sameStack(owner, other) && insists && (selection.members !== undefined || sameStackName(owner, other));
  const left = facts.leftBy(name);
  if (left && left !== owner) return leaving(left);
  const holder =
    others.find(([other, { pool }]) => pool && !yields(other))?.[0] ??
    formers.map(([former]) => heirOf(record, former)).find((heir) => heir && facts.isDeclared(heir)) ??
    reserved.get(name);
  if (holder) return takenBy(holder);
  const isAfter = (other: Owner): boolean => sameStack(owner, other) && selection.after.includes(nameOf(other));
  const isRenamed = ([former]: (typeof formers)[number]): boolean => {
    const layer = layerBy(record, former);
    // A pool that counts its machines can do without this one. Any other takes it, and is told what to do.
    const isSameJob = !layer || selection.replicas === undefined || facts.repeats(layer, hardware, chooser);
    return isAfter(former) || (mayInherit(former) && isSameJob);
  };
  if (formers[0]) return insists || formers.some(isRenamed) ? { rank: "heir" } : leaving(formers[0][0]);
  if (annotationOf(hardware, "consumer")) return { taken: "with a consumerRef" };
  if (insists) return { rank: isGiven("adopt") ? "adopt" : "named" };
  if (clusterApiOwnerOf(hardware) && signs.unanswered.length > 0) return { taken: "claimed by Cluster API" };
  const [user] = others.find(([other]) => !isAfter(other)) ?? [];
  if (user) return takenBy(user);
  if (predecessorsOf({ record, owner, after: selection.after }).length > 0 || others.length > 0)
    return { rank: "named" };
  const doubts = facts.doubtsOf(hardware, chooser);
  const isUsed =
    names("adopt") || facts.isServing(name) || reasonsToKeepOff({ record, owner, signs, doubts }).length > 0;
  return isUsed ? { used: names("adopt") || names("overwrite") ? USED_AND_NAMED : USED } : { rank: "free" };
}

function explain(reasons: Map<string, string[]>): string {
  const parts = [...reasons].map(([reason, names]) => `${names.length} ${reason} (${someNames(names, 3)})`);
  return parts.length > 0 ? `Of the others: ${parts.join("; ")}` : "There are no other machines in its namespace";
}

function namedMembers(chooser: Chooser, facts: Facts, reserved: Map<string, Owner>): Choice {
  const { owner, selection } = chooser;
  const { namespace } = selection;
  const choice: Choice = { members: [], free: [], problems: [], warnings: [] };
  const byAddress = (address: string): HardwareObject | undefined =>
    facts.kube
      .find("Hardware", address)
      .find(
        (item) =>
          item.metadata.namespace === namespace && addressesOf(item).includes(address) && !ownershipOf(item)?.retired,
      );
  const named = [
    ...[...new Set(selection.members)].map((name) => [name, facts.kube.get("Hardware", namespace, name)] as const),
    ...(selection.addresses ?? []).map((address) => [address, byAddress(address)] as const),
  ];
  for (const [subject, hardware] of named) {
    if (isListed(selection.exclude, hardware?.metadata.name ?? subject)) continue;
    if (!hardware) {
      if (facts.kube.dialect)
        choice.problems.push({ subject, message: `there is no such Hardware in namespace ${namespace}` });
      continue;
    }
    const isMember = isMembership(facts.factsOf(hardware).record.claims[owner]);
    const standing = selection.claims ? standingOf(hardware, chooser, facts, reserved, () => true) : undefined;
    const obstacle = mismatchOf(hardware, selection, isMember) ?? (standing && "taken" in standing && standing.taken);
    if (obstacle) choice.problems.push({ subject, message: `cannot be a member: ${obstacle}` });
    else choice.members.push(hardware);
  }
  return choice;
}

function selectedMembers(chooser: Chooser, facts: Facts, reserved: Map<string, Owner>): Choice {
  const { owner, selection } = chooser;
  const { replicas, classification } = selection;
  const all = sortedByName(facts.kube.list("Hardware", selection.namespace), (item) => item.metadata.name);
  const claimOn = (hardware: HardwareObject): MachineRecord["claims"][string] | undefined =>
    facts.factsOf(hardware).record.claims[owner];
  // Scaling up is not a rename.
  const grows = all.some((hardware) => claimOn(hardware)?.status === "held");
  const choice: Choice = { members: [], free: [], problems: [], warnings: [] };
  const reasons = new Map<string, string[]>();
  const candidates: { hardware: HardwareObject; rank: number }[] = [];
  for (const hardware of all) {
    const { name, labels } = hardware.metadata;
    const isMember = isMembership(claimOn(hardware));
    const mismatch = mismatchOf(hardware, selection, isMember);
    const standing = mismatch ? { taken: mismatch } : standingOf(hardware, chooser, facts, reserved, () => !grows);
    // A pool of all that match must not pass over a used machine in silence: deciding on it refuses it.
    const reason = "taken" in standing ? standing.taken : "used" in standing && replicas !== undefined && standing.used;
    if (reason)
      reasons
        .set(reason, reasons.get(reason) ?? [])
        .get(reason)
        ?.push(name);
    else candidates.push({ hardware, rank: "rank" in standing ? RANK[standing.rank] : RANK.free });
    if ("rank" in standing && standing.rank === "free") choice.free.push(hardware);
    if (!mismatch && reason && facts.factsOf(hardware).record.unreadable)
      choice.warnings.push({ subject: name, message: "is passed over, as the record on its Hardware cannot be read" });
    if (!reason && isMember && classification && labels?.[classification] === undefined) {
      const message = "no longer matches the classification, and stays a member until it is excluded";
      choice.warnings.push({ subject: name, message });
    }
  }
  const chosen = candidates.sort((a, b) => a.rank - b.rank).slice(0, replicas);
  choice.members = sortedByName(
    chosen.map(({ hardware }) => hardware),
    (item) => item.metadata.name,
  );
  // Matching nothing is far likelier a typing mistake than a wish to release every member.
  if (chosen.length < (replicas ?? 1) && facts.kube.dialect) {
    const need =
      replicas === undefined
        ? "no machine is available (to empty a pool, set `replicas: 0`)"
        : `needs ${replicas} machines, and ${chosen.length} matched and are available`;
    choice.problems.push({ message: `${need}. ${explain(reasons)}` });
  }
  return choice;
}

export const namesItsMembers = ({ members, addresses }: Selection): boolean => (members ?? addresses) !== undefined;

/** Those that name their machines choose first, then those that count them, then those that take all. */
function turnOf({ owner, selection }: Chooser): string {
  const kind = namesItsMembers(selection) ? 0 : selection.replicas === undefined ? 2 : 1;
  return `${kind}${selection.picksFirst ? 0 : 1}${owner}`;
}

/**
 * The machines of one rollout, and those that its siblings take. All choose in a fixed order, so that the result is
 * the same in the preview and in the `up`, whichever resource the engine reaches first.
 */
export function chooseMembers(
  chooser: Chooser,
  siblings: Chooser[],
  facts: Facts,
): Choice & { bySiblings: HardwareObject[] } {
  const reserved = new Map<string, Owner>();
  const { selection } = chooser;
  const all = [chooser, ...siblings.filter((other) => other.selection.namespace === selection.namespace)];
  const [bySiblings, free]: [HardwareObject[], Set<HardwareObject>] = [[], new Set()];
  let own!: Choice;
  for (const one of all.sort((a, b) => (turnOf(a) < turnOf(b) ? -1 : 1))) {
    const choice = (namesItsMembers(one.selection) ? namedMembers : selectedMembers)(one, facts, reserved);
    if (one === chooser) own = choice;
    else if (choice.problems.length === 0) bySiblings.push(...choice.members);
    for (const hardware of own && one !== chooser ? [] : choice.free) free.add(hardware);
    const shares =
      !one.selection.claims && (one.selection.after.length > 0 || selection.after.includes(nameOf(one.owner)));
    for (const hardware of shares ? [] : choice.members) reserved.set(hardware.metadata.name, one.owner);
  }
  return { ...own, free: [...free], bySiblings };
}
