import pLimit from "p-limit";
import { describeProblem, listLines, messageOf } from "../model/problems";
import { entryOf, recordOf, withEntry } from "../model/record";
import { Report } from "../model/report";
import { Member, needsWriting, recordUnder, Rollout, RolloutPlan } from "../model/rollout-plan";
import { unavailableLimit } from "../model/rollout-spec";
import { replaceRecord, Workplace } from "./hold";
import { Lifecycle } from "./lifecycle";
import { MemberDriver, MOST_ROUNDS, reportAtRest } from "./member";
import { Progress } from "./progress";
import { release } from "./release";
import { allDone } from "./resource";
import { sweep } from "./sweep";

export type Planner = () => RolloutPlan;

export interface Rolled {
  reports: Record<string, Report>;
  refusal: string;
}

/** Whether a member needs more than a look. */
export function hasWork(member: Member, { owner, settings }: Rollout): boolean {
  const { decision, record } = member;
  if (record.run?.owner === owner || needsWriting(member)) return true;
  if (decision.action === "run") return !settings.paused;
  return decision.action !== "keep" || entryOf(record, owner)?.success?.awaitingReady === true;
}

/** Claims the members, and inherits or restores their entries. A claim that is lost to another pool means a new plan. */
async function claim(place: Workplace, rollout: Rollout, planner: Planner): Promise<RolloutPlan> {
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const plan = planner();
    const isOurs = ({ record }: Member): boolean => entryOf(record, rollout.owner)?.goal !== undefined;
    const due = plan.members.filter((member) => needsWriting(member) && (plan.problems.length === 0 || isOurs(member)));
    const written = await allDone(
      due.map(({ hardware, record }) => replaceRecord(place.site.cluster, hardware, record)),
    );
    if (!written.every(Boolean)) continue;
    for (const { name, decision } of plan.members) {
      if (decision.action !== "refuse" && plan.problems.length === 0)
        place.site.inheritances.delete(`${rollout.settings.namespace}/${name}`);
    }
    return plan;
  }
  throw new Error("the machines' records keep changing; is another `pulumi up` running?");
}

/** Puts our entries under our present name, and drops the marks of machines that the Pulumi state has forgotten. */
async function tidyRecords({ world, site }: Workplace, rollout: Rollout): Promise<void> {
  const { owner, settings, reports } = rollout;
  const writes = world.list("Hardware", settings.namespace).flatMap((hardware) => {
    const record = recordUnder(rollout, hardware);
    const isForgotten = record.owners[owner]?.released && !Object.hasOwn(reports, hardware.metadata.name);
    const next = isForgotten ? withEntry(record, owner, undefined) : record;
    return next === recordOf(hardware) ? [] : replaceRecord(site.cluster, hardware, next);
  });
  await allDone(writes);
}

/** Brings every member to "has run this", and releases the machines that have left. It returns failures. */
export async function roll(
  place: Workplace,
  rollout: Rollout,
  lifecycle: Lifecycle,
  track: (names: string[]) => Progress,
  blockedBy: string,
  planner: Planner,
): Promise<Rolled> {
  const { owner, settings } = rollout;
  await tidyRecords(place, rollout);
  const plan = await claim(place, rollout, planner);
  await allDone(
    plan.passedOver.map((hardware) =>
      replaceRecord(place.site.cluster, hardware, { ...recordOf(hardware), saidInstalled: true }),
    ),
  );
  const refusal = plan.problems.length > 0 ? place.session.redact(listLines(plan.problems.map(describeProblem))) : "";
  const halt = refusal ? "the resource was refused" : blockedBy ? `${blockedBy} did not succeed` : settings.paused;
  const reports = new Map<string, Report>();
  const busy = plan.members.filter((member) => hasWork(member, rollout));
  const leaving = refusal || blockedBy ? [] : plan.leaving;
  const progress = track([...busy.map(({ name }) => name), ...leaving.map(({ metadata }) => metadata.name)]);
  const finish = (name: string, report: Report): void => {
    reports.set(name, report);
    progress.set(name, report.status === "succeeded" ? "done" : report.status);
  };

  const isReinstall = ({ record }: Member): boolean => entryOf(record, owner)?.served === true;
  // Machines that are out of service already take the first turns.
  const isServing = ({ record }: Member): boolean => {
    const entry = entryOf(record, owner);
    return (
      entry?.success !== undefined &&
      !entry.success.awaitingReady &&
      !record.run &&
      (entry.last?.state ?? "STATE_SUCCESS") === "STATE_SUCCESS"
    );
  };
  const urgency = (member: Member): number =>
    member.record.run ? 0 : isServing(member) ? 3 : entryOf(member.record, owner)?.goal ? 1 : 2;
  const ordered = busy.toSorted((a, b) => urgency(a) - urgency(b));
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
  const bringUp = (member: Member): Promise<void> => {
    const rolls = settings.serial ?? isReinstall(member);
    return (rolls ? inTurn : sideBySide)(async () => {
      const report = await new MemberDriver(place, rollout, lifecycle, member.name).bringUp(
        () => halt ?? (rolls ? stopped() : undefined),
      );
      if (rolls && report.status === "failed") setbacks.push(member.name);
      finish(member.name, report);
    });
  };
  const letGo = async (name: string): Promise<void> => {
    try {
      await releases(() =>
        release(place, name, { settings, lifecycle, leavesMark: true }).catch((error: unknown) => {
          if (settings.serial) setbacks.push(name);
          throw error;
        }),
      );
      progress.set(name, "released");
    } catch (error) {
      const hardware = place.world.get("Hardware", settings.namespace, name);
      const entry = hardware && entryOf(recordOf(hardware), owner);
      finish(name, {
        status: "failed",
        leaving: true,
        entry,
        error: place.session.redact(`release: ${messageOf(error)}. It stays held`),
      });
    }
  };
  // Where machines change one by one, those that leave go first: etcd takes no new member while one is dead.
  await allDone([...leaving.map(({ metadata }) => letGo(metadata.name)), ...ordered.map(bringUp)]);
  if (busy.length + leaving.length > 0) progress.flush();
  if (leaving.length > 0) await sweep(place.site, place.world, [settings.namespace]);

  const result = new Map(
    plan.members.map((member) => [member.name, reports.get(member.name) ?? reportAtRest(member, rollout)]),
  );
  for (const [name, report] of reports) result.set(name, report);
  if (refusal || blockedBy) {
    // Nothing was let go, so nothing is forgotten.
    for (const [name, { entry }] of Object.entries(rollout.reports))
      if (!result.has(name) && entry) result.set(name, { status: "skipped", leaving: true, entry });
  }
  for (const { subject = "", ...problem } of plan.problems) {
    const report = result.get(subject);
    if (report?.status === "skipped")
      result.set(subject, {
        ...report,
        status: "failed",
        error: place.session.redact(`check: ${describeProblem(problem)}`),
      });
  }
  return { reports: Object.fromEntries(result), refusal };
}
