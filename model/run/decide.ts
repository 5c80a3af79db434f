import { describeOwner, nameOf, sameStack, sameStackName } from "../common/owner";
import { someNames } from "../common/problems";
import { asIfFinal, heirOf } from "../record/claims";
import { howToName } from "../record/consent";
import { deadlineOf } from "../record/deadline";
import { describeDisk, effectOf, layersAtRisk, withOutcome } from "../record/disk";
import { heldLayerOf, holdersOf, holdsData, isAbout, layersInUse, UNREADABLE } from "../record/record";
import { Effect, Layer, MachineRecord, Run } from "../record/schema";
import { isOutdated, newRevision, onlyLostOverride } from "../settings/install";
import { afterOf, differenceFrom, heirMustWait, predecessorsOf } from "./hand-over";
import { Decision, Ground, Situation } from "./situation";

const refuse = (reason: string): Decision => ({ action: "refuse", reason });

/** A run, unless it would undo what a protected resource has installed. */
function run(situation: Situation, ground: Ground, reason: string): Decision {
  const { record, owner, install, protect, isProtected, adopt } = situation;
  if (protect && heldLayerOf(record, owner)?.served) {
    return refuse(`${reason}, but the resource is protected. Set \`protect: false\` to reinstall`);
  }
  const after = afterOf(situation);
  const atRisk = layersAtRisk(record.disk, { owner, install, after });
  // What is built on our work runs again. Any other resource would have reported a success that we then erase.
  const builtOnUs = layersAtRisk(record.disk, { owner, install: {}, after });
  const erased = layersInUse(record, owner).find((layer) => {
    const isDeclared = sameStack(owner, layer.by) && situation.isDeclared(heirOf(record, layer.by) ?? layer.by);
    return isDeclared && atRisk.get(layer) && !builtOnUs.has(layer);
  });
  if (erased) {
    const whose = describeOwner(heirOf(record, erased.by) ?? erased.by);
    return refuse(`would erase the work of ${whose}, which writes the same disk, so remove one of the two`);
  }
  const victim = layersInUse(record, owner).find((layer) => {
    const claim = record.claims[layer.by];
    return layer.served && atRisk.has(layer) && claim && isProtected(layer.by, claim);
  });
  if (!victim) return { action: "run", ground, reason };
  const isOurs = sameStack(owner, victim.by);
  // One that is declared later can only tell us through the record.
  const first = isOurs && !situation.isDeclared(victim.by) ? ", and deploy that first" : "";
  const orAdopt = isOurs ? "" : `, or ${howToName("adopt", adopt)} to take it as it is`;
  const whose = describeOwner(victim.by, owner);
  return refuse(
    `${reason}, but a run would undo the work of ${whose}, which is protected. Set \`protect: false\` there${first}${orAdopt}`,
  );
}

/** The disk holds something that is not ours to erase, unless `overwrite` says so. */
function needsConsent(situation: Situation, why: string): Decision {
  const { adopt, overwrite } = situation;
  if (overwrite === "given") return run(situation, "overwrite", "it is named in `overwrite`");
  return refuse(
    `${why}. To keep that, ${howToName("adopt", adopt)}; to erase it, ${howToName("overwrite", overwrite)}`,
  );
}

const mayHoldData = (situation: Situation, reasons: string[]): Decision =>
  needsConsent(situation, `may hold someone's data: ${someNames(reasons, 3)}`);

const SERVING = "it is switched on and shows an SSH banner";

/** A run that nobody has asked for by name. */
function unlessServing(situation: Situation, ground: "first" | "retry", reason: string): Decision {
  return situation.isServing ? mayHoldData(situation, [SERVING]) : run(situation, ground, reason);
}

const UNCERTAIN: Record<Exclude<Layer["state"], "done" | "broken">, string> = {
  unseen: "nobody saw the end of its last run, so the system may be working",
  doubtful: "a later run on the machine may have erased what this resource put there",
  erased: "a later run on the machine has erased what this resource put there",
};

