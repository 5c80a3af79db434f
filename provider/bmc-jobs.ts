import { BmcAction } from "../model/boot";
import { BmcFault, diagnoseJob, failedTaskIndex } from "../model/diagnosis";
import { ANNOTATIONS, annotationOf, HardwareObject, holds, JobObject } from "../model/kubernetes";
import { bmcProblems } from "../model/preflight";
import { describeDuration } from "../model/values";
import { probe } from "./probe";
import { allDone } from "./resource";
import { randomId } from "./session";
import { turnsOf, Workplace } from "./workplace";

export interface JobFault extends BmcFault {
  /** Whether another try could help. */
  passing: boolean;
  timedOut?: boolean;
}

export const MOST_ATTEMPTS = 4;
const RUFIO_SILENCE_MS = 30_000;
const REMOVAL_MS = 15_000;
/** No object shows a shutdown's progress, so the BMC is asked, as often as Rufio itself would. */
const SHUTDOWN_POLL_MS = 3000;
const SHUTDOWN_MS = 180_000;

export const hasEnded = (job: JobObject | undefined): boolean =>
  Boolean(holds(job?.status?.conditions, "Completed") ?? holds(job?.status?.conditions, "Failed"));

export function backOff({ clock }: Workplace, attempt: number): Promise<void> {
  return clock.sleep(500 * 2 ** (attempt - 1));
}

/** Why a failed Job failed, in its Task's words. */
export async function faultOf({ site, world }: Workplace, hardware: HardwareObject, job: JobObject): Promise<JobFault> {
  const { namespace, name } = job.metadata;
  const task = await site.cluster.read("Task", namespace, `${name}-task-${failedTaskIndex(job)}`);
  const fault = diagnoseJob(job, task, world.get("Machine", namespace, hardware.spec?.bmcRef?.name ?? ""));
  return { ...fault, passing: !fault.refusedPassword };
}

async function untilOff(place: Workplace, hardware: HardwareObject, deadline: number): Promise<boolean> {
  while ((await probe(place, hardware)).poweredOn !== false) {
    if (place.clock.now() + SHUTDOWN_POLL_MS > deadline) return false;
    await place.clock.sleep(SHUTDOWN_POLL_MS);
  }
  return true;
}

/** Creates the Job unless it exists, and waits for its end. Returns what went wrong, if anything did. */
export async function runJob(
  place: Workplace,
  hardware: HardwareObject,
  name: string,
  actions: BmcAction[],
  deadline: number,
  shutdownDeadline: number = deadline,
): Promise<JobFault | undefined> {
  const { world, owner } = place;
  const { cluster } = place.site;
  const { namespace } = hardware.metadata;
  const ref = ["Job", namespace, name] as const;
  const bmcName = hardware.spec?.bmcRef?.name ?? "";
  const obstacle = (): string | undefined => bmcProblems(world, hardware, "bmc")[0]?.message;
  const fault = (message: string, more?: Partial<JobFault>): JobFault => ({
    message,
    refusedPassword: false,
    passing: false,
    touched: false,
    ...more,
  });
  const missing = obstacle();
  if (missing) return fault(missing);
  const began = place.clock.now();
  const spec = {
    machineRef: { name: bmcName, namespace },
    tasks: actions.map((action) => world.dialect?.bmcAction(action) ?? action),
  };
  await cluster.change(
    ref,
    (live) => live ?? { metadata: { name, namespace, annotations: { [ANNOTATIONS.runBy]: owner } }, spec },
  );
  if (
    !(await cluster.until(
      ref,
      (job) => !job || job.status?.conditions?.length,
      Math.min(deadline, began + RUFIO_SILENCE_MS),
    ))
  ) {
    const waited = describeDuration(place.clock.now() - began);
    return fault(
      obstacle() ??
        `Rufio has not picked up BMC Job ${name} in ${waited}. Check that it is running and watches namespace ${namespace}`,
      { timedOut: true },
    );
  }
  await cluster.until(ref, (job) => !job || hasEnded(job), deadline);
  const job = cluster.get(...ref);
  if (!job) return fault(`BMC Job ${name} was deleted before it ended`, { touched: true });
  if (holds(job.status?.conditions, "Failed")) {
    const failure = await faultOf(place, hardware, job);
    if (failure.softOffAt === undefined) return failure;
    const rest = actions.slice(failure.softOffAt + 1);
    // The rest may have switched it on again before an earlier process was killed.
    if (!cluster.get("Job", namespace, `${name}r`) && !(await untilOff(place, hardware, shutdownDeadline))) {
      return fault("the machine did not shut down in time", { timedOut: true });
    }
    const later = rest.length > 0 ? await runJob(place, hardware, `${name}r`, rest, deadline) : undefined;
    return later && { ...later, touched: true };
  }
  if (hasEnded(job)) return undefined;
  const touched = (await cluster.read("Task", namespace, `${name}-task-1`)) !== undefined;
  const silence = `the BMC did not finish Job ${name} within timeouts.bmc. It may be hung, or unreachable from Rufio; check it, or raise the timeout`;
  return fault(obstacle() ?? silence, { timedOut: true, touched });
}

