import { WorkflowView } from "./generations";
import { describeOwner, nameOf, Owner, sameStack } from "./owner";
import { someNames } from "./problems";
import { Entry, entryOf, Goal, MachineRecord, othersOf, REVISIONS, Run } from "./record";
import { Timeouts } from "./rollout-spec";

/** Everything that decides whether one machine runs. */
export interface Situation {
  owner: Owner;
  record: MachineRecord;
  /** The Workflow of the record's run, if it exists. */
  workflow?: Pick<WorkflowView, "stage" | "state" | "started" | "startedAt">;
  now: number;
  timeouts: Timeouts;
  goal: Goal;
  boot?: Pick<Run["boot"], "toggle" | "mode" | "byController">;
  adopt: boolean;
  external?: true;
  overwrite: boolean;
  after: string[];
  rerunOnChange: boolean;
  protect: boolean;
  isDeclared: (owner: Owner) => boolean;
  /** Signs of use that are not in the record, each as a phrase. */
  foreignUse: string[];
}

/** `row` is the row of the table in docs/when-machines-run.md. */
export type Decision = { row: number } & (
  | { action: "wait"; holder: Owner }
  | { action: "attach" }
  | { action: "run"; reason: string; reinstall: boolean }
  | { action: "adopt" }
  | { action: "keep"; outdated: boolean }
  | { action: "inherit"; from: Owner }
  | { action: "stuck" }
  | { action: "refuse"; reason: string }
);

export function hasStarted(run: Run, workflow: Situation["workflow"]): boolean {
  if (run.result) return run.result.started;
  // A Workflow that vanished unseen may have run.
  return run.phase === "running" || (workflow ? workflow.started : run.phase === "wait");
}

export function deadlineOf(
  run: Run,
  { workflow, timeouts, now }: Pick<Situation, "workflow" | "timeouts" | "now">,
): number {
  const since = Date.parse(run.since);
  if (run.phase === "running") return since + timeouts.run;
  if (workflow?.started) return (workflow.startedAt ?? now) + timeouts.run;
  return since + timeouts.boot + (run.phase === "boot" || run.boot.byController ? timeouts.bmc : 0);
}

export function sharesMac(recorded: Goal | undefined, macs: string[]): boolean {
  return !recorded?.macs.length || recorded.macs.some((mac) => macs.includes(mac));
}

function newRevision(goal: Goal, recorded: Goal | undefined): string | undefined {
  const key = REVISIONS.find((k) => goal[k] !== undefined && goal[k] !== recorded?.[k]);
  const member = goal.memberRevision?.startsWith("image:") ? "its image URL" : "its own `revision`";
  return key && `${key === "memberRevision" ? member : "`revision`"} is new`;
}

function isOutdated(goal: Goal, recorded: Goal | undefined): boolean {
  // Only digests that were made alike can be compared, and doubt must not look like a change.
  const comparable = (["secretDigest", "digest"] as const).find(
    (key) => goal[key] && goal[key].split(":")[0] === recorded?.[key]?.split(":")[0],
  );
  return comparable !== undefined && goal[comparable] !== recorded?.[comparable];
}

function rerun(situation: Situation, row: number, reason: string): Decision {
  if (!situation.protect) return { row, action: "run", reason, reinstall: true };
  return {
    row,
    action: "refuse",
    reason: `${reason}, but the resource is protected. Set \`protect: false\` to reinstall`,
  };
}

/** Rows 9 to 11: we have never started anything on this machine. */
function decideForNewcomer(situation: Situation): Decision {
  const { owner, record, after, isDeclared, goal } = situation;
  const others = othersOf(record, owner);
  const neighbours = others.filter(([other]) => sameStack(owner, other));
  const isNamed = ([other]: [Owner, Entry]): boolean => after.includes(nameOf(other));
  const gone = neighbours.filter((pair) => !isDeclared(pair[0]) && !isNamed(pair));
  const [from, former] = gone.find(([, entry]) => entry.goal?.digest === goal.digest) ?? gone[0] ?? [];
  if (from) {
    if (!former?.success || !newRevision(goal, former.goal)) return { row: 9, action: "inherit", from };
    const reason =
      `was installed by ${describeOwner(from)}, which is no longer declared, under another \`revision\`. To rename it, ` +
      `keep that revision for one \`up\`, or use \`adopt\`; to reinstall, add "${nameOf(from)}" to \`after\``;
    return { row: 9, action: "refuse", reason };
  }
  const users = neighbours.filter(([, entry]) => entry.success);
  if (users.some(isNamed)) return { row: 9, action: "run", reason: "it is next, by `after`", reinstall: false };
  if (users[0]) {
    const [user] = users[0];
    const reason = `is installed by ${describeOwner(user)}. To run this on it as well, add "${nameOf(user)}" to \`after\``;
    return { row: 9, action: "refuse", reason };
  }
  const strangers = others.filter(([other]) => !sameStack(owner, other));
  const uses = [...strangers.map(([other]) => `it is recorded for ${describeOwner(other)}`), ...situation.foreignUse];
  if (uses.length === 0) {
    return entryOf(record, owner)?.last
      ? { row: 8, action: "run", reason: "its last run failed", reinstall: false }
      : { row: 11, action: "run", reason: "first run", reinstall: false };
  }
  if (situation.overwrite) return { row: 10, action: "run", reason: "it is named in `overwrite`", reinstall: false };
  const reason = `may hold someone's data: ${someNames(uses, 3)}. Name it in \`adopt\` to keep that, or in \`overwrite\` to erase it`;
  return { row: 10, action: "refuse", reason };
}