/** We hold the machine, and have run on it or adopted it. */
function decideOnOurLayer(situation: Situation, layer: Layer, isOverdue: boolean): Decision {
  const { record, owner, install, adopt, overwrite } = situation;
  const revision = newRevision(install, layer);
  const ways = `Set a new \`revision\` to install it, or ${howToName("adopt", adopt)} to accept it as it is`;
  const isSameMachine = isAbout(record.disk, situation.macs);
  if (revision) return run(situation, "revision", revision);
  if (adopt === "given") return { action: "adopt" };
  if (isOverdue) return { action: "overdue" };
  if (layer.state === "done" && isSameMachine && !record.claims[owner]?.leftCluster) {
    const outdated = isOutdated(install, layer.install);
    return outdated && situation.rerunOnChange && !onlyLostOverride(install, layer.install)
      ? run(situation, "change", "its template or inputs changed, and `rerunOnChange` is set")
      : { action: "keep", outdated };
  }
  if (overwrite === "given") return run(situation, "overwrite", "it is named in `overwrite`");
  if (layer.state === "broken") return unlessServing(situation, "retry", "its last run failed");
  if (!isSameMachine) return refuse(`has no MAC in common with the machine that was installed. ${ways}`);
  if (layer.state === "done") return refuse(`was taken out of its cluster when it was released. ${ways}`);
  const reinstalled = predecessorsOf(situation).find(({ id, change }) => layer.after[id] !== change);
  if (layer.state === "erased" && reinstalled)
    return run(situation, "after", `"${nameOf(reinstalled.by)}" has run again`);
  return {
    action: "fail",
    reason: `${UNCERTAIN[layer.state]}. ${ways}${layer.state === "erased" ? ". If it has done its job, remove it here" : ""}`,
  };
}

/** Why a resource that has put nothing on a disk must take it to hold something. */
export function reasonsToKeepOff({
  record,
  owner,
  signs,
  doubts,
}: Pick<Situation, "record" | "owner" | "signs" | "doubts">): string[] {
  const { disk } = record;
  const strangers = holdersOf(record, owner).filter(([other]) => !sameStack(owner, other));
  return [
    ...signs.unanswered,
    ...signs.waiting,
    ...(holdsData(disk)
      ? [`its disk holds ${describeDisk(disk, owner)}`]
      : [...strangers.map(([other]) => `it is recorded for ${describeOwner(other, owner)}`), ...doubts]),
  ];
}

/** The disk holds nothing that is ours. */
function decideAsNewcomer(situation: Situation): Decision {
  const { record, owner, adopt, isDeclared } = situation;
  if (adopt !== "absent" && record.disk.wipedSinceAdopt) {
    return refuse("was wiped when it was released, so there is nothing to adopt. Take it out of `adopt` to install it");
  }
  if (adopt === "given") return { action: "adopt" };
  if (adopt === "spent") return mayHoldData(situation, ["`adopt` has named it since before its disk last changed"]);
  if (predecessorsOf(situation).length > 0 && isAbout(record.disk, situation.macs)) {
    // After a lost state, or a second rename before the first was final, that may be this resource's former name.
    const twins = layersInUse(record, owner)
      .filter((layer) => !(sameStack(owner, layer.by) && isDeclared(layer.by)) && !differenceFrom(layer, situation))
      .map(({ by }) => `${describeOwner(by, owner)} has run the same actions on it`);
    const reasons = [...situation.signs.unanswered, ...twins];
    return reasons.length > 0 ? mayHoldData(situation, reasons) : run(situation, "after", "it is next, by `after`");
  }
  const neighbour = layersInUse(record, owner).find(({ by }) => sameStack(owner, by) && isDeclared(by));
  if (neighbour) {
    const way = `To run this on it as well, add "${nameOf(neighbour.by)}" to \`after\`; it runs once that has succeeded. Otherwise remove one of the two`;
    return refuse(`is installed by ${describeOwner(neighbour.by)}. ${way}`);
  }
  const reasons = reasonsToKeepOff(situation);
  if (reasons.length > 0) return mayHoldData(situation, [situation.obstacle ?? [], reasons].flat());
  return unlessServing(situation, "first", record.claims[owner]?.last ? "its last run failed" : "first run");
}

/** An heir is judged as it will be once the rename is final, but runs only what `overwrite` asks for. */
function decideAsHeir(situation: Situation): Decision {
  const record = asIfFinal(situation.record, situation.owner);
  const decision = decideAtRest({ ...situation, record, rerunOnChange: false }, false);
  if (decision.action !== "run" || decision.ground === "overwrite") return decision;
  return refuse(heirMustWait(situation, decision.reason));
}

