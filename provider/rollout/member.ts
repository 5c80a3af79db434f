import { describeOwner } from "../../model/common/owner";
import { describeProblem, messageOf } from "../../model/common/problems";
import { cloudInitVariables } from "../../model/network/cloud-init";
import { asIfFinal } from "../../model/record/claims";
import { editLayer, effectOf } from "../../model/record/disk";
import { heldLayerOf, layerBy, recordOf } from "../../model/record/record";
import { MachineRecord } from "../../model/record/schema";
import { MachineFacts } from "../../model/rollout/machine-facts";
import {
  Member,
  nextTask,
  planMember,
  reportAtRest,
  runFor,
  Task,
  withAdoption,
  workflowOfRun,
} from "../../model/rollout/member-plan";
import { isUnasked, problemsOfRun } from "../../model/rollout/plan";
import { backupOf, Report } from "../../model/rollout/report";
import { afterOf } from "../../model/run/hand-over";
import { RunRequest } from "../../model/run/request";
import { HardwareObject } from "../../model/tinkerbell/kubernetes";
import { freshName, switchPower } from "../bmc/jobs";
import { lookForSystems } from "../bmc/serving";
import { replaceRecord } from "../run/lock";
import { drive, Ending } from "../run/run";
import { RunEnvironment } from "../runtime/environment";
import { Lifecycle, takeOutOfService } from "./lifecycle";
import { mustAnswer, untilAnswer } from "./ready";

/** Writes that lose a race are tried again from the top. More rounds than this mean that something is fighting us. */
const MAX_ROUNDS = 20;

/** Repeats `round` until it has a result. Each round plans anew from the records, and does one thing. */
export async function untilSettled<T>(round: () => Promise<T | undefined>): Promise<T> {
  for (let count = 0; count < MAX_ROUNDS; count++) {
    const result = await round();
    if (result !== undefined) return result;
  }
  throw new Error("the record on its Hardware keeps changing; is another `pulumi up` running?");
}

/** Adds what the template asks to know of this machine. */
export async function withVariables(
  request: RunRequest,
  hardware: HardwareObject,
  lifecycle: Lifecycle,
): Promise<RunRequest> {
  const text = request.template?.spec?.data ?? "";
  const cloudInit = /\.cloud_/.test(text)
    ? Object.entries(cloudInitVariables(hardware)).filter(([key]) => text.includes(key))
    : [];
  const added = { ...Object.fromEntries(cloudInit), ...(await lifecycle.variables?.(hardware)) };
  if (Object.keys(added).length === 0) return request;
  return { ...request, hardwareMap: { ...added, ...request.hardwareMap }, secret: true };
}

/** Ends a run that nobody drives. With `patient`, one that has begun is followed to its end; any other is called off. */
export async function finishRun(
  env: RunEnvironment,
  hardware: HardwareObject,
  record: MachineRecord,
  { patient = false, leavePower = false }: { patient?: boolean; leavePower?: boolean },
): Promise<Ending | undefined> {
  const { run } = record;
  if (!run) return undefined;
  const isRunning = !run.result && workflowOfRun(env.kube, hardware, record)?.stage === "running";
  return drive(env, hardware, record, run, patient && isRunning ? {} : { callOff: { leavePower } });
}

