import { execFile } from "node:child_process";
import { messageOf } from "../../model/common/problems";
import { describeDuration } from "../../model/common/values";
import { Settings } from "../../model/settings/rollout-spec";
import { addressOf } from "../../model/tinkerbell/hardware";
import { HardwareObject } from "../../model/tinkerbell/kubernetes";
import { systemClock } from "../kube/clock";
import { attempts } from "../kube/retry";
import { RunEnvironment } from "../runtime/environment";

/** What a rollout does around a machine's run. Each step throws to fail the machine. */
export interface Lifecycle {
  /** Before a machine that serves is reinstalled or released. Power is untouched until it returns. */
  before?: (hardware: HardwareObject, reason: "reinstall" | "release") => Promise<void>;
  /** `before` takes the node out of its cluster, which switching it on again does not undo. */
  leavesCluster?: boolean;
  /** Returns once an installed machine is back in service. */
  ready?: (hardware: HardwareObject) => Promise<void>;
  /** Secret additions to the machine's `hardwareMap`. */
  variables?: (hardware: HardwareObject) => Promise<Record<string, string>>;
}

/** Takes a machine out of service, if the rollout has a way to. */
export async function takeOutOfService(
  { progress }: RunEnvironment,
  { before }: Lifecycle,
  hardware: HardwareObject,
  reason: "reinstall" | "release",
): Promise<void> {
  if (!before) return;
  progress(hardware.metadata.name, "checking", "taking it out of service");
  await before(hardware, reason).catch((error: unknown) => {
    throw new Error(`before: ${messageOf(error)}. Its power was left alone`);
  });
}

const LEAST_CHECK_MS = 100;

/** Tries `check` until it stops throwing. At the deadline it throws with the last reason. */
export async function poll(check: (deadline: number) => Promise<void>, timeout: number, what: string): Promise<void> {
  const deadline = systemClock.now() + timeout;
  let cause: unknown;
  for await (const attempt of attempts(systemClock, { pause: 200, longest: 5000, deadline })) {
    // A check with no time left could only fail for that, and hide the real reason.
    if (attempt > 1 && systemClock.now() + LEAST_CHECK_MS > deadline) break;
    try {
      return await check(deadline);
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`${what} within ${describeDuration(timeout)}: ${messageOf(cause)}`, { cause });
}

/** What a hook printed may be secret, so it is only shown. The message, which is stored, says how the hook ended. */
class HookFailure extends Error {
  constructor(
    message: string,
    readonly printed: string | undefined,
  ) {
    super(message);
  }
}

function runCommand(
  [program = "", ...args]: string[],
  hardware: HardwareObject,
  reason: string,
  deadline: number,
): Promise<void> {
  const { name, namespace } = hardware.metadata;
  const env = {
    ...process.env,
    TINKERBELL_MACHINE: name,
    TINKERBELL_ADDRESS: addressOf(hardware) ?? "",
    TINKERBELL_NAMESPACE: namespace,
    TINKERBELL_REASON: reason,
  };
  const options = {
    env,
    timeout: Math.max(1, deadline - systemClock.now()),
    killSignal: "SIGKILL",
    maxBuffer: 2 ** 26,
  } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve();
      const how = error.killed ? "ran past hooks.timeout" : `ended with ${error.code ?? error.signal}`;
      const lastLine = (stderr.trim() || stdout.trim()).split("\n").at(-1)?.slice(0, 300);
      reject(new HookFailure(`${program} ${how}`, lastLine));
    });
    child.stdin?.end();
  });
}

export function commandHooks({ before, ready, timeout }: Settings["hooks"], { warn }: RunEnvironment): Lifecycle {
  const showingOutput = (hardware: HardwareObject, hook: Promise<void>): Promise<void> =>
    hook.catch(async (error: Error) => {
      const failure = [error, error.cause].find((each) => each instanceof HookFailure);
      if (failure?.printed) await warn(`${hardware.metadata.name}: ${failure.message}: ${failure.printed}`);
      throw error;
    });
  const untilReady = (command: string[], hardware: HardwareObject): Promise<void> =>
    poll((deadline) => runCommand(command, hardware, "ready", deadline), timeout, "hooks.ready did not pass");
  return {
    before:
      before &&
      ((hardware, reason) =>
        showingOutput(hardware, runCommand(before, hardware, reason, systemClock.now() + timeout))),
    ready: ready && ((hardware) => showingOutput(hardware, untilReady(ready, hardware))),
  };
}
