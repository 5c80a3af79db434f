import { assign, Assignment } from "./assignment";
import { decide, Decision, sharesMac, Situation } from "./decide";
import { viewWorkflow } from "./generations";
import { macsOf } from "./hardware";
import { withImageRevision } from "./host";
import { canonical, sortedByName } from "./json";
import { HardwareObject } from "./kubernetes";
import { chooseMembers, Chooser, foreignUseOf, isMadeBy } from "./members";
import { Owner, sameStack } from "./owner";
import { preflight } from "./preflight";
import { Problem } from "./problems";
import {
  Entry,
  entryOf,
  holderOf,
  isBlank,
  MachineRecord,
  othersOf,
  recordOf,
  renamed,
  withEntry,
  withOutcome,
  workflowName,
} from "./record";
import { Report } from "./report";
import { isListed, Selection, Settings } from "./rollout-spec";
import { strayNames } from "./stray-names";
import { World } from "./world";

/** One rollout, as its program and its state describe it. */
export interface Rollout extends Chooser {
  lease: string;
  selection: Selection;
  settings: Settings;
  /** From the Pulumi state. */
  reports: Record<string, Report>;
  /** For the digests of secret inputs. */
  key?: string;
  protect: boolean;
  isDeclared: (owner: Owner) => boolean;
  /** The rollout that a machine leaves in this `up`. */
  leftBy: (name: string) => Owner | undefined;
  siblings: Chooser[];
  /** The machines that it or they name in `adopt`. */
  namedInAdopt: Set<string>;
  /** The names that `after` can wait for. */
  declaredNames: Set<string>;
  /** A preview of a program that also upgrades Tinkerbell. */
  upgradeIsDue: boolean;
}

export interface Member {
  name: string;
  hardware: HardwareObject;
  assignment: Assignment;
  decision: Exclude<Decision, { action: "inherit" }>;
  /** After an unfinished run: what is decided once that has succeeded. */
  next?: Decision;
  /** The record as it should stand before anything runs: restored, inherited and claimed. */
  record: MachineRecord;
}

export interface RolloutPlan {
  members: Member[];
  leaving: HardwareObject[];
  /** Named in `adopt`, but no member, and with no record yet. */
  passedOver: HardwareObject[];
  problems: Problem[];
  warnings: Problem[];
}

const reportsByMac = new WeakMap<Rollout["reports"], Map<string, Entry>>();

function rememberedEntry({ reports }: Rollout, hardware: HardwareObject): Entry | undefined {
  const pairs = (): [string, Entry][] =>
    Object.values(reports).flatMap(({ entry }) => entry?.goal?.macs.map((mac): [string, Entry] => [mac, entry]) ?? []);
  const byMac = reportsByMac.get(reports) ?? new Map(pairs());
  reportsByMac.set(reports, byMac);
  const { name } = hardware.metadata;
  const byName = Object.hasOwn(reports, name) ? reports[name]?.entry : undefined;
  return (
    macsOf(hardware)
      .map((mac) => byMac.get(mac))
      .find(Boolean) ??
    (byName?.goal && byName)
  );
}

/** The record, with our entry under our present name: the stack may have been renamed, or the resource by an alias. */
export function recordUnder({ owner, lease }: Rollout, hardware: HardwareObject): MachineRecord {
  const record = recordOf(hardware);
  const alias = record.owners[owner] ? undefined : holderOf(hardware, lease);
  return alias ? renamed(record, alias, owner) : record;
}

/** The same, with an entry that is missing restored from the state. */
function recordFor(rollout: Rollout, hardware: HardwareObject): MachineRecord {
  const { owner, lease } = rollout;
  const record = recordUnder(rollout, hardware);
  if (record.owners[owner]) return record;
  // The entry was not lost if an heir has it.
  if (Object.values(record.owners).some((entry) => entry.inheritedFrom === owner)) return record;
  const remembered = rememberedEntry(rollout, hardware);
  if (!remembered) return record;
  // Whoever has installed the machine since it lost its record has replaced what we remember.
  const [successor] = othersOf(record, owner).find(([other, entry]) => !sameStack(owner, other) && entry.goal) ?? [];
  return withEntry(record, owner, successor ? { lease, goal: remembered.goal, displacedBy: successor } : remembered);
}

export function workflowOfRun(world: World, hardware: HardwareObject): Situation["workflow"] {
  const { run } = recordOf(hardware);
  const workflow = run && world.get("Workflow", hardware.metadata.namespace, workflowName(run));
  return workflow && viewWorkflow(workflow);
}

/** Our entry as it should stand whether or not the machine runs. */
function tidied(
  rollout: Rollout,
  record: MachineRecord,
  { decision, assignment, name }: Omit<Member, "record">,
): MachineRecord {
  const { owner, lease, selection } = rollout;
  const old = entryOf(record, owner);
  if (!old && (!selection.claims || decision.action === "refuse")) return record;
  const entry: Entry = { ...old, lease, claim: selection.claims || undefined };
  if (!isListed(selection.adopt, name)) entry.inAdopt = undefined;
  else if (decision.action === "run") entry.inAdopt = true;
  if (decision.action === "keep" && entry.goal && sharesMac(entry.goal, assignment.goal.macs)) {
    const { macs, digest, secretDigest } = assignment.goal;
    // After a lost state, secret inputs are taken as they are now, so that a later change shows again.
    const rekeyed = !decision.outdated && digest !== undefined && secretDigest !== undefined;
    entry.goal = { ...entry.goal, macs, ...(rekeyed && { digest, secretDigest }) };
  }
  return withEntry(record, owner, entry);
}

