import { mapValues } from "../../model/common/json";
import { ResourceType } from "../../protocol";
import { Command } from "../runtime/command";
import { guarded, Resource } from "../runtime/resource";
import { labels } from "./labels";
import { lease } from "./lease";
import { objects } from "./objects";
import { kubeconfig, pki } from "./pki";
import { power } from "./power";
import { rollout } from "./rollout";
import { stackId } from "./stack-id";
import { upgradeSurvey } from "./upgrade";
import { upgradeGate } from "./upgrade-gates";
import { verdict } from "./verdict";

/** Every type of resource, for one `pulumi` command. */
export function resourcesOf(command: Command): Record<ResourceType, Resource<never, unknown>> {
  const resources: Record<ResourceType, Resource<never, unknown>> = {
    StackId: stackId(command),
    Objects: objects(command),
    Lease: lease(command),
    Rollout: rollout(command),
    Verdict: verdict(command),
    Power: power(command),
    Labels: labels(command),
    Pki: pki(command),
    Kubeconfig: kubeconfig(command),
    UpgradeSurvey: upgradeSurvey(command),
    CrdsServed: upgradeGate(command, "CrdsServed"),
    RightsGranted: upgradeGate(command, "RightsGranted"),
    ImagesRunning: upgradeGate(command, "ImagesRunning"),
  } as Record<ResourceType, Resource<never, unknown>>;
  return mapValues(resources, (resource) => guarded(command, resource)) as typeof resources;
}
