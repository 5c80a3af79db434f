import { Owner } from "../../model/common/owner";
import { Timeouts } from "../../model/record/schema";
import { Settings } from "../../model/settings/rollout-spec";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { Kind } from "../../model/tinkerbell/kubernetes";
import { CommonInputs, ResourceType } from "../../protocol";
import { Clock } from "../kube/clock";
import { Command } from "./command";
import { Activity, Progress } from "./progress";
import { SharedState } from "./shared-state";
import { throttlesFor } from "./throttle";

/** What a plan is made from. */
export const PLANNING_KINDS: Kind[] = ["Hardware", "Template", "Workflow", "Machine", "Secret"];

/** What one resource acts on machines with. */
export interface RunEnvironment {
  command: Command;
  shared: SharedState;
  kube: KubeView;
  /** The API server's. */
  clock: Clock;
  owner: Owner;
  timeouts: Timeouts;
  /** Tells the user what a machine is doing. */
  progress: (machine: string, activity: Activity, detail?: string) => void;
  warn: (message: string) => Promise<void>;
}

export function throttlesOf({ shared, kube }: RunEnvironment): NonNullable<SharedState["throttles"]> {
  return (shared.throttles ??= throttlesFor(Boolean(kube.dialect?.generation.throttled)));
}

/** Watches all that runs need, and shows their progress on a resource's row. */
export async function openEnvironment(
  command: Command,
  type: ResourceType,
  { owner, connection }: CommonInputs,
  { namespace, timeouts }: Pick<Settings, "namespace" | "timeouts">,
): Promise<{ env: RunEnvironment; track: (names: string[]) => Progress }> {
  const shared = command.shared(connection);
  const kube = await shared.view([...PLANNING_KINDS, "Job"], [namespace]);
  const warn = (message: string): Promise<void> => command.say(type, owner, "warning", message);
  const { clock } = shared.store;
  const env: RunEnvironment = { command, shared, kube, clock, owner, timeouts, warn, progress: () => undefined };
  const track = (names: string[]): Progress => {
    const progress = new Progress((line) => command.say(type, owner, "progress", line), names);
    env.progress = progress.set;
    return progress;
  };
  return { env, track };
}
