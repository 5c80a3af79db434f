import { Assignment } from "../model/assignment";
import { asIfFinal } from "../model/claims";
import { cloudInitVariables } from "../model/cloud-init";
import { editLayer, effectOf } from "../model/disk";
import { afterOf } from "../model/hand-over";
import { HardwareObject } from "../model/kubernetes";
import { MachineFacts } from "../model/machine-facts";
import {
  Member,
  nextTask,
  planMember,
  reportAtRest,
  runFor,
  Task,
  withAdoption,
  workflowOfRun,
} from "../model/member-plan";
import { describeOwner } from "../model/owner";
import { describeProblem, messageOf } from "../model/problems";
import { heldLayerOf, layerBy, recordOf } from "../model/record";
import { MachineRecord } from "../model/record-schema";
import { backupOf, Report } from "../model/report";
import { isUnasked, problemsOfRun } from "../model/rollout-plan";
import { freshName, switchPower } from "./bmc-jobs";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { drive, Ending } from "./run";
import { replaceRecord } from "./run-lock";
import { lookForSystems } from "./serving";
import { Workplace } from "./workplace";

/** Writes that lose a race are tried again from the top. More rounds than this mean that something is fighting us. */
const MOST_ROUNDS = 20;

/** Repeats `round` until it has a result. Each round plans anew from the records, and does one thing. */
export async function untilSettled<T>(round: () => Promise<T | undefined>): Promise<T> {
  for (let count = 0; count < MOST_ROUNDS; count++) {
    const result = await round();
    if (result !== undefined) return result;
  }
  throw new Error("the record on its Hardware keeps changing; is another `pulumi up` running?");
}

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

/** Ends a run that nobody drives. With `patient`, one that has begun is followed to its end; any other is called off. */
export async function finishRun(
  place: Workplace,
  hardware: HardwareObject,
  record: MachineRecord,
  { patient = false, leavePower = false }: { patient?: boolean; leavePower?: boolean },
): Promise<Ending | undefined> {
  const { run } = record;
  if (!run) return undefined;
  const isRunning = !run.result && workflowOfRun(place.world, hardware, record)?.stage === "running";
  return drive(place, hardware, record, run, patient && isRunning ? {} : { callOff: { leavePower } });
}

/** Does for one member what its plan says, a task at a time, until the plan has nothing more to say. */
export class MemberDriver {
  /** What each task does. One that ends the member's turn returns its report. */
  private readonly tasks: Record<Task, (member: Member) => Promise<Report | undefined>> = {
    start: (member) => this.start(member),
    resume: (member) => this.resume(member),
    callOff: async ({ hardware, record, decision }) => {
      await finishRun(this.place, hardware, record, { leavePower: decision.action === "run" && !this.obstacle() });
      return undefined;
    },
    finishOther: (member) => this.finishOther(member),
    adopt: (member) => this.write(member, withAdoption(member)),
    write: (member) => this.write(member, member.record),
    switchOn: (member) => this.switchOn(member),
    awaitReady: (member) => this.awaitReady(member),
    none: async (member) => {
      const obstacle = member.decision.action === "run" && this.obstacle();
      return { ...reportAtRest(member), ...(obstacle && { error: `not begun: ${obstacle}` }) };
    },
  };

  /** `obstacle` says why no new run may begin, if there is a reason. */
  constructor(
    private readonly place: Workplace,
    private readonly facts: MachineFacts,
    private readonly lifecycle: Lifecycle,
    private readonly name: string,
    private readonly obstacle: () => string | undefined,
  ) {}

  bringUp(): Promise<Report> {
    const { rollout } = this.facts;
    return this.place.site.exclusively(`${rollout.settings.namespace}/${this.name}`, () =>
      untilSettled(() => {
        const member = this.plan();
        return this.tasks[nextTask(member, rollout, this.obstacle())](member);
      }).catch((error: unknown) => this.failed({ error: messageOf(error) }, false)),
    );
  }

  private hardware(): HardwareObject | undefined {
    return this.place.world.get("Hardware", this.facts.rollout.settings.namespace, this.name);
  }

  private plan(): Member {
    const hardware = this.hardware();
    if (!hardware) throw new Error("checking: its Hardware was removed");
    return planMember(this.facts, hardware, this.place.clock.now());
  }

