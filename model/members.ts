import { addressesOf, bootInterfaceOf, clusterApiOwnerOf } from "./hardware";
import { sortedByName } from "./json";
import { annotationOf, HardwareObject } from "./kubernetes";
import { describeOwner, nameOf, Owner, sameStack } from "./owner";
import { ownershipOf } from "./ownership";
import { Problem, someNames } from "./problems";
import { entryOf, MachineRecord, othersOf, recordOf } from "./record";
import { isListed, Selection } from "./rollout-spec";
import { REHEARSAL_SUFFIX, workflowsFor, World } from "./world";

export interface Chooser {
  owner: Owner;
  selection: Selection;
}

export interface Field {
  world: World;
  recordOf: (hardware: HardwareObject) => MachineRecord;
  isDeclared: (owner: Owner) => boolean;
  leftBy: (name: string) => Owner | undefined;
  namedInAdopt: Set<string>;
}

export interface Choice {
  members: HardwareObject[];
  problems: Problem[];
  warnings: Problem[];
}

/** Whether the stack of `owner` created the Hardware. */
export function isMadeBy(owner: Owner, hardware: HardwareObject): boolean {
  const ownership = ownershipOf(hardware);
  return ownership !== undefined && !ownership.adopted && sameStack(ownership.owner, owner);
}

/** Signs, besides the record's entries, that somebody has used a machine. */
export function foreignUseOf(
  world: World,
  hardware: HardwareObject,
  { owner, selection }: Chooser,
  namedInAdopt: Set<string>,
): string[] {
  const clusterApi = clusterApiOwnerOf(hardware);
  const { saidInstalled, wiped } = recordOf(hardware);
  const isNamedInAdopt = saidInstalled ?? (!wiped && namedInAdopt.has(hardware.metadata.name));
  const workflows = workflowsFor(world, hardware).filter((workflow) => {
    const runBy = annotationOf(workflow, "runBy");
    // One of this stack's that has started nothing is a leftover, and no sign of use.
    return (
      !runBy ||
      !(
        workflow.metadata.name.endsWith(REHEARSAL_SUFFIX) ||
        (sameStack(runBy, owner) && annotationOf(hardware, "record"))
      )
    );
  });
  return [
    ...(clusterApi ? [`Cluster API has claimed it for ${clusterApi}`] : []),
    ...workflows.map((workflow) => `Workflow ${workflow.metadata.name} is for it`),
    ...(annotationOf(hardware, "installed") ? ["its inventory file shows it as installed"] : []),
    ...(selection.claims && isNamedInAdopt ? ["an `adopt` list has called it installed"] : []),
    ...(selection.claims && !isMadeBy(owner, hardware) ? ["this stack did not create its Hardware"] : []),
  ];
}

