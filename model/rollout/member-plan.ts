import { digest, pick } from "../common/json";
import { describeOwner } from "../common/owner";
import { ownershipOf } from "../objects/ownership";
import { onlyToClose } from "../record/backup";
import { asIfFinal, editClaim, heirOf, withClaim } from "../record/claims";
import { consentOf } from "../record/consent";
import { adopted, editLayer, effectOf } from "../record/disk";
import { differsFrom, heldLayerOf, recordOf, workflowName } from "../record/record";
import { MachineRecord, Run, SPENT } from "../record/schema";
import { afterRun, decide, endedWith } from "../run/decide";
import { afterOf, claiming } from "../run/hand-over";
import { requestFor, RunRequest } from "../run/request";
import { Decision, Situation } from "../run/situation";
import { insertsMedia } from "../tinkerbell/boot";
import { viewWorkflow, WorkflowView } from "../tinkerbell/generations";
import { isNetbootOpen, macsOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { MachineFacts } from "./machine-facts";
import { backupOf, Report } from "./report";
import { Rollout } from "./rollout";

export interface Member {
  name: string;
  hardware: HardwareObject;
  request: RunRequest;
  situation: Situation;
  decision: Decision;
  /** After an unfinished run: what is decided once that has succeeded. */
  next?: Decision;
  /** The record as it should stand before anything runs: restored, inherited and claimed. */
  record: MachineRecord;
  warning?: string;
  /** A mistake in the program that does not change the decision. */
  problem?: string;
}

export function workflowOfRun(
  kube: KubeView,
  { metadata }: HardwareObject,
  { run }: MachineRecord,
): WorkflowView | undefined {
  const workflow = run && kube.get("Workflow", metadata.namespace, workflowName(run));
  return workflow && viewWorkflow(workflow);
}

/** A run that is yet to be given its driver and its time. */
export type NewRun = Omit<Run, "driver" | "since">;

/** What a run has to see after its last step. */
type Readiness = Pick<Run, "awaitsReady" | "awaitsAnswer">;

/** `context` is what the consent for it rests on. */
export function newRun(
  name: string,
  { purpose, install, boot, byController, secret }: RunRequest,
  context: Pick<Run, "owner" | "timeouts" | "macs" | "after" | "signs"> & Readiness,
): NewRun {
  return {
    ...context,
    name,
    attempt: 1,
    purpose,
    step: "rehearse",
    install,
    boot: {
      ...pick(boot, ["toggle", "mode", "fromDisk", "post"]),
      eject: insertsMedia(boot) || undefined,
      byController: byController || undefined,
    },
    secret: secret || undefined,
    conditions: [],
  };
}

/** If the record went while a run had netboot open, and took the run with it, another is made up to close it. */
function closingNetboot(
  record: MachineRecord,
  { hardware, request, situation }: Omit<Member, "record" | "decision">,
): MachineRecord {
  const wasLost = recordOf(hardware).serial < record.serial;
  const isLeftOpen = request.boot.toggle && isNetbootOpen(hardware) && !ownershipOf(hardware)?.allowPXE;
  if (record.run || !wasLost || !isLeftOpen) return record;
  const context = { ...pick(situation, ["owner", "timeouts", "macs"]), after: {} };
  const run = newRun(`close-${digest(situation.macs).slice(0, 8)}`, request, context);
  return { ...record, run: onlyToClose({ ...run, driver: "" }) };
}

/** What a kept machine's record learns without a run. */
function refreshed(record: MachineRecord, situation: Situation, outdated: boolean): MachineRecord {
  const { owner, install } = situation;
  const [claim, layer] = [record.claims[owner], heldLayerOf(record, owner)];
  // A list that names a machine which is ours already has nothing to do, now or later.
  const spent = editClaim(record, owner, { adopt: claim?.adopt && SPENT, overwrite: claim?.overwrite && SPENT });
  if (!layer) return spent;
  // After a lost state, secret inputs are taken as they are now, so that a later change shows again.
  const same =
    !outdated && install.digest !== undefined ? pick(install, ["template", "actions", "replaces", "wipes"]) : {};
  const digests = !outdated && install.secretDigest !== undefined ? pick(install, ["digest", "secretDigest"]) : {};
  return editLayer(spent, owner, { install: { ...layer.install, ...same, ...digests }, after: afterOf(situation) });
}

/** The record with the claim that the decision gives. A machine that we had only named stays so if it is refused. */
function settled(situation: Situation, decision: Decision): MachineRecord {
  const { owner, lease, pool, protect, macs } = situation;
  const { status = "none" } = situation.record.claims[owner] ?? {};
  const takes = decision.action === "run" || decision.action === "adopt" || (pool && decision.action === "wait");
  if (status === "displaced" || (status === "none" && !takes)) return situation.record;
  const base =
    takes && status === "heir" && decision.action !== "wait" ? asIfFinal(situation.record, owner) : situation.record;
  const claim = { ...base.claims[owner], lease, pool, protect };
  const disk = base.disk.changes === 0 ? { ...base.disk, macs } : base.disk;
  const record = withClaim({ ...base, disk }, owner, {
    ...claim,
    status: status === "heir" ? (claim.status ?? status) : "held",
  });
  return decision.action === "keep" ? refreshed(record, situation, decision.outdated) : record;
}

export function planMember(facts: MachineFacts, hardware: HardwareObject, now: number): Member {
  const { rollout, kube } = facts;
  const { owner, selection, settings } = rollout;
  const { name } = hardware.metadata;
  const request = requestFor(kube, settings, hardware, "install", rollout);
  const { record: found, signs } = facts.factsOf(hardware);
  // We are still declared, so whoever took us for gone was wrong.
  const heir = heirOf(found, owner);
  const record = heir ? editClaim(found, heir, { status: "none", other: undefined }) : found;
  const known: Situation = {
    ...pick(rollout, ["owner", "lease", "isDeclared", "isProtected"]),
    ...pick(settings, ["timeouts", "rerunOnChange", "external"]),
    record,
    signs,
    macs: macsOf(hardware),
    doubts: facts.doubtsOf(hardware, record, rollout),
    isServing: rollout.isServing(name),
    workflow: workflowOfRun(kube, hardware, record),
    now,
    install: request.install,
    boot: { ...request.boot, byController: request.byController || undefined },
    adopt: consentOf(record, owner, "adopt", signs),
    overwrite: consentOf(record, owner, "overwrite", signs),
    after: selection.after,
    pool: selection.claims || undefined,
    protect: rollout.protect || undefined,
  };
  const { warning, ...claimed } = claiming(known);
  const claimedSituation = { ...known, ...claimed };
  const situation = {
    ...claimedSituation,
    record: closingNetboot(claimed.record, { name, hardware, request, situation: claimedSituation }),
  };
  const decision = decide(situation);
  const next = decision.action === "resume" ? decide(afterRun(situation, "done")) : undefined;
  const problem =
    heir && rollout.isDeclared(heir)
      ? `${describeOwner(heir)} took it over as if this resource had been renamed, as this is declared later, after an \`await\` or in an \`apply\`. It stays here. Declare this resource first, or keep the other off the machine`
      : undefined;
  return {
    name,
    hardware,
    request,
    situation,
    decision,
    next,
    warning,
    problem,
    record: settled(situation, decision),
  };
}

/** The record once the member is adopted. */
export function withAdoption({ record, situation }: Member): MachineRecord {
  const { owner, install, macs, signs, external } = situation;
  return adopted(record, { owner, install, macs, signs: signs.all, after: afterOf(situation), external });
}

/** The record once all that is decided for the member has gone well. */
export function expectedRecord(member: Member): MachineRecord {
  const { decision, next = decision, request, situation } = member;
  const isOurs = member.record.run?.owner === situation.owner;
  const record = isOurs ? endedWith(member.record, decision.action === "resume" ? "done" : "none") : member.record;
  if (next.action === "adopt") return withAdoption({ ...member, record });
  if (next.action !== "run") return record;
  return endedWith(
    { ...record, run: { ...runFor(member, `expected ${situation.owner}`, request), driver: "" } },
    "done",
  );
}

/** The run that a member's decision asks for. */
export function runFor({ situation }: Member, name: string, request: RunRequest, awaited: Readiness = {}): NewRun {
  const { owner, timeouts, macs, signs } = situation;
  return newRun(name, request, { owner, timeouts, macs, signs: signs.all, after: afterOf(situation), ...awaited });
}

/** What is to be done next for a member. `obstacle` says why no new run may begin, if there is a reason. */
export type Task =
  "resume" | "callOff" | "finishOther" | "start" | "adopt" | "write" | "switchOn" | "awaitReady" | "none";

export function nextTask({ hardware, record, decision, situation }: Member, rollout: Rollout, obstacle?: string): Task {
  const { run } = record;
  const { action } = decision;
  const starts = action === "run" && !obstacle;
  if (run && (action === "resume" || action === "overdue")) {
    return obstacle && !run.result && effectOf(run, situation.workflow) === "none" ? "callOff" : "resume";
  }
  if (action === "wait") return "finishOther";
  const isOursAndOver = run?.owner === rollout.owner && (run.result ?? situation.workflow?.stage !== "running");
  if (run && !record.unreadable && (starts || action === "adopt" || isOursAndOver)) return "callOff";
  if (starts) return "start";
  if (action === "adopt") return "adopt";
  if (differsFrom(hardware, record)) return "write";
  if (action !== "keep") return "none";
  if (record.switchedOff && !run && !rollout.settings.paused) return "switchOn";
  return heldLayerOf(asIfFinal(record, rollout.owner), rollout.owner)?.awaitingReady ? "awaitReady" : "none";
}

/** Whether a member needs more than a look. */
export function hasWork(member: Member, rollout: Rollout): boolean {
  const { action } = member.decision;
  return nextTask(member, rollout, rollout.settings.paused) !== "none" || action === "fail" || action === "refuse";
}

/** The report of a member for which nothing more is to be done. */
export function reportAtRest({ decision, record, situation }: Member): Report {
  const backup = backupOf(record, situation.owner);
  if (decision.action === "keep") return { status: "succeeded", backup, outdated: decision.outdated || undefined };
  if (decision.action === "refuse") return { status: "failed", backup, error: `checking: ${decision.reason}` };
  if (decision.action !== "fail") return { status: "skipped", backup };
  const ran = heldLayerOf(record, situation.owner)?.state === "unseen" || undefined;
  return { status: "failed", backup, ran, error: `checking: ${decision.reason}` };
}