export function planMember(rollout: Rollout, world: World, hardware: HardwareObject, now: number): Member {
  const { owner, selection, settings } = rollout;
  const { name } = hardware.metadata;
  const assignment = assign(world, settings, hardware, "install", rollout.key);
  let record = withImageRevision(recordFor(rollout, hardware), assignment.goal, rollout);
  const situation = {
    ...rollout,
    workflow: workflowOfRun(world, hardware),
    now,
    timeouts: settings.timeouts,
    goal: assignment.goal,
    adopt: isListed(selection.adopt, name),
    overwrite: isListed(selection.overwrite, name),
    external: settings.external,
    boot: { ...assignment.boot, byController: assignment.byController || undefined },
    after: selection.after,
    rerunOnChange: settings.rerunOnChange,
    foreignUse: entryOf(record, owner)?.goal ? [] : foreignUseOf(world, hardware, rollout, rollout.namedInAdopt),
  };
  let decision = decide({ ...situation, record });
  while (decision.action === "inherit") {
    record = renamed(record, decision.from, owner);
    decision = decide({ ...situation, record });
  }
  const { run } = record;
  const finished = run && {
    ...withOutcome(record, run, { state: "STATE_SUCCESS", actions: [], conditions: [] }, true),
    run: undefined,
  };
  const next = finished && decision.action === "attach" ? decide({ ...situation, record: finished }) : undefined;
  const member = { name, hardware, assignment, decision, next };
  return { ...member, record: tidied(rollout, record, member) };
}

export function needsWriting({ hardware, record }: Member): boolean {
  return canonical(record) !== canonical(recordOf(hardware));
}

/** Whether letting go of a machine may touch its power and disks: only if what is on it is still ours alone. */
export function releaseActsOn(
  record: MachineRecord,
  hardware: HardwareObject,
  owner: Owner,
  isDeclared: (owner: Owner) => boolean,
): boolean {
  const entry = entryOf(record, owner);
  const needed = ([other, { success }]: [Owner, Entry]): boolean =>
    success !== undefined && (isDeclared(other) || !sameStack(owner, other));
  return (
    entry?.goal !== undefined &&
    !entry.displacedBy &&
    !entry.external &&
    sharesMac(entry.goal, macsOf(hardware)) &&
    !othersOf(record, owner).some(needed)
  );
}

/** Without a mark, these would look empty once they are taken out of `adopt`. */
function passedOver({ owner, selection }: Rollout, world: World, chosen: Set<string>): HardwareObject[] {
  return selection.adopt
    .flatMap((name) => (chosen.has(name) ? [] : (world.get("Hardware", selection.namespace, name) ?? [])))
    .filter((hardware) => isMadeBy(owner, hardware) && isBlank(recordOf(hardware)));
}

export function planRollout(rollout: Rollout, world: World, now: number): RolloutPlan {
  const { owner, settings } = rollout;
  const recordOfHardware = (hardware: HardwareObject): MachineRecord => recordFor(rollout, hardware);
  const choice = chooseMembers(rollout, rollout.siblings, {
    world,
    isDeclared: rollout.isDeclared,
    leftBy: rollout.leftBy,
    namedInAdopt: rollout.namedInAdopt,
    recordOf: recordOfHardware,
  });
  const members = choice.members.map((hardware) => planMember(rollout, world, hardware, now));
  const chosen = new Set(members.map((member) => member.name));
  const isLeaving = (hardware: HardwareObject): boolean =>
    !chosen.has(hardware.metadata.name) && entryOf(recordUnder(rollout, hardware), owner) !== undefined;
  // A selection that went wrong says nothing about who should leave.
  const leaving =
    choice.problems.length > 0
      ? []
      : sortedByName(world.list("Hardware", settings.namespace).filter(isLeaving), (item) => item.metadata.name);
  const strays = strayNames(rollout, world, members);
  const runs = members.some(({ decision, next }) => (next ?? decision).action === "run");
  const problems = [...choice.problems, ...(runs ? strays.guards : [])];
  const warnings = [...choice.warnings, ...(runs ? [] : strays.guards), ...strays.others];
  for (const { name, hardware, assignment, ...decided } of members) {
    const decision = decided.next ?? decided.decision;
    if (decision.action === "refuse") problems.push({ subject: name, message: decision.reason });
    if (decision.action === "run" && !settings.paused)
      problems.push(...preflight(world, owner, hardware, assignment, rollout.upgradeIsDue));
  }
  for (const hardware of leaving) {
    if (rollout.protect)
      problems.push({
        subject: hardware.metadata.name,
        message: "would be released, but the resource is protected. Set `protect: false`",
      });
    if (
      !settings.onRelease.template ||
      !releaseActsOn(recordUnder(rollout, hardware), hardware, owner, rollout.isDeclared)
    )
      continue;
    problems.push(
      ...preflight(world, owner, hardware, assign(world, settings, hardware, "release"), rollout.upgradeIsDue),
    );
  }
  return { members, leaving, passedOver: passedOver(rollout, world, chosen), problems, warnings };
}