/** Does for one member what its plan says, a task at a time, until the plan has nothing more to say. */
export class MemberDriver {
  /** What each task does. One that ends the member's turn returns its report. */
  private readonly tasks: Record<Task, (member: Member) => Promise<Report | undefined>> = {
    start: (member) => this.start(member),
    resume: (member) => this.resume(member),
    callOff: async ({ hardware, record, decision }) => {
      await finishRun(this.env, hardware, record, { leavePower: decision.action === "run" && !this.obstacle() });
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
    private readonly env: RunEnvironment,
    private readonly facts: MachineFacts,
    private readonly lifecycle: Lifecycle,
    private readonly name: string,
    private readonly obstacle: () => string | undefined,
  ) {}

  bringUp(): Promise<Report> {
    const { rollout } = this.facts;
    return this.env.shared.exclusively(`${rollout.settings.namespace}/${this.name}`, () =>
      untilSettled(() => {
        const member = this.plan();
        return this.tasks[nextTask(member, rollout, this.obstacle())](member);
      }).catch((error: unknown) => this.failed({ error: messageOf(error) }, false)),
    );
  }

  private hardware(): HardwareObject | undefined {
    return this.env.kube.get("Hardware", this.facts.rollout.settings.namespace, this.name);
  }

  private plan(): Member {
    const hardware = this.hardware();
    if (!hardware) throw new Error("checking: its Hardware was removed");
    return planMember(this.facts, hardware, this.env.clock.now());
  }

  private failed({ error = "", lost }: Ending, ran: boolean): Report {
    const { owner, reports } = this.facts.rollout;
    const hardware = this.hardware();
    const record = lost ?? (hardware && this.facts.factsOf(hardware).record);
    const backup = record ? backupOf(record, owner) : reports[this.name]?.backup;
    return { status: "failed", backup, ran: ran || undefined, error: this.env.command.redact(error) };
  }

  private ended(ending: Ending | undefined): Report | undefined {
    return ending?.error ? this.failed(ending, true) : undefined;
  }

  private async write({ hardware }: Member, record: MachineRecord): Promise<undefined> {
    await replaceRecord(this.env.shared.store, hardware, record);
    return undefined;
  }

  private async start(member: Member): Promise<Report | undefined> {
    const { env, lifecycle } = this;
    const { hardware, situation, decision } = member;
    const { owner } = situation;
    if (isUnasked(member) && (await lookForSystems(env, [hardware]))) return undefined;
    const [problem] = problemsOfRun(this.facts, hardware, member.record, member.request);
    if (problem) throw new Error(`checking: ${describeProblem({ ...problem, subject: undefined })}`);
    const request = await withVariables(member.request, hardware, lifecycle);
    const isInService =
      heldLayerOf(member.record, owner)?.state === "done" && !member.record.claims[owner]?.leftCluster;
    const awaitsAnswer = (await mustAnswer(env, member, this.facts.rollout.settings)) || undefined;
    if (isInService) await takeOutOfService(env, lifecycle, hardware, "reinstall");
    // If the run then fails before it begins, the machine is installed, yet no longer in service.
    const isDrained = isInService && lifecycle.before && lifecycle.ready;
    const record = isDrained ? editLayer(member.record, owner, { awaitingReady: true }) : member.record;
    const run = runFor(member, freshName(hardware), request, {
      awaitsAnswer,
      awaitsReady: awaitsAnswer ?? (lifecycle.ready && true),
    });
    const overwrites = decision.action === "run" && decision.ground === "overwrite";
    return this.ended(await drive(env, hardware, record, run, { request, overwrites }));
  }

  private async resume({ hardware, record, request, situation }: Member): Promise<Report | undefined> {
    const { run } = record;
    if (!run) return undefined;
    const hasBegun = run.result !== undefined || effectOf(run, situation.workflow) !== "none";
    const intent = hasBegun
      ? {}
      : {
          request: await withVariables(request, hardware, this.lifecycle),
          overwrites: situation.overwrite === "given",
        };
    // Taking a closing step out of bootOptions is the way out when the BMC can no longer do it.
    const wanted = request.boot;
    const boot = {
      ...run.boot,
      fromDisk: run.boot.fromDisk && wanted.fromDisk,
      post: wanted.post && run.boot.post,
      eject: run.failedReboots && !wanted.mode ? undefined : run.boot.eject,
    };
    // A run of 0.2.0 did not note what it came after.
    const after = { ...afterOf(situation), ...run.after };
    return this.ended(
      await drive(this.env, hardware, record, { ...run, boot, after, timeouts: situation.timeouts }, intent),
    );
  }

  private async finishOther({ hardware, record }: Member): Promise<Report | undefined> {
    this.env.progress(this.name, "checking", "finishing another resource's run");
    const ending = await finishRun(this.env, hardware, record, { patient: true });
    const { run } = recordOf(this.hardware() ?? hardware);
    if (!ending || !run || run.name !== record.run?.name) return undefined;
    const error = `checking: a run of ${describeOwner(run.owner)} is past its deadline. End it with \`revision\` or \`adopt\` there, or delete its Workflow`;
    return this.failed({ error }, false);
  }

  private async switchOn(member: Member): Promise<Report | undefined> {
    const fault = member.hardware.spec?.bmcRef && (await switchPower(this.env, member.hardware, "on"));
    if (fault) return this.failed({ error: `powering on: it is installed, but ${fault.message}` }, false);
    const now = this.plan();
    return this.write(now, { ...now.record, switchedOff: undefined });
  }

  private async awaitReady(member: Member): Promise<Report | undefined> {
    const { hardware, record } = member;
    const { owner, settings } = this.facts.rollout;
    const { answered } = layerBy(asIfFinal(record, owner), owner) ?? {};
    const isAsked = answered === false && settings.ready !== false;
    this.env.progress(this.name, "waiting for the OS");
    try {
      if (isAsked) await untilAnswer(this.env, member, settings);
      await this.lifecycle.ready?.(hardware);
    } catch (cause) {
      const error = `waiting for the OS: it is installed, but ${messageOf(cause)}. The next \`up\` waits for it again`;
      return this.failed({ error }, true);
    }
    const now = this.plan();
    const maker = now.record.disk.layers.find(({ id }) => id === layerBy(asIfFinal(now.record, owner), owner)?.id)?.by;
    return this.write(
      now,
      editLayer(now.record, maker ?? owner, { awaitingReady: undefined, answered: isAsked || answered || undefined }),
    );
  }
}
