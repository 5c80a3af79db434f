import { Assignment } from "../model/assignment";
import { cloudInitVariables } from "../model/cloud-init";
import { hasStarted } from "../model/decide";
import { HardwareObject } from "../model/kubernetes";
import { preflight } from "../model/preflight";
import { describeProblem, messageOf, refuseAny } from "../model/problems";
import { adopted, entryOf, MachineRecord, recordOf, withEntry } from "../model/record";
import { Report } from "../model/report";
import { isListed } from "../model/rollout-spec";
import { Member, needsWriting, planMember, Rollout, workflowOfRun } from "../model/rollout-plan";
import { replaceRecord, Workplace } from "./hold";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { abandon, drive, Ending, newRun, Order } from "./run";

/** Writes that lose a race are tried again from the top. More rounds than this mean that something is fighting us. */
export const MOST_ROUNDS = 20;

/** Adds what the template asks to know of this machine. */
export async function withVariables(
  assignment: Assignment,
  hardware: HardwareObject,
  lifecycle: Lifecycle,
): Promise<Assignment> {
  const text = assignment.template?.spec?.data ?? "";
  const cloudInit = /\.cloud_/.test(text)
    ? Object.entries(cloudInitVariables(hardware)).filter(([key]) => text.includes(key))
    : [];
  const added = { ...Object.fromEntries(cloudInit), ...(await lifecycle.variables?.(hardware)) };
  if (Object.keys(added).length === 0) return assignment;
  return { ...assignment, hardwareMap: { ...added, ...assignment.hardwareMap }, secret: true };
}

/** Brings a run that nobody drives to its end: one that has begun is followed, and one that has not is called off. */
export async function finishRun(
  place: Workplace,
  hardware: HardwareObject,
  record: MachineRecord,
  patient: boolean,
  leavePower: boolean,
): Promise<void> {
  const { run } = record;
  if (!run) return;
  const workflow = workflowOfRun(place.world, hardware);
  if (patient && !run.result && workflow && hasStarted(run, workflow)) {
    await drive(place, hardware, record, run);
    return;
  }
  await abandon(place, hardware, record, run, workflow?.state === "STATE_SUCCESS", leavePower);
}

export function reportAtRest({ decision, record }: Member, rollout: Rollout): Report {
  const entry = entryOf(record, rollout.owner);
  if (decision.action === "keep" && !entry?.success?.awaitingReady)
    return { status: "succeeded", entry, outdated: decision.outdated || undefined };
  if (decision.action === "refuse") return { status: "failed", entry, error: `check: ${decision.reason}` };
  return { status: "skipped", entry };
}

/** Does for one member whatever the decision table says, until it has nothing more to say. */
export class MemberDriver {
  constructor(
    private readonly place: Workplace,
    private readonly rollout: Rollout,
    private readonly lifecycle: Lifecycle,
    private readonly name: string,
  ) {}

  private plan(): Member {
    const { world } = this.place;
    const hardware = world.get("Hardware", this.rollout.settings.namespace, this.name);
    if (!hardware) throw new Error("check: its Hardware was removed");
    return planMember(this.rollout, world, hardware, Date.now());
  }

  private failed(error: string, ran: boolean): Report {
    const hardware = this.place.world.get("Hardware", this.rollout.settings.namespace, this.name);
    const entry = hardware ? entryOf(recordOf(hardware), this.rollout.owner) : this.rollout.reports[this.name]?.entry;
    return { status: "failed", entry, ran: ran || undefined, error: this.place.session.redact(error) };
  }

  /** `obstacle` says why no new run may begin, if there is a reason. */
  bringUp(obstacle: () => string | undefined): Promise<Report> {
    return this.place.site.exclusively(`${this.rollout.settings.namespace}/${this.name}`, async () => {
      try {
        for (let round = 0; round < MOST_ROUNDS; round++) {
          const report = await this.step(this.plan(), obstacle);
          if (report) return report;
        }
        return this.failed("check: its record keeps changing; is another `pulumi up` running?", false);
      } catch (error) {
        return this.failed(messageOf(error), false);
      }
    });
  }

