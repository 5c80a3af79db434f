import { mapValues } from "../model/json";
import { labels } from "./labels";
import { lease } from "./lease";
import { objects } from "./objects";
import { kubeconfig, pki } from "./pki";
import { power } from "./power";
import { guarded, Resource } from "./resource";
import { rollout } from "./rollout";
import { Session } from "./session";
import { stackId } from "./stack-id";
import { ResourceType } from "./stub";
import { upgradeSurvey } from "./upgrade";
import { upgradeGate } from "./upgrade-gates";
import { verdict } from "./verdict";

/** Every type of resource, for one `pulumi` command. */
export function resourcesOf(session: Session): Record<ResourceType, Resource<never, unknown>> {
  const resources: Record<ResourceType, Resource<never, unknown>> = {
    StackId: stackId(session),
    Objects: objects(session),
    Lease: lease(session),
    Rollout: rollout(session),
    Verdict: verdict(session),
    Power: power(session),
    Labels: labels(session),
    Pki: pki(session),
    Kubeconfig: kubeconfig(session),
    UpgradeSurvey: upgradeSurvey(session),
    CrdsServed: upgradeGate(session, "CrdsServed"),
    RightsGranted: upgradeGate(session, "RightsGranted"),
    ImagesRunning: upgradeGate(session, "ImagesRunning"),
  } as Record<ResourceType, Resource<never, unknown>>;
  return mapValues(resources, (resource) => guarded(session, resource)) as typeof resources;
}