/** Rows 3 to 11, for an entry that already reflects any unfinished run. */
function decideAtRest(situation: Situation, entry: Entry | undefined, stuck: boolean): Decision {
  const { goal } = situation;
  if (situation.external ?? entry?.external) {
    return situation.external === entry?.external && entry?.success
      ? { row: 6, action: "keep", outdated: false }
      : { row: 4, action: "adopt" };
  }
  const revision = entry?.goal && newRevision(goal, entry.goal);
  const adopts = situation.adopt && !entry?.inAdopt;
  if (entry?.displacedBy && !adopts && !(situation.overwrite && (revision || !entry.goal))) {
    const ways = "Remove it here, or take it back with `overwrite` and a new `revision`";
    return { row: 10, action: "refuse", reason: `was taken over by ${describeOwner(entry.displacedBy)}. ${ways}` };
  }
  if (revision && !(entry?.displacedBy && adopts)) {
    return entry?.served || entry?.displacedBy || stuck
      ? rerun(situation, 3, revision)
      : { row: 3, action: "run", reason: revision, reinstall: false };
  }
  if (adopts && situation.record.wiped) {
    const ways =
      "Take it out of `adopt` to install it; if it was installed since by other means, remove its Hardware's record";
    return {
      row: 4,
      action: "refuse",
      reason: `was wiped when it was released, so there is nothing to adopt. ${ways}`,
    };
  }
  if (adopts) return { row: 4, action: "adopt" };
  if (entry?.goal && !stuck && !sharesMac(entry.goal, goal.macs) && entry.success) {
    const anew = situation.adopt ? " anew (take it out for one `up --skip-preview`)" : "";
    const ways = `Set a new \`revision\` to install it, or name it in \`adopt\`${anew} if it is installed`;
    return { row: 5, action: "refuse", reason: `has no MAC in common with the machine that was installed. ${ways}` };
  }
  if (entry?.success) {
    const outdated = isOutdated(goal, entry.goal);
    const pools = entry.goal?.poolDigest;
    const onlyLostOverride =
      goal.poolDigest === undefined && pools !== undefined && !isOutdated(goal, { macs: [], digest: pools });
    if (outdated && situation.rerunOnChange && !onlyLostOverride) {
      return rerun(situation, 6, "its template or inputs changed, and `rerunOnChange` is set");
    }
    return { row: 6, action: "keep", outdated };
  }
  if (stuck) return { row: 7, action: "stuck" };
  if (entry?.served) return rerun(situation, 8, "its last run failed");
  if (entry?.goal) return { row: 8, action: "run", reason: "its last run failed", reinstall: false };
  return decideForNewcomer(situation);
}

function decideWithOwnRun(situation: Situation, run: Run, entry: Entry | undefined): Decision {
  const { workflow, goal, now } = situation;
  const succeeded = run.result ? run.result.succeeded : workflow?.state === "STATE_SUCCESS";
  if (succeeded) return { row: 2, action: "attach" };
  if (run.result) return decideAtRest(situation, entry, false);
  const live = workflow?.stage !== "ended" && now <= deadlineOf(run, situation);
  if (!hasStarted(run, workflow)) {
    const decision = decideAtRest(situation, entry, false);
    const { boot = run.boot } = situation;
    const bootsAlike = (["toggle", "mode", "byController"] as const).every((key) => boot[key] === run.boot[key]);
    const stillWanted =
      decision.action === "run" && bootsAlike && !newRevision(goal, run.goal) && !isOutdated(goal, run.goal);
    return live && stillWanted && run.purpose === "install" ? { row: 2, action: "attach" } : decision;
  }
  if (live) return { row: 2, action: "attach" };
  const voided: Entry = {
    lease: "",
    ...entry,
    goal: { ...entry?.goal, ...run.goal },
    success: undefined,
    displacedBy: undefined,
  };
  return decideAtRest(situation, voided, workflow?.stage === "running");
}

/** Whether a machine runs. Every component decides with this, and the first row that matches wins. */
export function decide(situation: Situation): Decision {
  const { owner, record } = situation;
  const { run } = record;
  const entry = entryOf(record, owner);
  if (!run) return decideAtRest(situation, entry, false);
  if (run.owner === owner) return decideWithOwnRun(situation, run, entry);
  const atRest = decideAtRest(situation, entry, false);
  if (sameStack(owner, run.owner)) {
    // The holder may be waiting for us, so one that has nothing to do here does not wait for it.
    const standsAside = atRest.action === "inherit" || (atRest.action === "keep" && run.purpose === "install");
    return standsAside ? atRest : { row: 1, action: "wait", holder: run.owner };
  }
  const expired = situation.now > deadlineOf(run, situation);
  if (expired && situation.overwrite && atRest.action === "run") return atRest;
  const ways = expired ? "Run `up` or `destroy` there, or name it in `overwrite`" : "Try again when it has ended";
  return {
    row: 1,
    action: "refuse",
    reason: `is held by a run of ${describeOwner(run.owner)}, since ${run.since}. ${ways}`,
  };
}
