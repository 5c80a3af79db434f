import { bootActions } from "../model/boot";
import { viewWorkflow } from "../model/generations";
import { bootsWithUefi, withNetboot } from "../model/hardware";
import { ANNOTATIONS, annotationOf, holds } from "../model/kubernetes";
import { conditionsOn } from "../model/outcome";
import { sameStack, sameStackName } from "../model/owner";
import { workflowName } from "../model/record";
import { Run } from "../model/record-schema";
import { workflowsFor } from "../model/world";
import { runJob } from "./bmc-jobs";
import { allDone } from "./resource";
import { RunLock } from "./run-lock";
import { StepResult } from "./step";
import { assignmentOf, createWorkflow } from "./workflows";
import { turnsOf } from "./workplace";

export const bootJobName = ({ name, attempt }: Pick<Run, "name" | "attempt">): string => `${name}-boot-${attempt}`;

/** Whether Rufio last saw the machine off, and nothing of ours can have switched it on since. */
function seemsOff({ place, hardware, run, record }: RunLock): boolean {
  const { status } = place.world.get("Machine", hardware.metadata.namespace, hardware.spec?.bmcRef?.name ?? "") ?? {};
  const isNew =
    run.attempt === 1 && record.disk.changes === 0 && Object.values(record.claims).every(({ last }) => !last);
  return isNew && status?.powerState === "off" && holds(status.conditions, "Contactable") !== undefined;
}

function openNetboot(lock: RunLock, fields: Partial<Run>): Promise<void> {
  const { toggle } = lock.run.boot;
  if (toggle) lock.note(conditionsOn.opened());
  return lock.write({ step: "boot", ...fields }, (hardware) => (toggle ? withNetboot(hardware, true) : hardware));
}

async function powerCycle(lock: RunLock): Promise<StepResult> {
  const { place, name, run } = lock;
  const { boot: options } = assignmentOf(lock);
  const { jobs, rehearsals } = turnsOf(place);
  place.progress(name, "powering on", run.attempt > 1 ? `power cycle, attempt ${run.attempt}` : "power cycle");
  // Leaving out "off" saves a third of a throttled Rufio's work, which only matters while machines queue for it.
  const isQueue = (jobs.isCrowded || rehearsals.isCrowded) && place.world.dialect?.generation.throttled;
  const mayLeaveOutOff = isQueue && options.mode === "netboot" && seemsOff(lock);
  const power = run.attempt > 1 ? "cycled" : (run.power ?? (mayLeaveOutOff ? "switchedOn" : "cycled"));
  await openNetboot(lock, { power });
  const actions = bootActions(options, bootsWithUefi(lock.hardware)).slice(power === "switchedOn" ? 1 : 0);
  lock.bmcDeadline ??= place.clock.now() + run.timeouts.bmc;
  const fault = await runJob(place, lock.hardware, bootJobName(run), actions, lock.bmcDeadline);
  if (fault && !fault.touched) lock.run = { ...lock.run, power: run.power };
  if (fault) return { retry: fault };
  lock.note(conditionsOn.jobEnded());
  return { next: "submit" };
}

/** Opens netboot and power-cycles the machine, as far as the boot options ask and the controller does not. */
export async function boot(lock: RunLock): Promise<StepResult> {
  const { byController, toggle, mode } = lock.run.boot;
  if (mode && !byController) {
    lock.place.progress(lock.name, "queued", "waiting for a turn at Rufio");
    return turnsOf(lock.place).jobs.take(() => powerCycle(lock));
  }
  if (toggle && !byController) await openNetboot(lock, {});
  return { next: "submit" };
}

/** Creates the run's Workflow. The monorepo's server stumbles over finished ones, so ours go first. */
export async function submit(lock: RunLock): Promise<StepResult> {
  const { place, run, intent } = lock;
  if (lock.cluster.get(...lock.workflowRef())) return { next: "wait" };
  const { byController, boot: options } = assignmentOf(lock);
  const stale = workflowsFor(place.world, lock.hardware).filter((workflow) => {
    const runBy = annotationOf(workflow, "runBy");
    const isOurs = runBy !== undefined && (sameStack(runBy, run.owner) || sameStackName(runBy, run.owner));
    const hasEnded = viewWorkflow(workflow).stage === "ended";
    return isOurs ? workflow.spec?.hardwareRef === lock.name || hasEnded : intent.overwrites && hasEnded;
  });
  await allDone(
    stale.map(({ metadata }) => lock.cluster.change(["Workflow", metadata.namespace, metadata.name], () => undefined)),
  );
  // With this copy, the run can be finished even if the Hardware or its record is deleted meanwhile.
  const copy = JSON.stringify({ ...lock.record, run: { ...run, step: "wait" } });
  const spec = byController ? { bootOptions: place.world.dialect?.bootOptions(options) } : {};
  await createWorkflow(lock, workflowName(run), spec, { [ANNOTATIONS.record]: copy });
  return { next: "wait" };
}
