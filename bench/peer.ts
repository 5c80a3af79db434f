import { Sandbox } from "../sandbox";
import { NO_CHECKPOINTS, Workspace } from "./measure";
import { manifestsOf, peerProgram } from "./programs";

/** Tuning gives up crash safety, and lifts the plugin's own rate limit. */
const TUNED = {
  ...NO_CHECKPOINTS,
  PULUMI_K8S_CLIENT_QPS: "1000",
  PULUMI_K8S_CLIENT_BURST: "1000",
};

export function manifestsIn({ machines }: Sandbox): Record<string, object[]> {
  return Object.fromEntries(Object.entries(machines).map(([name, machine]) => [name, manifestsOf(name, machine)]));
}

export function peer(
  sandbox: Sandbox,
  { provisions, tuned }: { provisions: boolean; tuned: boolean },
): Promise<Workspace> {
  return new Workspace(sandbox, tuned ? TUNED : {})
    .write("manifests.json", JSON.stringify(manifestsIn(sandbox)))
    .project(peerProgram(provisions));
}
