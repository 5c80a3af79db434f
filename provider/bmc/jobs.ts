import { describeDuration } from "../../model/common/values";
import { bmcProblems } from "../../model/run/preflight";
import { BmcAction } from "../../model/tinkerbell/boot";
import { BmcFault, diagnoseJob, failedTaskIndex } from "../../model/tinkerbell/diagnosis";
import { annotationOf, ANNOTATIONS, HardwareObject, JobObject, trueCondition } from "../../model/tinkerbell/kubernetes";
import { attempts, pauseAfter } from "../kube/retry";
import { randomId } from "../runtime/command";
import { RunEnvironment, throttlesOf } from "../runtime/environment";
import { allDone } from "../runtime/resource";
import { probe } from "./probe";

export interface JobFault extends BmcFault {
  /** Whether another try could help. */
  retryable: boolean;
  timedOut?: boolean;
}

export const MAX_ATTEMPTS = 4;
const RUFIO_SILENCE_MS = 30_000;
const REMOVAL_MS = 15_000;
/** No object shows a shutdown's progress, so the BMC is asked, as often as Rufio itself would. */
const SHUTDOWN_POLL_MS = 3000;
const SHUTDOWN_MS = 180_000;

export const hasEnded = (job: JobObject | undefined): boolean =>
  Boolean(trueCondition(job?.status?.conditions, "Completed") ?? trueCondition(job?.status?.conditions, "Failed"));

/** The pause before a Job is tried again. Three long ones give a BMC about a minute to finish powering off. */
export function backOff({ clock }: RunEnvironment, attempt: number, fault?: BmcFault): Promise<void> {
  return clock.sleep(pauseAfter(attempt, { pause: fault?.mayBePoweringOff ? 8000 : 500, longest: 32_000 }));
}

/** Why a failed Job failed, in its Task's words. */
export async function faultOf(
  { shared, kube }: RunEnvironment,
  hardware: HardwareObject,
  job: JobObject,
): Promise<JobFault> {
  const { namespace, name } = job.metadata;
  const task = await shared.store.read("Task", namespace, `${name}-task-${failedTaskIndex(job)}`);
  const fault = diagnoseJob(job, task, kube.get("Machine", namespace, hardware.spec?.bmcRef?.name ?? ""));
  return { ...fault, retryable: !fault.refusedPassword };
}

async function untilOff(env: RunEnvironment, hardware: HardwareObject, deadline: number): Promise<boolean> {
  for await (const _ of attempts(env.clock, { pause: SHUTDOWN_POLL_MS, deadline }))
    if ((await probe(env, hardware)).poweredOn === false) return true;
  return false;
}

/** Creates the Job unless it exists, and waits for its end. Returns what went wrong, if anything did. */
export async function runJob(
  env: RunEnvironment,
  hardware: HardwareObject,
  name: string,
  actions: BmcAction[],
  deadline: number,
  shutdownDeadline: number = deadline,
): Promise<JobFault | undefined> {
  const { kube, owner } = env;
  const { store } = env.shared;
  const { namespace } = hardware.metadata;
  const ref = ["Job", namespace, name] as const;
  const bmcName = hardware.spec?.bmcRef?.name ?? "";
  const obstacle = (): string | undefined => bmcProblems(kube, hardware, "bmc")[0]?.message;
  const fault = (message: string, more?: Partial<JobFault>): JobFault => ({
    message,
    refusedPassword: false,
    retryable: false,
    touched: false,
    ...more,
  });
  const missing = obstacle();
  if (missing) return fault(missing);
  const began = env.clock.now();
  const spec = {
    machineRef: { name: bmcName, namespace },
    tasks: actions.map((action) => kube.dialect?.bmcAction(action) ?? action),
  };
  await store.change(
    ref,
    (live) => live ?? { metadata: { name, namespace, annotations: { [ANNOTATIONS.runBy]: owner } }, spec },
  );
  if (
    !(await store.until(
      ref,
      (job) => !job || job.status?.conditions?.length,
      Math.min(deadline, began + RUFIO_SILENCE_MS),
    ))
  ) {
    const waited = describeDuration(env.clock.now() - began);
    return fault(
      obstacle() ??
        `Rufio has not picked up BMC Job ${name} in ${waited}. Check that it is running and watches namespace ${namespace}`,
      { timedOut: true },
    );
  }
  await store.until(ref, (job) => !job || hasEnded(job), deadline);
  const job = store.get(...ref);
  if (!job) return fault(`BMC Job ${name} was deleted before it ended`, { touched: true });
  if (trueCondition(job.status?.conditions, "Failed")) {
    const failure = await faultOf(env, hardware, job);
    if (failure.softOffAt === undefined) return failure;
    const rest = actions.slice(failure.softOffAt + 1);
    // The rest may have switched it on again before an earlier process was killed.
    if (!store.get("Job", namespace, `${name}r`) && !(await untilOff(env, hardware, shutdownDeadline))) {
      return fault("the machine did not shut down in time", { timedOut: true });
    }
    const later = rest.length > 0 ? await runJob(env, hardware, `${name}r`, rest, deadline) : undefined;
    return later && { ...later, touched: true };
  }
  if (hasEnded(job)) return undefined;
  const touched = (await store.read("Task", namespace, `${name}-task-1`)) !== undefined;
  const silence = `the BMC did not finish Job ${name} within timeouts.bmc. It may be hung, or unreachable from Rufio; check it, or raise the timeout`;
  return fault(obstacle() ?? silence, { timedOut: true, touched });
}