/** Why a machine is outside a selection altogether. A member stays when only its classification changes. */
function mismatchOf(hardware: HardwareObject, selection: Selection, isMember: boolean): string | undefined {
  const { labels = {}, name } = hardware.metadata;
  const ownership = ownershipOf(hardware);
  if (selection.inventory && (ownership?.owner !== selection.inventory || ownership.retired))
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

interface Standing {
  hardware: HardwareObject;
  /** Lower is taken first. */
  rank: number;
  /** Why it belongs to someone else. */
  taken?: string;
  /** Why it may hold someone's data. */
  used?: string;
}

const RANK = { serving: 0, member: 1, adopt: 2, heir: 3, free: 4 };

function standingOf(
  hardware: HardwareObject,
  chooser: Chooser,
  field: Field,
  reserved: Map<string, Owner>,
  inherits: (from: Owner) => boolean,
): Standing {
  const { owner, selection } = chooser;
  const { name } = hardware.metadata;
  const record = field.recordOf(hardware);
  const entry = entryOf(record, owner);
  if (entry) return { hardware, rank: entry.success ? RANK.serving : RANK.member };
  const insists = isListed(selection.adopt, name) || isListed(selection.overwrite, name);
  const rank = isListed(selection.adopt, name) ? RANK.adopt : RANK.free;
  const others = othersOf(record, owner);
  const [former] = others.find(([other]) => sameStack(owner, other) && !field.isDeclared(other)) ?? [];
  // Another stack's claim yields only to a machine that is named twice over.
  const [claimant] =
    others.find(
      ([other, { claim }]) => claim && other !== former && (sameStack(owner, other) || !(insists && selection.members)),
    ) ?? [];
  const left = field.leftBy(name);
  if (left && left !== owner) return { hardware, rank, taken: `leaving ${describeOwner(left)} in this \`up\`` };
  const holder = claimant ?? reserved.get(name);
  if (holder) return { hardware, rank, taken: `taken by ${describeOwner(holder)}` };
  if (former) {
    const heir = inherits(former) || insists || selection.after.includes(nameOf(former));
    return heir
      ? { hardware, rank: RANK.heir }
      : { hardware, rank, taken: `leaving ${describeOwner(former)} in this \`up\`` };
  }
  if (annotationOf(hardware, "consumer")) return { hardware, rank, taken: "with a consumerRef" };
  if (insists) return { hardware, rank };
  if (clusterApiOwnerOf(hardware)) return { hardware, rank, taken: "claimed by Cluster API" };
  const [user] = others.find(([other]) => !(sameStack(owner, other) && selection.after.includes(nameOf(other)))) ?? [];
  if (user) return { hardware, rank, taken: `taken by ${describeOwner(user)}` };
  const used = others.length === 0 && foreignUseOf(field.world, hardware, chooser, field.namedInAdopt).length > 0;
  return { hardware, rank, used: used ? "perhaps in use, and named in neither `adopt` nor `overwrite`" : undefined };
}

function explain(reasons: Map<string, string[]>): string {
  const parts = [...reasons].map(([reason, names]) => `${names.length} ${reason} (${someNames(names, 3)})`);
  return parts.length > 0 ? `Of the others: ${parts.join("; ")}` : "There are no other machines in its namespace";
}

function namedMembers({ owner, selection }: Chooser, field: Field, reserved: Map<string, Owner>): Choice {
  const { namespace } = selection;
  const choice: Choice = { members: [], problems: [], warnings: [] };
  const byAddress = (address: string): HardwareObject | undefined =>
    field.world
      .find("Hardware", address)
      .find(
        (item) =>
          item.metadata.namespace === namespace && addressesOf(item).includes(address) && !ownershipOf(item)?.retired,
      );
  const named = [
    ...[...new Set(selection.members)].map((name) => [name, field.world.get("Hardware", namespace, name)] as const),
    ...(selection.addresses ?? []).map((address) => [address, byAddress(address)] as const),
  ];
  for (const [subject, hardware] of named) {
    if (isListed(selection.exclude, hardware?.metadata.name ?? subject)) continue;
    if (!hardware) {
      if (field.world.dialect)
        choice.problems.push({ subject, message: `there is no such Hardware in namespace ${namespace}` });
      continue;
    }
    const isMember = entryOf(field.recordOf(hardware), owner) !== undefined;
    const { taken } = selection.claims ? standingOf(hardware, { owner, selection }, field, reserved, () => true) : {};
    const obstacle = mismatchOf(hardware, selection, isMember) ?? taken;
    if (obstacle) choice.problems.push({ subject, message: `cannot be a member: ${obstacle}` });
    else choice.members.push(hardware);
  }
  return choice;
}

function selectedMembers(chooser: Chooser, field: Field, reserved: Map<string, Owner>): Choice {
  const { owner, selection } = chooser;
  const { replicas, classification } = selection;
  const all = sortedByName(field.world.list("Hardware", selection.namespace), (item) => item.metadata.name);
  const entries = all.flatMap((hardware) => entryOf(field.recordOf(hardware), owner) ?? []);
  // A pool that merely grows is not the new name of one that goes away.
  const forebears = new Set(entries.map((entry) => entry.inheritedFrom));
  const inherits = (from: Owner): boolean => entries.length === 0 || forebears.has(from);
  const choice: Choice = { members: [], problems: [], warnings: [] };
  const reasons = new Map<string, string[]>();
  const candidates: Standing[] = [];
  for (const hardware of all) {
    const { name, labels } = hardware.metadata;
    const isMember = entryOf(field.recordOf(hardware), owner) !== undefined;
    const mismatch = mismatchOf(hardware, selection, isMember);
    const standing = mismatch ? undefined : standingOf(hardware, chooser, field, reserved, inherits);
    // A pool of all that match must not pass over a used machine in silence: deciding on it refuses it.
    const reason = mismatch ?? standing?.taken ?? (replicas === undefined ? undefined : standing?.used);
    if (reason)
      reasons
        .set(reason, reasons.get(reason) ?? [])
        .get(reason)
        ?.push(name);
    else if (standing) candidates.push(standing);
    if (!reason && isMember && classification && labels?.[classification] === undefined) {
      choice.warnings.push({
        subject: name,
        message: "no longer matches the classification, and stays a member until it is excluded",
      });
    }
  }
  const chosen = candidates.sort((a, b) => a.rank - b.rank).slice(0, replicas);
  choice.members = sortedByName(
    chosen.map(({ hardware }) => hardware),
    (item) => item.metadata.name,
  );
  // Matching nothing is far likelier a typing mistake than a wish to release every member.
  if (chosen.length < (replicas ?? 1) && field.world.dialect) {
    const need =
      replicas === undefined
        ? "no machine is available (to empty a pool, set `replicas: 0`)"
        : `needs ${replicas} machines, and ${chosen.length} matched and are available`;
    choice.problems.push({ message: `${need}. ${explain(reasons)}` });
  }
  return choice;
}

const isNamed = ({ members, addresses }: Selection): boolean => (members ?? addresses) !== undefined;

/** Those that name their machines choose first, then those that count them, then those that take all. */
function turnOf({ owner, selection }: Chooser): string {
  return `${isNamed(selection) ? 0 : selection.replicas === undefined ? 2 : 1}${selection.picksFirst ? 0 : 1}${owner}`;
}

/**
 * The machines of one rollout. Its siblings' choices are worked out first, in a fixed order, so that the result is
 * the same in the preview and in the `up`, whichever resource the engine reaches first.
 */
export function chooseMembers(chooser: Chooser, siblings: Chooser[], field: Field): Choice {
  const reserved = new Map<string, Owner>();
  const choose = (one: Chooser): Choice =>
    (isNamed(one.selection) ? namedMembers : selectedMembers)(one, field, reserved);
  const { selection } = chooser;
  const rivals = siblings.filter(
    (other) =>
      other.selection.namespace === selection.namespace &&
      turnOf(other) < turnOf(chooser) &&
      (other.selection.claims ||
        (other.selection.after.length === 0 && !selection.after.includes(nameOf(other.owner)))),
  );
  for (const rival of rivals.sort((a, b) => (turnOf(a) < turnOf(b) ? -1 : 1))) {
    for (const hardware of choose(rival).members) reserved.set(hardware.metadata.name, rival.owner);
  }
  return choose(chooser);
}
