import { Decision } from "./decide";
import { describeOwner } from "./owner";
import { describeProblem } from "./problems";
import { Member, recordUnder, releaseActsOn, Rollout, RolloutPlan } from "./rollout-plan";

export interface Announcement {
  notes: string[];
  warnings: string[];
}

function fateOf(
  decision: Decision,
  { assignment }: Member,
  { settings }: Rollout,
  certain: boolean,
): [keyof Announcement, string] | undefined {
  const will = certain ? "will" : "may";
  switch (decision.action) {
    case "run":
      if (settings.paused) return ["notes", `will not run yet (${settings.paused})`];
      return decision.reinstall || decision.row === 10
        ? ["warnings", `${will} be reinstalled with ${assignment.templateName} (${decision.reason})`]
        : ["notes", `${will} run ${assignment.templateName} (${decision.reason})`];
    case "attach":
      return ["notes", "will resume an unfinished run"];
    case "wait":
      return ["notes", `may run, after the run of ${describeOwner(decision.holder)}`];
    case "adopt":
      return ["notes", "will be adopted, and nothing will run"];
    case "stuck":
      return ["warnings", "will fail, as the last run is past its deadline; a new `revision` or `adopt` ends it"];
    case "keep":
      if (settings.rerunOnChange && !certain) return ["warnings", "may be reinstalled (the template is not known yet)"];
      return decision.outdated
        ? ["warnings", "outdated (the template or its inputs have changed); nothing runs until `revision` is new"]
        : undefined;
    default:
      return undefined;
  }
}

/** Names every machine that will or may run or be released, and why, one line for each fate. */
export function announce(rollout: Rollout, plan: RolloutPlan, certain: boolean): Announcement {
  const fates = { notes: new Map<string, string[]>(), warnings: new Map<string, string[]>() };
  const add = (name: string, level: keyof Announcement, fate: string): void => {
    fates[level]
      .set(fate, fates[level].get(fate) ?? [])
      .get(fate)
      ?.push(name);
  };
  for (const member of plan.members) {
    const { name, decision, next, record } = member;
    for (const step of next ? [decision, next] : [decision]) {
      const fate = fateOf(step, member, rollout, certain);
      if (fate) add(name, ...fate);
    }
    const { run } = record;
    if (
      run?.owner === rollout.owner &&
      run.powered &&
      run.phase !== "running" &&
      ["keep", "adopt"].includes(decision.action)
    ) {
      add(name, "warnings", "may be restarted from its disk, as an unfinished run is called off");
    }
  }
  const { template, powerOff } = rollout.settings.onRelease;
  for (const hardware of plan.leaving) {
    const acts = releaseActsOn(recordUnder(rollout, hardware), hardware, rollout.owner, rollout.isDeclared);
    const steps = acts ? [template && `will run ${template}`, powerOff && "will be powered off"].filter(Boolean) : [];
    add(hardware.metadata.name, "warnings", ["will be released (no longer a member)", ...steps].join(", "));
  }
  const lines = (level: keyof Announcement): string[] =>
    [...fates[level]].map(([fate, names]) => `${names.join(", ")}: ${fate}`);
  return { notes: lines("notes"), warnings: [...lines("warnings"), ...plan.warnings.map(describeProblem)] };
}