/** How often a Job is tried, how long that may take, and how long a machine then has to shut down. */
export interface Patience {
  attempts?: number;
  timeout?: number;
  shutdown?: number;
}

/** A Job that is tried again, under a fresh name each time. Entering it twice goes over the same Jobs. */
export async function runJobWithRetries(
  place: Workplace,
  hardware: HardwareObject,
  name: string,
  actions: BmcAction[],
  { attempts = MOST_ATTEMPTS, timeout = place.timeouts.bmc, shutdown }: Patience = {},
): Promise<JobFault | undefined> {
  let deadline: number | undefined;
  for (let attempt = 1; ; attempt++) {
    const fault = await turnsOf(place).jobs.take(() => {
      deadline ??= place.clock.now() + timeout;
      return runJob(place, hardware, `${name}-${attempt}`, actions, deadline, shutdown && place.clock.now() + shutdown);
    });
    if (!fault?.passing || attempt === attempts || place.clock.now() > (deadline ?? 0)) return fault;
    await backOff(place, attempt);
  }
}

/** Removes Jobs. One that has not ended is waited for, so that no Task of it cuts the power later. */
export async function removeJobs(
  { site, world, clock }: Workplace,
  namespace: string,
  isDue: (name: string, job: JobObject) => boolean,
): Promise<void> {
  const { cluster } = site;
  const jobs = world.list("Job", namespace).filter((job) => isDue(job.metadata.name, job));
  const remove = async (job: JobObject): Promise<void> => {
    const ref = ["Job", namespace, job.metadata.name] as const;
    await cluster.change(ref, () => undefined, { propagation: hasEnded(job) ? "Background" : "Foreground" });
    await cluster.until(ref, (live) => !live, clock.now() + REMOVAL_MS);
  };
  await allDone(jobs.map(remove));
}

/** Removes all our Jobs for a machine that has no run, those of a process that was killed too. */
export function removeLeftoverJobs(place: Workplace, { metadata, spec }: HardwareObject): Promise<void> {
  const isForIt = (job: JobObject): boolean => Object(job.spec?.machineRef).name === spec?.bmcRef?.name;
  return removeJobs(
    place,
    metadata.namespace,
    (_name, job) => annotationOf(job, "runBy") === place.owner && isForIt(job),
  );
}

/** A fresh start for the names of a machine's Jobs and Workflows. The monorepo can take 42 characters of Workflow name. */
export function freshName({ metadata }: HardwareObject): string {
  return `${metadata.name.slice(0, 29).replace(/[.-]+$/, "")}-${randomId(4)}`;
}

/** Switches a machine outside a run. One that has not shut down after a while is forced off. */
export async function switchPower(
  place: Workplace,
  hardware: HardwareObject,
  to: "on" | "off" | "soft",
  patience: Patience = {},
): Promise<JobFault | undefined> {
  const name = `${freshName(hardware)}-${to}`;
  place.progress(hardware.metadata.name, to === "on" ? "powering on" : "powering off");
  await removeLeftoverJobs(place, hardware);
  const shutdown = Math.min(SHUTDOWN_MS, place.timeouts.bmc);
  const softly = { attempts: 1, timeout: patience.timeout ?? shutdown, shutdown };
  const fault = await runJobWithRetries(
    place,
    hardware,
    name,
    [{ powerAction: to }],
    to === "soft" ? softly : patience,
  );
  await removeLeftoverJobs(place, hardware);
  return to === "soft" && fault && !fault.refusedPassword ? switchPower(place, hardware, "off", patience) : fault;
}