  private failed({ error = "", lost }: Ending, ran: boolean): Report {
    const { owner, reports } = this.facts.rollout;
    const hardware = this.hardware();
    const record = lost ?? (hardware && this.facts.factsOf(hardware).record);
    const backup = record ? backupOf(record, owner) : reports[this.name]?.backup;
    return { status: "failed", backup, ran: ran || undefined, error: this.place.session.redact(error) };
  }

  private ended(ending: Ending | undefined): Report | undefined {
    return ending?.error ? this.failed(ending, true) : undefined;
  }

  private async write({ hardware }: Member, record: MachineRecord): Promise<undefined> {
    await replaceRecord(this.place.site.cluster, hardware, record);
    return undefined;
  }

  private async start(member: Member): Promise<Report | undefined> {
    const { place, lifecycle } = this;
    const { hardware, situation, decision } = member;
    const { owner } = situation;
    if (isUnasked(member) && (await lookForSystems(place, [hardware]))) return undefined;
    const [problem] = problemsOfRun(this.facts, hardware, member.record, member.assignment);
    if (problem) throw new Error(`checking: ${describeProblem({ ...problem, subject: undefined })}`);
    const assignment = await withVariables(member.assignment, hardware, lifecycle);
    const isInService =
      heldLayerOf(member.record, owner)?.state === "done" && !member.record.claims[owner]?.leftCluster;
    if (isInService) await takeOutOfService(place, lifecycle, hardware, "reinstall");
    // If the run then fails before it begins, the machine is installed, yet no longer in service.
    const isDrained = isInService && lifecycle.before && lifecycle.ready;
    const record = isDrained ? editLayer(member.record, owner, { awaitingReady: true }) : member.record;
    const run = runFor(member, freshName(hardware), assignment, lifecycle.ready && true);
    const overwrites = decision.action === "run" && decision.ground === "overwrite";
    return this.ended(await drive(place, hardware, record, run, { assignment, overwrites }));
  }

  private async resume({ hardware, record, assignment, situation }: Member): Promise<Report | undefined> {
    const { run } = record;
    if (!run) return undefined;
    const hasBegun = run.result !== undefined || effectOf(run, situation.workflow) !== "none";
    const intent = hasBegun
      ? {}
      : {
          assignment: await withVariables(assignment, hardware, this.lifecycle),
          overwrites: situation.overwrite === "given",
        };
    // Taking a closing step out of bootOptions is the way out when the BMC can no longer do it.
    const wanted = assignment.boot;
    const boot = {
      ...run.boot,
      fromDisk: run.boot.fromDisk && wanted.fromDisk,
      post: wanted.post && run.boot.post,
      eject: run.failedReboots && !wanted.mode ? undefined : run.boot.eject,
    };
    // A run of 0.2.0 did not note what it came after.
    const after = { ...afterOf(situation), ...run.after };
    return this.ended(
      await drive(this.place, hardware, record, { ...run, boot, after, timeouts: situation.timeouts }, intent),
    );
  }

  private async finishOther({ hardware, record }: Member): Promise<Report | undefined> {
    this.place.progress(this.name, "checking", "finishing another resource's run");
    const ending = await finishRun(this.place, hardware, record, { patient: true });
    const { run } = recordOf(this.hardware() ?? hardware);
    if (!ending || !run || run.name !== record.run?.name) return undefined;
    const error = `checking: a run of ${describeOwner(run.owner)} is past its deadline. End it with \`revision\` or \`adopt\` there, or delete its Workflow`;
    return this.failed({ error }, false);
  }

  private async switchOn(member: Member): Promise<Report | undefined> {
    const fault = member.hardware.spec?.bmcRef && (await switchPower(this.place, member.hardware, "on"));
    if (fault) return this.failed({ error: `powering on: it is installed, but ${fault.message}` }, false);
    const now = this.plan();
    return this.write(now, { ...now.record, switchedOff: undefined });
  }

  private async awaitReady({ hardware }: Member): Promise<Report | undefined> {
    const { owner } = this.facts.rollout;
    this.place.progress(this.name, "waiting for the OS");
    try {
      await this.lifecycle.ready?.(hardware);
    } catch (cause) {
      const error = `waiting for the OS: it is installed, but ${messageOf(cause)}. The next \`up\` waits for it again`;
      return this.failed({ error }, true);
    }
    const now = this.plan();
    const maker = now.record.disk.layers.find(({ id }) => id === layerBy(asIfFinal(now.record, owner), owner)?.id)?.by;
    return this.write(now, editLayer(now.record, maker ?? owner, { awaitingReady: undefined }));
  }
}
