import { sameStack, sameStackName } from "../../model/common/owner";
import { workflowName } from "../../model/record/record";
import { Run } from "../../model/record/schema";
import { bootActions } from "../../model/tinkerbell/boot";
import { viewWorkflow } from "../../model/tinkerbell/generations";
import { bootsWithUefi, withNetboot } from "../../model/tinkerbell/hardware";
import { workflowsFor } from "../../model/tinkerbell/kube-view";
import { annotationOf, ANNOTATIONS, trueCondition } from "../../model/tinkerbell/kubernetes";
import { conditionsOn } from "../../model/tinkerbell/outcome";
import { runJob } from "../bmc/jobs";
import { throttlesOf } from "../runtime/environment";
import { allDone } from "../runtime/resource";
import { RunLock } from "./lock";
import { StepResult } from "./step";
import { createWorkflow, requestOf } from "./workflows";

export const bootJobName = ({ name, attempt }: Pick<Run, "name" | "attempt">): string => `${name}-boot-${attempt}`;

/** Whether Rufio last saw the machine off, and nothing of ours can have switched it on since. */
function seemsOff({ env, hardware, run, record }: RunLock): boolean {
  const { status } = env.kube.get("Machine", hardware.metadata.namespace, hardware.spec?.bmcRef?.name ?? "") ?? {};
  const isNew =
    run.attempt === 1 && record.disk.changes === 0 && Object.values(record.claims).every(({ last }) => !last);
  return isNew && status?.powerState === "off" && trueCondition(status.conditions, "Contactable") !== undefined;
}

function openNetboot(lock: RunLock, fields: Partial<Run>): Promise<void> {
  const { toggle } = lock.run.boot;
  if (toggle) lock.note(conditionsOn.opened());
  return lock.write({ step: "boot", ...fields }, (hardware) => (toggle ? withNetboot(hardware, true) : hardware));
}

async function powerCycle(lock: RunLock): Promise<StepResult> {
  const { env, name, run } = lock;
  const { boot: options } = requestOf(lock);
  const { jobs, rehearsals } = throttlesOf(env);
  env.progress(name, "powering on", run.attempt > 1 ? `power cycle, attempt ${run.attempt}` : "power cycle");
  // Leaving out "off" saves a third of a throttled Rufio's work, which only matters while machines queue for it.
  const isQueue = (jobs.isCrowded || rehearsals.isCrowded) && env.kube.dialect?.generation.throttled;
  const mayLeaveOutOff = isQueue && options.mode === "netboot" && seemsOff(lock);
  const power = run.attempt > 1 ? "cycled" : (run.power ?? (mayLeaveOutOff ? "switchedOn" : "cycled"));
  await openNetboot(lock, { power });
  const actions = bootActions(options, bootsWithUefi(lock.hardware)).slice(power === "switchedOn" ? 1 : 0);
  lock.bmcDeadline ??= env.clock.now() + run.timeouts.bmc;
  const fault = await runJob(env, lock.hardware, bootJobName(run), actions, lock.bmcDeadline);
  if (fault && !fault.touched) lock.run = { ...lock.run, power: run.power };
  if (fault) return { retry: fault };
  lock.note(conditionsOn.jobEnded());
  return { next: "submit" };
}

/** Opens netboot and power-cycles the machine, as far as the boot options ask and the controller does not. */
export async function boot(lock: RunLock): Promise<StepResult> {
  const { byController, toggle, mode } = lock.run.boot;
  if (mode && !byController) {
    lock.env.progress(lock.name, "queued", "waiting for a turn at Rufio");
    return throttlesOf(lock.env).jobs.take(() => powerCycle(lock));
  }
  if (toggle && !byController) await openNetboot(lock, {});
  return { next: "submit" };
}

/** Creates the run's Workflow. The monorepo's server stumbles over finished ones, so ours go first. */
export async function submit(lock: RunLock): Promise<StepResult> {
  const { env, run, intent } = lock;
  if (lock.store.get(...lock.workflowRef())) return { next: "wait" };
  const { byController, boot: options } = requestOf(lock);
  const stale = workflowsFor(env.kube, lock.hardware).filter((workflow) => {
    const runBy = annotationOf(workflow, "runBy");
    const isOurs = runBy !== undefined && (sameStack(runBy, run.owner) || sameStackName(runBy, run.owner));
    const hasEnded = viewWorkflow(workflow).stage === "ended";
    return isOurs ? workflow.spec?.hardwareRef === lock.name || hasEnded : intent.overwrites && hasEnded;
  });
  await allDone(
    stale.map(({ metadata }) => lock.store.change(["Workflow", metadata.namespace, metadata.name], () => undefined)),
  );
  // With this copy, the run can be finished even if the Hardware or its record is deleted meanwhile.
  const copy = JSON.stringify({ ...lock.record, run: { ...run, step: "wait" } });
  const spec = byController ? { bootOptions: env.kube.dialect?.bootOptions(options) } : {};
  await createWorkflow(lock, workflowName(run), spec, { [ANNOTATIONS.record]: copy });
  return { next: "wait" };
}
