import { sortedByName } from "../common/json";
import { Problem } from "../common/problems";
import { editClaim, withoutIdleClaims } from "../record/claims";
import { consentOf } from "../record/consent";
import { markedInstalled } from "../record/disk";
import { hardwareClaimedBy } from "../record/lookup";
import { differsFrom, heldLayerOf, holdersOf, holdsData, isMembership, UNREADABLE } from "../record/record";
import { MachineRecord } from "../record/schema";
import { Signs } from "../record/signs";
import { preflight } from "../run/preflight";
import { requestFor, RunRequest } from "../run/request";
import { hasSameActions } from "../settings/install";
import { isListed } from "../settings/rollout-spec";
import { addressesOf, macsOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { MachineFacts } from "./machine-facts";
import { Member, planMember, workflowOfRun } from "./member-plan";
import { chooseMembers, namesItsMembers } from "./members";
import { Memory } from "./memory";
import { Reach, reachOfRelease } from "./release-plan";
import { backupOf, Report } from "./report";
import { Rollout } from "./rollout";
import { strayNames } from "./stray-names";

/** A machine that is no member, and in whose record the rollout has a part. */
export interface Outsider {
  name: string;
  hardware: HardwareObject;
  /** As it should stand. */
  record: MachineRecord;
}

export interface RolloutPlan {
  facts: MachineFacts;
  members: Member[];
  outsiders: Outsider[];
  /** Those of the outsiders that are to be released. */
  leaving: (Outsider & { reach: Reach })[];
  /** The machines that it or a sibling is about to install on no word of the user's, and those that may take their place. */
  unasked: { chosen: HardwareObject[]; spare: HardwareObject[] };
  inUse: Memory["inUse"];
  problems: Problem[];
  warnings: Problem[];
}

/** A machine that `adopt` names stays marked as installed, so that it does not look empty once the name is taken out. */
function withAdoptMark(
  hardware: HardwareObject,
  record: MachineRecord,
  signs: Signs,
  { owner }: Rollout,
): MachineRecord {
  const { disk, run } = record;
  const isEmpty = !holdsData(disk) && !disk.wipedSinceAdopt && !run && holdersOf(record).length === 0;
  if (!isEmpty || consentOf(record, owner, "adopt", signs) !== "given") return record;
  const marked = markedInstalled(record, macsOf(hardware), "an `adopt` list has called it installed", signs.all);
  return editClaim(marked, owner, { adopt: marked.disk.trail.at(-1) });
}

function outsidersOf(facts: MachineFacts, chosen: Set<string>): Outsider[] {
  const { rollout, kube, backups } = facts;
  const { namespace, adopt, overwrite, claims } = rollout.selection;
  const known = new Set([
    ...hardwareClaimedBy(kube, namespace, rollout),
    ...backups.flatMap(({ hardware }) => (hardware && kube.get("Hardware", namespace, hardware.metadata.name)) ?? []),
    ...(claims ? [...adopt, ...overwrite] : []).flatMap((name) => kube.get("Hardware", namespace, name) ?? []),
  ]);
  const others = [...known].filter(({ metadata }) => !chosen.has(metadata.name));
  return sortedByName(others, ({ metadata }) => metadata.name).map((hardware) => {
    const { record, signs } = facts.factsOf(hardware);
    return {
      name: hardware.metadata.name,
      hardware,
      record: withoutIdleClaims(withAdoptMark(hardware, record, signs, rollout)),
    };
  });
}

/** What the Pulumi state is to keep of the machines that are no members. */
export function memoryOf({ facts, inUse }: RolloutPlan, members: Set<string>): Memory {
  const { owner, selection } = facts.rollout;
  const present = outsidersOf(facts, members).filter(
    ({ record }) => record.claims[owner] ?? record.disk.state === "wiped",
  );
  const absent = facts.backups
    .filter(({ hardware, record }) => !hardware && record.disk.changes > 0)
    .map(({ name, record }) => {
      const { status, adopt, overwrite } = record.claims[owner] ?? {};
      const claim = {
        status: status === "held" ? "released" : status,
        adopt: isListed(selection.adopt, name) ? adopt : undefined,
        overwrite: isListed(selection.overwrite, name) ? overwrite : undefined,
      };
      return { name, record: editClaim(record, owner, claim) };
    });
  const records = [...present, ...absent].map(({ name, record }) => ({ name, record: backupOf(record, owner).record }));
  return { records, inUse, forgotten: facts.rollout.memory.forgotten };
}

const notApplied = (kind: string, name: string): string =>
  `the cluster does not yet have its ${kind} ${name} as the program declares it. Run a whole \`up\`, or add that to \`--target\``;

/** Everything that can be found wrong with a run before power is touched. */
export function problemsOfRun(
  { rollout, kube }: MachineFacts,
  hardware: HardwareObject,
  record: MachineRecord,
  request: RunRequest,
): Problem[] {
  const { template } = request;
  const subject = hardware.metadata.name;
  const isLeaving = request.purpose === "release";
  const mustAnswer = !isLeaving && rollout.settings.ready && rollout.settings.ready !== "auto";
  return [
    ...(mustAnswer && addressesOf(hardware).length === 0 ? ["`ready` needs its address, and it has none"] : []),
    ...(template && rollout.isStale("Template", template) ? [notApplied("Template", template.metadata.name)] : []),
    ...(!isLeaving && rollout.isStale("Hardware", hardware) ? [notApplied("Hardware", subject)] : []),
  ]
    .map((message): Problem => ({ subject, message }))
    .concat(preflight(kube, { owner: rollout.owner, run: record.run }, hardware, request, rollout.upgradeIsDue));
}

function problemsOfRelease(
  facts: MachineFacts,
  { name: subject, hardware, record, reach }: RolloutPlan["leaving"][number],
): Problem[] {
  const { rollout, kube } = facts;
  const { settings, selection } = rollout;
  if (record.unreadable) return [{ subject, message: UNREADABLE }];
  if (rollout.protect && record.claims[rollout.owner]?.status === "held")
    return [{ subject, message: "would be released, but the resource is protected. Set `protect: false`" }];
  if (!namesItsMembers(selection) && rollout.isStale("Hardware", hardware))
    return [{ subject, message: notApplied("Hardware", subject) }];
  const wipes = settings.onRelease.template && reach.disks;
  return wipes ? problemsOfRun(facts, hardware, record, requestFor(kube, settings, hardware, "release")) : [];
}

/** Members that are due a wipe as they leave, and whose Hardware the cluster no longer has. */
function lostWipes({ rollout, kube, backups }: MachineFacts, chosen: Set<string>): Problem[] {
  const { owner, settings } = rollout;
  if (!settings.onRelease.template || !kube.dialect) return [];
  return backups
    .filter(({ name, hardware, record }) => !hardware && !chosen.has(name) && heldLayerOf(record, owner))
    .filter(({ record }) => !record.claims[owner]?.external)
    .map(({ name }) => ({
      subject: name,
      message:
        "is to be wiped as it leaves, but there is no such Hardware. Declare it again for one `up`; to let it go unwiped, deploy without `onRelease.template`",
    }));
}

/** The machines with a run of the rollout that has begun no action, but would if the machine booted. */
export function waitingRuns({ facts, members, outsiders }: RolloutPlan): Outsider[] {
  return [...members, ...outsiders].filter(
    ({ hardware, record }) =>
      record.run?.owner === facts.rollout.owner &&
      !record.run.result &&
      !workflowOfRun(facts.kube, hardware, record)?.started,
  );
}

export function planRollout(rollout: Rollout, kube: KubeView, now: number): RolloutPlan {
  const { owner, settings } = rollout;
  const facts = new MachineFacts(rollout, kube);
  const seen = new Map<HardwareObject, ReturnType<MachineFacts["factsOf"]>>();
  const factsOf = (hardware: HardwareObject): ReturnType<MachineFacts["factsOf"]> =>
    seen.get(hardware) ?? (seen.set(hardware, facts.factsOf(hardware)).get(hardware) as ReturnType<typeof factsOf>);
  const choice = chooseMembers(rollout, rollout.siblings, {
    ...rollout,
    kube,
    factsOf,
    doubtsOf: (hardware, chooser) => facts.doubtsOf(hardware, factsOf(hardware).record, chooser),
    repeats: (layer, hardware, chooser) =>
      chooser !== rollout ||
      hasSameActions(requestFor(kube, settings, hardware, "install", rollout).install, layer.install),
  });
  const members = choice.members.map((hardware) => planMember(facts, hardware, now));
  const chosen = new Set(members.map((member) => member.name));
  const outsiders = outsidersOf(facts, chosen);
  // A selection that went wrong says nothing about who should leave.
  const leaving = (choice.problems.length > 0 ? [] : outsiders)
    .filter(({ record }) => isMembership(record.claims[owner]))
    .map((each) => ({
      ...each,
      reach: reachOfRelease(each.hardware, each.record, factsOf(each.hardware).signs, owner),
    }));
  const strays = strayNames(rollout, kube, members);
  const running = members.filter(({ decision, next }) => (next ?? decision).action === "run");
  const problems = [...choice.problems, ...(running.length > 0 ? strays.guards : [])];
  const warnings = [...choice.warnings, ...(running.length > 0 ? [] : strays.guards), ...strays.others];
  for (const { name: subject, decision, next = decision, problem, warning } of members) {
    if (next.action === "refuse") problems.push({ subject, message: next.reason });
    if (problem) problems.push({ subject, message: problem });
    if (warning) warnings.push({ subject, message: warning });
  }
  for (const { hardware, record, request } of settings.paused ? [] : running)
    problems.push(...problemsOfRun(facts, hardware, record, request));
  problems.push(...leaving.flatMap((each) => problemsOfRelease(facts, each)));
  if (choice.problems.length === 0) problems.push(...lostWipes(facts, chosen));
  const unasked = running.filter(isUnasked).map(({ hardware }) => hardware);
  const free = new Set(choice.free);
  return {
    facts,
    members,
    outsiders,
    leaving,
    unasked: {
      chosen: unasked.length > 0 ? [...unasked, ...choice.bySiblings.filter((hardware) => free.has(hardware))] : [],
      spare: choice.free,
    },
    inUse: facts.inUse(chosen, choice.bySiblings),
    problems,
    warnings,
  };
}

/** Whether the member is to run though nobody has named it or given it a revision. */
export function isUnasked({ decision }: Member): boolean {
  return decision.action === "run" && (decision.ground === "first" || decision.ground === "retry");
}

/** The records that the plan changes before anything runs. */
export function writesOf({ members, outsiders }: RolloutPlan): Outsider[] {
  return [...members, ...outsiders].filter(({ hardware, record }) => differsFrom(hardware, record));
}

/** If nothing was let go, nothing is forgotten: the machines that the state had as members stay in it. */
export function leftWaiting({ facts }: RolloutPlan): [string, Report][] {
  const { owner, reports } = facts.rollout;
  return facts.backups
    .filter(({ name, record }) => reports[name]?.backup?.record === record)
    .map(({ name, hardware, record }) => {
      const backup = backupOf(hardware ? facts.factsOf(hardware).record : record, owner);
      return [hardware?.metadata.name ?? name, { status: "skipped", leaving: true, backup }];
    });
}