/** For a record that already shows what any unfinished run of ours has done. */
function decideAtRest(situation: Situation, isOverdue: boolean): Decision {
  const { record, owner, signs, adopt } = situation;
  const claim = record.claims[owner];
  const layer = heldLayerOf(record, owner);
  if (claim?.status === "heir") return decideAsHeir(situation);
  if (situation.external ?? claim?.external) {
    const isSettled = situation.external === claim?.external && claim?.status === "held";
    return isSettled ? { action: "keep", outdated: false } : { action: "adopt" };
  }
  if (claim?.status === "displaced" || (layer && signs.unanswered.length > 0)) {
    if (adopt === "given") return { action: "adopt" };
    const taker = claim?.status === "displaced" && describeOwner(claim.other ?? "", owner);
    const why = taker ? `was taken over by ${taker}` : `may hold someone's data: ${someNames(signs.unanswered, 3)}`;
    return needsConsent(situation, `${why}. To leave it to them, remove it here, which touches nothing`);
  }
  return layer ? decideOnOurLayer(situation, layer, isOverdue) : decideAsNewcomer(situation);
}

/** The record as it will stand if its run ends with this effect. */
export function endedWith(record: MachineRecord, effect: Effect): MachineRecord {
  const { run: unfinished } = record;
  if (!unfinished || unfinished.result) return { ...record, run: undefined };
  const state = effect === "done" ? "STATE_SUCCESS" : "STATE_FAILED";
  return { ...withOutcome(record, unfinished, { state, actions: [], conditions: [] }, effect), run: undefined };
}

/** The situation after the record's run has ended with this effect, which spends the consent that it had. */
export function afterRun(situation: Situation, effect: Effect): Situation {
  const { record } = situation;
  if (effect === "none" || record.run?.result) return { ...situation, record: { ...record, run: undefined } };
  const { overwrite, signs } = situation;
  return {
    ...situation,
    record: endedWith(record, effect),
    overwrite: overwrite === "given" ? "spent" : overwrite,
    signs: { ...signs, unanswered: signs.unanswered.filter((sign) => !record.run?.signs?.includes(sign)) },
  };
}

function decideWithOurRun(situation: Situation, ours: Run): Decision {
  const { workflow, install, now, timeouts, boot } = situation;
  const effect = effectOf(ours, workflow);
  if (effect === "done") return { action: "resume" };
  const isRunning = !ours.result && workflow?.stage === "running";
  const isInTime = now <= deadlineOf({ ...ours, timeouts }, workflow);
  if (isRunning && isInTime) return { action: "resume" };
  const decision = decideAtRest(afterRun(situation, effect), isRunning);
  const isStillWanted =
    decision.action === "run" &&
    ours.purpose === "install" &&
    (["toggle", "mode", "byController"] as const).every((key) => boot[key] === ours.boot[key]) &&
    !newRevision(install, ours) &&
    !isOutdated(install, ours.install);
  const mayGoOn = effect === "none" && !ours.result && isInTime && workflow?.stage !== "ended";
  return mayGoOn && isStillWanted ? { action: "resume" } : decision;
}

/** Whether a resource runs on a machine. docs/when-machines-run.md has the rules in words. */
export function decide(situation: Situation): Decision {
  const { owner, record, workflow, now } = situation;
  const { run: unfinished } = record;
  if (record.unreadable) return refuse(UNREADABLE);
  if (!unfinished) return decideAtRest(situation, false);
  if (unfinished.owner === owner) return decideWithOurRun(situation, unfinished);
  const atRest = decideAtRest(situation, false);
  const isDisplaced = record.claims[owner]?.status === "displaced";
  if (sameStack(owner, unfinished.owner) || (sameStackName(owner, unfinished.owner) && !isDisplaced)) {
    // A run that comes `after` us may be waiting for our result.
    const layer = heldLayerOf(record, owner);
    const standsAside = atRest.action === "keep" && layer && !layersAtRisk(record.disk, unfinished).has(layer);
    return standsAside && unfinished.purpose === "install" ? atRest : { action: "wait", holder: unfinished.owner };
  }
  const isDead = workflow?.stage === "ended" || now > deadlineOf(unfinished, workflow);
  if (isDead && (situation.overwrite === "given" || situation.adopt === "given") && atRest.action !== "keep")
    return atRest;
  const ways = isDead
    ? `Run \`up\` or \`destroy\` there, or ${howToName("overwrite", situation.overwrite)}`
    : "Try again when it has ended";
  return refuse(`is held by a run of ${describeOwner(unfinished.owner, owner)}. ${ways}`);
}