  private async step(member: Member, obstacle: () => string | undefined): Promise<Report | undefined> {
    const { place, rollout } = this;
    const { hardware, record, decision } = member;
    const { run } = record;
    const afterRun = (ending: Ending | undefined): Report | undefined =>
      ending?.error ? this.failed(ending.error, true) : undefined;
    if (run && (decision.action === "attach" || decision.action === "stuck")) {
      const hasBegun = run.result !== undefined || hasStarted(run, workflowOfRun(place.world, hardware));
      if (!hasBegun && obstacle()) return finishRun(place, hardware, record, false, false).then(() => undefined);
      const order = hasBegun ? undefined : await this.order(member);
      // Taking a closing step out of bootOptions is the way out when the BMC can no longer do it.
      const wanted = member.assignment.boot;
      const boot = {
        ...run.boot,
        fromDisk: run.boot.fromDisk && wanted.fromDisk,
        post: wanted.post && run.boot.post,
        eject: run.failedCloses && !wanted.mode ? undefined : run.boot.eject,
      };
      return afterRun(await drive(place, hardware, record, { ...run, boot }, order));
    }
    if (run && decision.action === "wait") {
      place.progress(this.name, "wait", "finishing another resource's run");
      await finishRun(place, hardware, record, true, false);
      const stuck = this.plan().record.run?.name === run.name;
      return stuck
        ? this.failed(
            `check: a run of ${run.owner} is past its deadline; end it with \`revision\` or \`adopt\` there`,
            false,
          )
        : undefined;
    }
    const reason = decision.action === "run" ? obstacle() : undefined;
    const isRunning = workflowOfRun(place.world, hardware)?.stage === "running";
    const clears = decision.action === "adopt" || (decision.action === "run" && !reason);
    if (run && (clears || (run.owner === rollout.owner && !isRunning))) {
      await finishRun(place, hardware, record, false, decision.action === "run" && !reason);
      return undefined;
    }
    if (decision.action === "run" && !reason) return afterRun(await this.begin(member));
    if (decision.action === "adopt") return this.adopt(member);
    if (needsWriting(member) && !(await replaceRecord(place.site.cluster, hardware, record))) return undefined;
    if (decision.action === "keep" && entryOf(record, rollout.owner)?.success?.awaitingReady)
      return this.awaitReady(member);
    return { ...reportAtRest(member, rollout), ...(reason && { error: `not begun: ${reason}` }) };
  }

  private async order({ assignment, hardware }: Member): Promise<Order> {
    const overwrites = isListed(this.rollout.selection.overwrite, this.name);
    return { assignment: await withVariables(assignment, hardware, this.lifecycle), overwrites };
  }

  private async begin(member: Member): Promise<Ending | undefined> {
    const { place, rollout, lifecycle } = this;
    const { owner, lease } = rollout;
    const { hardware, record } = member;
    const [problem] = preflight(place.world, owner, hardware, member.assignment);
    if (problem) refuseAny([{ subject: "check", message: describeProblem({ ...problem, subject: undefined }) }]);
    const order = await this.order(member);
    const entry = entryOf(record, owner);
    if (entry?.success) await takeOutOfService(place, lifecycle, hardware, "reinstall");
    const run = newRun(place, hardware, order.assignment, lifecycle.ready !== undefined);
    // If the run then fails before it begins, the machine is installed, yet no longer in service.
    const drained =
      entry?.success && lifecycle.before && lifecycle.ready
        ? { ...entry, success: { ...entry.success, awaitingReady: true as const } }
        : entry;
    return drive(place, hardware, withEntry(record, owner, drained ?? { lease }), run, order);
  }

  private async adopt({ hardware, record, assignment }: Member): Promise<undefined> {
    const { owner, lease } = this.rollout;
    await replaceRecord(
      this.place.site.cluster,
      hardware,
      adopted(record, owner, entryOf(record, owner) ?? { lease }, assignment.goal, this.rollout.settings.external),
    );
    return undefined;
  }

  private async awaitReady({ hardware }: Member): Promise<Report | undefined> {
    const { owner } = this.rollout;
    this.place.progress(this.name, "ready", "waiting until it is back");
    try {
      await this.lifecycle.ready?.(hardware);
    } catch (error) {
      return this.failed(`ready: it is installed, but ${messageOf(error)}. The next \`up\` waits for it again`, true);
    }
    const { hardware: current, record } = this.plan();
    const entry = entryOf(record, owner);
    if (entry?.success) {
      await replaceRecord(
        this.place.site.cluster,
        current,
        withEntry(record, owner, { ...entry, success: { ...entry.success, awaitingReady: undefined } }),
      );
    }
    return undefined;
  }
}