/** How often a Job is tried, how long that may take, and how long a machine then has to shut down. */
export interface Patience {
  tries?: number;
  timeout?: number;
  shutdown?: number;
}

/** A Job that is tried again, under a fresh name each time. Entering it twice goes over the same Jobs. */
export async function runJobWithRetries(
  env: RunEnvironment,
  hardware: HardwareObject,
  name: string,
  actions: BmcAction[],
  { tries = MAX_ATTEMPTS, timeout = env.timeouts.bmc, shutdown }: Patience = {},
): Promise<JobFault | undefined> {
  let deadline: number | undefined;
  for (let attempt = 1; ; attempt++) {
    const fault = await throttlesOf(env).jobs.take(() => {
      // Time in the queue does not count.
      deadline ??= env.clock.now() + timeout;
      return runJob(env, hardware, `${name}-${attempt}`, actions, deadline, shutdown && env.clock.now() + shutdown);
    });
    if (!fault?.retryable || attempt === tries || env.clock.now() > (deadline ?? 0)) return fault;
    await backOff(env, attempt, fault);
  }
}

/** Removes Jobs. One that has not ended is waited for, so that no Task of it cuts the power later. */
export async function removeJobs(
  { shared, kube, clock }: RunEnvironment,
  namespace: string,
  isDue: (name: string, job: JobObject) => boolean,
): Promise<void> {
  const { store } = shared;
  const jobs = kube.list("Job", namespace).filter((job) => isDue(job.metadata.name, job));
  const remove = async (job: JobObject): Promise<void> => {
    const ref = ["Job", namespace, job.metadata.name] as const;
    await store.change(ref, () => undefined, { propagation: hasEnded(job) ? "Background" : "Foreground" });
    await store.until(ref, (live) => !live, clock.now() + REMOVAL_MS);
  };
  await allDone(jobs.map(remove));
}

/** Removes all our Jobs for a machine that has no run, those of a process that was killed too. */
export function removeLeftoverJobs(env: RunEnvironment, { metadata, spec }: HardwareObject): Promise<void> {
  const isForIt = (job: JobObject): boolean => Object(job.spec?.machineRef).name === spec?.bmcRef?.name;
  return removeJobs(env, metadata.namespace, (_name, job) => annotationOf(job, "runBy") === env.owner && isForIt(job));
}

/** A fresh start for the names of a machine's Jobs and Workflows. The monorepo can take 42 characters of Workflow name. */
export function freshName({ metadata }: HardwareObject): string {
  return `${metadata.name.slice(0, 29).replace(/[.-]+$/, "")}-${randomId(4)}`;
}

/** Switches a machine outside a run. One that has not shut down after a while is forced off. */
export async function switchPower(
  env: RunEnvironment,
  hardware: HardwareObject,
  to: "on" | "off" | "soft",
  patience: Patience = {},
): Promise<JobFault | undefined> {
  const name = `${freshName(hardware)}-${to}`;
  env.progress(hardware.metadata.name, to === "on" ? "powering on" : "powering off");
  await removeLeftoverJobs(env, hardware);
  const shutdown = Math.min(SHUTDOWN_MS, env.timeouts.bmc);
  const offBy = env.clock.now() + shutdown;
  const softly = { ...patience, timeout: patience.timeout ?? shutdown, shutdown };
  let fault = await runJobWithRetries(env, hardware, name, [{ powerAction: to }], to === "soft" ? softly : patience);
  // Over IPMI the Job lasts as long as the shutdown. A BMC that still answers is not dead, so the machine gets its time.
  const isShuttingDown = to === "soft" && fault?.timedOut && (await probe(env, hardware)).poweredOn !== undefined;
  if (isShuttingDown && (await untilOff(env, hardware, offBy))) fault = undefined;
  await removeLeftoverJobs(env, hardware);
  return to === "soft" && fault && !fault.refusedPassword ? switchPower(env, hardware, "off", patience) : fault;
}
