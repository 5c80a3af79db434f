import pLimit from "p-limit";
import { describeProblem, listLines, messageOf } from "../../model/common/problems";
import { heldLayerOf } from "../../model/record/record";
import { hasWork, Member, reportAtRest } from "../../model/rollout/member-plan";
import { Memory } from "../../model/rollout/memory";
import { leftWaiting, memoryOf, Outsider, RolloutPlan, waitingRuns, writesOf } from "../../model/rollout/plan";
import { backupOf, Report } from "../../model/rollout/report";
import { unavailableLimit } from "../../model/settings/rollout-spec";
import { replaceRecord } from "../run/lock";
import { RunEnvironment } from "../runtime/environment";
import { collectGarbage } from "../runtime/garbage";
import { Progress } from "../runtime/progress";
import { allDone } from "../runtime/resource";
import { Lifecycle } from "./lifecycle";
import { finishRun, MemberDriver, untilSettled } from "./member";
import { release } from "./release";

export interface RolloutResult {
  reports: Record<string, Report>;
  memory: Memory;
  refusal: string;
}

/** Claims the members, and restores records. A claim that is lost to another pool means a new plan. */
function claim({ shared }: RunEnvironment, planner: () => Promise<RolloutPlan>): Promise<RolloutPlan> {
  return untilSettled(async () => {
    const plan = await planner();
    const written = await allDone(
      writesOf(plan).map(({ hardware, record }) => replaceRecord(shared.store, hardware, record)),
    );
    return written.every(Boolean) ? plan : undefined;
  });
}

/** Runs that are under way go first, then machines that are out of service already, then new ones. */
function urgencyOf({ record, situation: { owner } }: Member): number {
  const layer = heldLayerOf(record, owner);
  const lastWentWell = (record.claims[owner]?.last?.state ?? "STATE_SUCCESS") === "STATE_SUCCESS";
  if (record.run) return 0;
  if (!layer) return 2;
  return layer.state === "done" && !layer.awaitingReady && lastWentWell ? 3 : 1;
}

/** Brings every member to "has run this", and releases the machines that have left. It returns failures. */
export async function schedule(
  env: RunEnvironment,
  lifecycle: Lifecycle,
  track: (names: string[]) => Progress,
  blockedBy: string,
  planner: () => Promise<RolloutPlan>,
): Promise<RolloutResult> {
  const plan = await claim(env, planner);
  const { facts } = plan;
  const { owner, lease, settings } = facts.rollout;
  const { redact } = env.command;
  const refusal = plan.problems.length > 0 ? redact(listLines(plan.problems.map(describeProblem))) : "";
  const halt = refusal ? "the resource was refused" : blockedBy ? `${blockedBy} did not succeed` : settings.paused;
  const reports = new Map(plan.members.map((member) => [member.name, reportAtRest(member)]));
  const busy = plan.members.filter((member) => hasWork(member, facts.rollout));
  const leaving = refusal || blockedBy ? [] : plan.leaving;
  const progress = track([...busy, ...leaving].map(({ name }) => name));
  const finish = (name: string, report: Report): void => {
    reports.set(name, report);
    progress.set(name, report.status === "succeeded" ? "done" : report.status);
  };

  const { concurrency, maxFailures } = settings.rollout;
  const oneByOne = settings.serial && pLimit(1);
  const sideBySide = oneByOne ?? pLimit(concurrency);
  const inTurn = oneByOne ?? pLimit(Math.min(concurrency, unavailableLimit(settings.rollout, plan.members.length)));
  const releases = oneByOne ?? pLimit(concurrency);
  const setbacks: string[] = [];
  const stopped = (): string | undefined =>
    setbacks.length > (settings.serial ? 0 : maxFailures)
      ? `the rollout stopped after ${setbacks.join(", ")} failed; the next \`up\` resumes it`
      : undefined;
  const bringUp = ({ name, record, decision }: Member): Promise<void> => {
    const layer = heldLayerOf(record, owner);
    // A machine that only comes back, or is adopted, takes nothing out of service.
    const isCalm = ["keep", "adopt"].includes(decision.action) && !layer?.awaitingReady;
    const rolls = settings.serial ?? (layer?.served && !isCalm);
    return (rolls ? inTurn : sideBySide)(async () => {
      const obstacle = (): string | undefined => halt ?? (rolls ? stopped() : undefined);
      const report = await new MemberDriver(env, facts, lifecycle, name, obstacle).bringUp();
      if (rolls && report.status === "failed") setbacks.push(name);
      finish(name, report);
    });
  };
  const letGo = ({ name, record }: Outsider): Promise<void> =>
    releases(async () => {
      try {
        await release(env, name, { lease, settings, lifecycle, how: "released" });
        progress.set(name, "released");
      } catch (cause) {
        if (settings.serial) setbacks.push(name);
        const hardware = env.kube.get("Hardware", settings.namespace, name);
        const backup = backupOf(hardware ? facts.factsOf(hardware).record : record, owner);
        finish(name, {
          status: "failed",
          leaving: true,
          backup,
          error: redact(`release: ${messageOf(cause)}. It stays held`),
        });
      }
    });
  // Members' runs are called off by their drivers, and those of machines that leave by their release.
  const stranded = refusal || blockedBy ? waitingRuns(plan).filter(({ name }) => !reports.has(name)) : [];
  await allDone(
    stranded.map(({ name }) => {
      const hardware = env.kube.get("Hardware", settings.namespace, name);
      return Promise.resolve(hardware && finishRun(env, hardware, facts.factsOf(hardware).record, {}));
    }),
  );
  // Where machines change one by one, those that leave go first: etcd takes no new member while one is dead.
  await allDone([...leaving.map(letGo), ...busy.toSorted((a, b) => urgencyOf(a) - urgencyOf(b)).map(bringUp)]);
  if (busy.length + leaving.length > 0) progress.flush();
  for (const [name, report] of refusal || blockedBy ? leftWaiting(plan) : [])
    if (!reports.has(name)) reports.set(name, report);
  // Before the Hardware of those that left may go, and their records with it.
  const memory = memoryOf(plan, new Set(reports.keys()));
  if (leaving.length > 0) await collectGarbage(env.shared, env.kube, [settings.namespace]);

  for (const { subject = "", ...problem } of plan.problems) {
    const report = reports.get(subject);
    const error = redact(`checking: ${describeProblem(problem)}`);
    if (report?.status === "skipped") reports.set(subject, { ...report, status: "failed", error });
  }
  return { reports: Object.fromEntries(reports), memory, refusal };
}
