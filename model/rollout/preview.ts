import { describeOwner } from "../common/owner";
import { describeProblem } from "../common/problems";
import { describeDisk, layersAtRisk } from "../record/disk";
import { heldLayerOf, holdsData } from "../record/record";
import { afterOf } from "../run/hand-over";
import { Decision } from "../run/situation";
import { Member, nextTask } from "./member-plan";
import { RolloutPlan } from "./plan";
import { Rollout } from "./rollout";

export interface PreviewMessages {
  notes: string[];
  warnings: string[];
}

type Fate = [level: keyof PreviewMessages, text: string];

function fateOfRun(
  { ground, reason }: Decision & { action: "run" },
  { request, record, situation }: Member,
  will: string,
): Fate {
  const { owner, install } = situation;
  const { templateName } = request;
  const after = afterOf(situation);
  const builds = Object.keys(after).length > 0;
  if (builds && !install.replaces && layersAtRisk(record.disk, { owner, install, after }).size === 0) {
    return [
      heldLayerOf(record, owner)?.state === "done" ? "warnings" : "notes",
      `${will} run ${templateName} (${reason})`,
    ];
  }
  const isReinstall = holdsData(record.disk) && !builds && (ground !== "retry" || heldLayerOf(record, owner)?.served);
  const what = isReinstall || ground === "overwrite" ? `be reinstalled with ${templateName}` : `run ${templateName}`;
  const erases = install.replaces ? "erases" : "may erase";
  return [
    "warnings",
    `${will} ${what} (${reason}), which ${erases} its disk. That holds ${describeDisk(record.disk, owner)}`,
  ];
}

function fateOf(decision: Decision, member: Member, { settings, owner }: Rollout, certain: boolean): Fate | undefined {
  switch (decision.action) {
    case "run":
      if (settings.paused) return ["notes", `will not run yet (${settings.paused})`];
      return fateOfRun(decision, member, certain ? "will" : "may");
    case "resume":
      return ["notes", "will resume an unfinished run"];
    case "wait":
      return ["notes", `may run, after the run of ${describeOwner(decision.holder, owner)}`];
    case "adopt":
      return ["notes", "will be adopted, and nothing will run"];
    case "overdue":
      return ["warnings", "will fail, as the last run is past its deadline; a new `revision` or `adopt` ends it"];
    case "fail":
      return ["warnings", `will fail, and nothing will run: ${decision.reason}`];
    case "keep":
      if (settings.rerunOnChange && !certain) return ["warnings", "may be reinstalled (the template is not known yet)"];
      return decision.outdated
        ? ["warnings", "outdated (the template or its inputs have changed); nothing runs until `revision` is new"]
        : undefined;
    case "refuse":
      return undefined;
  }
}

function sideEffectOf(member: Member, rollout: Rollout): Fate | undefined {
  const { decision, record } = member;
  if (decision.action !== "keep" && decision.action !== "adopt") return undefined;
  if (record.run?.power && record.run.step !== "install" && nextTask(member, rollout) === "callOff")
    return ["warnings", "may be restarted from its disk, as an unfinished run is called off"];
  return record.switchedOff && !rollout.settings.paused ? ["notes", "will be switched on again"] : undefined;
}

/** Names every machine that will or may run or be released, and why, one line for each fate. */
export function previewMessages(rollout: Rollout, plan: RolloutPlan, certain: boolean): PreviewMessages {
  const fates = { notes: new Map<string, string[]>(), warnings: new Map<string, string[]>() };
  const add = (name: string, fate: Fate | undefined): void => {
    const [level, text] = fate ?? [];
    if (level && text)
      fates[level]
        .set(text, fates[level].get(text) ?? [])
        .get(text)
        ?.push(name);
  };
  for (const member of plan.members) {
    const { name, decision, next } = member;
    for (const step of next ? [decision, next] : [decision]) add(name, fateOf(step, member, rollout, certain));
    add(name, sideEffectOf(member, rollout));
  }
  const { template, powerOff } = rollout.settings.onRelease;
  for (const { name, record, reach } of plan.leaving) {
    const steps = [
      "will be released (no longer a member)",
      reach.disks && template && `will run ${template}`,
      reach.power && powerOff && "will be powered off",
    ];
    const erased = reach.disks && template ? `. Its disk holds ${describeDisk(record.disk, rollout.owner)}` : "";
    add(name, ["warnings", steps.filter(Boolean).join(", ") + erased]);
  }
  for (const { subject = "", ...warning } of plan.warnings) add(subject, ["warnings", describeProblem(warning)]);
  const lines = (level: keyof PreviewMessages): string[] =>
    [...fates[level]].map(([message, names]) =>
      describeProblem({ subject: names.filter(Boolean).join(", "), message }),
    );
  return { notes: lines("notes"), warnings: lines("warnings") };
}
