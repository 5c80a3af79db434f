import { describeDuration } from "../../model/common/values";
import { holdsData, layerBy } from "../../model/record/record";
import { Member } from "../../model/rollout/member-plan";
import { Settings } from "../../model/settings/rollout-spec";
import { addressesOf, sshPortOf } from "../../model/tinkerbell/hardware";
import { answers, dial } from "../bmc/serving";
import { attempts } from "../kube/retry";
import { RunEnvironment } from "../runtime/environment";

const READY_MS = 20 * 60_000;

/** Whether the system that a run is about to install must answer. To be asked while the old one still runs. */
export async function mustAnswer(
  { shared, owner }: RunEnvironment,
  { hardware, record, request }: Member,
  { ready = "auto" }: Settings,
): Promise<boolean> {
  if (!ready || request.install.wipes) return false;
  if (ready !== "auto") return true;
  if (!request.boot.fromDisk || !holdsData(record.disk)) return false;
  // A machine that a bad image has silenced must still answer after the next one.
  return layerBy(record, owner)?.answered === false || dial(shared, hardware);
}

/** Returns once the installed system answers, and throws at `timeouts.ready`. */
export async function untilAnswer(
  { clock }: RunEnvironment,
  { hardware, request }: Member,
  { ready, timeouts }: Settings,
): Promise<void> {
  const port = typeof ready === "object" ? ready.port : undefined;
  const timeout = timeouts.ready ?? READY_MS;
  // Unless we have restarted the machine, what answers is the installer until it has once been silent.
  let hasRestarted = request.boot.fromDisk;
  for await (const _ of attempts(clock, { pause: 100, longest: 1000, deadline: clock.now() + timeout })) {
    if (!(await answers(hardware, port))) hasRestarted = true;
    else if (hasRestarted) return;
  }
  const place = `${addressesOf(hardware).join(" or ")}, port ${port ?? sshPortOf(hardware) ?? 22}`;
  const within = `within ${describeDuration(timeout)} (timeouts.ready)`;
  throw new Error(
    hasRestarted
      ? `nothing answered at ${place} ${within}. Look at its console: the image may not boot, or have no network. \`revision\` installs it again, and \`adopt\` accepts it`
      : `it was not seen to restart ${within}, so the installer may be what answers at ${place}. Set bootOptions.bootFromDisk, or name it in \`adopt\` to accept it`,
  );
}
