import { BmcAction, EJECT, powerCycleInto } from "../model/boot";
import { hasStarted } from "../model/decide";
import { viewWorkflow } from "../model/generations";
import { bootsWithUefi, isNetbootOpen, withNetboot } from "../model/hardware";
import { HardwareObject, KubeCondition } from "../model/kubernetes";
import { conditionsOn, Outcome } from "../model/outcome";
import { messageOf } from "../model/problems";
import { recordOf, withOutcome, withRecord } from "../model/record";
import { JobFault, removeJobs, runJobWithRetries } from "./bmc-jobs";
import { controllerJobsOf } from "./follow";
import { Hold } from "./hold";
import { removeRehearsal, RunFailure, withdraw, workflowRef } from "./workflows";

/** How long putting a machine back may add to a run that has already failed. */
const CLEAN_UP_MS = 60_000;

export interface Closing {
  /** Absent if every action succeeded, or if the result is recorded already. */
  failure?: RunFailure;
  /** A Workflow that is still running is removed, and the hold given up. */
  abandon?: boolean;
  /** Another power cycle follows at once, so the machine need not go back to its disk. */
  leavePower?: boolean;
}

function jobs(hold: Hold, label: string, actions: BmcAction[], afterFailure: boolean): Promise<JobFault | undefined> {
  const { place } = hold;
  const [attempts, timeout] = afterFailure ? [3, Math.min(CLEAN_UP_MS, place.timeouts.bmc)] : [];
  return runJobWithRetries(place, hold.hardware, `${hold.run.name}-${label}`, actions, attempts, timeout);
}

function removeOurJobs(hold: Hold): Promise<void> {
  const controllers = controllerJobsOf(hold);
  return removeJobs(hold.place, hold.namespace, (name) => name.includes(hold.run.name) || controllers.includes(name));
}

/** Records the result first, and closes netboot in the same write. Says whether the Workflow is left running. */
async function recordResult(hold: Hold, closing: Closing): Promise<boolean> {
  const { abandon } = closing;
  if (closing.failure) await withdraw(hold);
  const workflow = hold.cluster.get(...workflowRef(hold));
  const view = workflow && viewWorkflow(workflow);
  // We may have given up just as it ended, and a success that is thrown away would be installed again.
  const failure = view?.state === "STATE_SUCCESS" ? undefined : closing.failure;
  const started = hasStarted(hold.run, view);
  const stuck = view?.stage === "running" && !abandon;
  hold.note([
    ...(failure?.conditions ?? []),
    ...(hold.run.boot.toggle &&
    (isNetbootOpen(hold.hardware) || hold.run.conditions.some(({ type }) => type === "ToggleAllowNetbootTrue"))
      ? conditionsOn.closed()
      : []),
  ]);
  const outcome: Outcome = {
    state: failure?.state ?? "STATE_SUCCESS",
    error: failure && hold.place.session.redact(`${failure.phase}: ${failure.message}`),
    currentAction: view?.currentAction,
    actions: view?.actions ?? [],
    conditions: hold.run.conditions,
  };
  const { run } = hold;
  const record = (hardware: HardwareObject): HardwareObject =>
    withRecord(
      run.boot.toggle ? withNetboot(hardware, false) : hardware,
      withOutcome(recordOf(hardware), run, outcome, started),
    );
  await hold.write(
    stuck
      ? run.phase === "running"
        ? {}
        : { phase: "running" }
      : { phase: "close", result: { started, succeeded: !failure, postFailed: view?.postFailed || undefined } },
    record,
  );
  return stuck;
}

/** Leaves the machine as the run promised. Returns what could not be done. */
async function settleMachine(hold: Hold, { leavePower }: Closing): Promise<JobFault | undefined> {
  const { boot, result, powered, purpose } = hold.run;
  const efi = bootsWithUefi(hold.hardware);
  if (result?.succeeded) {
    const after =
      boot.byController && !result.postFailed
        ? []
        : [...(boot.eject && boot.mode === "iso" ? [EJECT] : []), ...(boot.post ?? [])];
    const actions = [...after, ...(boot.fromDisk ? powerCycleInto("disk", efi) : [])];
    if (actions.length > 0)
      hold.progress("close", boot.fromDisk ? "booting from its disk" : "running the BMC's last Job");
    return actions.length > 0 ? jobs(hold, `end${hold.run.failedCloses ?? ""}`, actions, false) : undefined;
  }
  if (!powered) return undefined;
  await removeOurJobs(hold);
  const ejected = boot.eject ? await jobs(hold, "eject", [EJECT], true) : undefined;
  // A release that could not begin leaves a machine that is still ours, and should still serve.
  if (!result || result.started || (leavePower && purpose === "install")) return ejected;
  hold.progress("close", "sending it back to its disk");
  return (await jobs(hold, "back", powerCycleInto("disk", efi), true)) ?? ejected;
}

/** Shows on the Workflow what we did in the controller's place. */
async function publishConditions(hold: Hold): Promise<void> {
  const { dialect } = hold.place.world;
  if (!dialect?.hasConditions || hold.run.boot.byController) return;
  const ours = hold.run.conditions.map((condition) => ({ ...condition, type: dialect.conditionName(condition.type) }));
  await hold.cluster.change(
    workflowRef(hold),
    (live) => {
      const known = (live?.status?.conditions ?? []) as KubeCondition[];
      const added = ours.filter(({ type }) => !known.some((condition) => condition.type === type));
      return live && added.length > 0
        ? { ...live, status: { ...live.status, conditions: [...known, ...added] } }
        : live;
    },
    { subresource: "/status" },
  );
}

/** Ends a run however it went. It throws if a machine that was installed could not be left as promised. */
export async function close(hold: Hold, closing: Closing = {}): Promise<void> {
  const { session, owner } = hold.place;
  const stuck = hold.run.result ? false : await recordResult(hold, closing);
  if (hold.run.phase !== "tidy") {
    if (closing.abandon && !hold.run.result?.succeeded) {
      await hold.cluster.change(workflowRef(hold), (live) =>
        live && viewWorkflow(live).stage === "ended" ? live : undefined,
      );
    }
    // The result is safe in the record, and Tinkerbell has copied the secrets into this object.
    if (hold.run.secret && !stuck) await hold.cluster.change(workflowRef(hold), () => undefined);
    if (hold.run.boot.toggle) {
      const stored = await hold.cluster.read("Hardware", hold.namespace, hold.name);
      if (stored && isNetbootOpen(stored)) await hold.write({}, (hardware) => withNetboot(hardware, false));
    }
    const fault = await settleMachine(hold, closing);
    if (fault && hold.run.result?.succeeded && !closing.abandon) {
      await hold.write({ failedCloses: (hold.run.failedCloses ?? 0) + 1 });
      await removeOurJobs(hold);
      throw new RunFailure("close", `it is installed, but ${fault.message}. The next \`up\` repeats only this step`);
    }
    if (fault)
      await session.say(
        "Rollout",
        owner,
        "warning",
        `${hold.name} may not be back on its disk, or have media inserted: ${fault.message}`,
      );
    if (stuck) return removeOurJobs(hold);
    // From here on, entering `close` again must not restart the machine.
    if (hold.run.powered ?? hold.run.boot.fromDisk) await hold.write({ phase: "tidy" });
  }
  await Promise.all([
    publishConditions(hold).catch((error: unknown) =>
      session.say("Rollout", owner, "warning", `${hold.name}: ${messageOf(error)}`),
    ),
    removeRehearsal(hold),
    removeOurJobs(hold),
  ]);
  await hold.release();
}
