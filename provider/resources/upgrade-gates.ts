import { describeDuration } from "../../model/common/values";
import { KINDS } from "../../model/tinkerbell/kubernetes";
import { Deployment, Pod, PROGRAMS, rolloutObstacle } from "../../model/upgrade/layout";
import { CRD_PLURALS, crdName, shapeOf, Target } from "../../model/upgrade/release";
import { JOB_RULE, UpgradePlan } from "../../model/upgrade/upgrade";
import { decode, UpgradeGateType, UpgradeInputs } from "../../protocol";
import { attempts } from "../kube/retry";
import { KubeStore } from "../kube/store";
import { Command } from "../runtime/command";
import { Resource } from "../runtime/resource";
import { deploymentsPath, onChange } from "./upgrade";

/** Says why a step of the upgrade is not in effect yet, or nothing once it is. */
type Obstacle = (store: KubeStore, target: Target, plan: UpgradePlan) => Promise<string | undefined>;

const crdsServed: Obstacle = async (store, { shapes }) => {
  const served = (await store.schemasBeside("Workflow")).map(shapeOf);
  const behind = CRD_PLURALS.filter((plural) => !served.includes(shapes[plural]));
  if (behind.length > 0) return `the API server does not serve the new ${behind.map(crdName).join(", ")} yet`;
  store.forgetGeneration();
  return undefined;
};

const rightsGranted: Obstacle = async ({ client }, _target, { workloads, serviceAccount, watchedNamespace }) => {
  const user = `system:serviceaccount:${workloads.controller.namespace}:${serviceAccount}`;
  const jobs = { group: JOB_RULE.apiGroups[0], resource: KINDS.Job.plural, namespace: watchedNamespace };
  for (const verb of JOB_RULE.verbs) {
    const { status } = await client.request<{ status: { allowed: boolean } }>(
      "POST",
      "/apis/authorization.k8s.io/v1/subjectaccessreviews",
      { spec: { user, resourceAttributes: { ...jobs, verb } } },
    );
    if (!status.allowed) {
      return `${user} may not ${verb} BMC Jobs yet. If our role or binding was deleted, run \`pulumi up --refresh\``;
    }
  }
  return undefined;
};

const imagesRunning: Obstacle = async ({ client }, { images }, { workloads }) => {
  const obstacles = PROGRAMS.map(async (program) => {
    const { namespace, deployment: name, container } = workloads[program];
    const deployment = await client.request<Deployment>("GET", `${deploymentsPath(namespace)}/${name}`);
    const labelSelector = Object.entries(deployment.spec.selector.matchLabels ?? {}).map((label) => label.join("="));
    const query = new URLSearchParams({ labelSelector: labelSelector.join() });
    const { items } = await client.request<{ items: Pod[] }>("GET", `/api/v1/namespaces/${namespace}/pods?${query}`);
    return rolloutObstacle(deployment, items, container, images[program]);
  });
  return (await Promise.all(obstacles)).filter(Boolean).join(". ") || undefined;
};

const OBSTACLES: Record<UpgradeGateType, Obstacle> = {
  CrdsServed: crdsServed,
  RightsGranted: rightsGranted,
  ImagesRunning: imagesRunning,
};

/** Holds back the next step of an upgrade until the last is in effect. */
export function upgradeGate(command: Command, type: UpgradeGateType): Resource<UpgradeInputs, object> {
  async function wait(inputs: UpgradeInputs): Promise<void> {
    const { store } = command.shared(inputs.connection);
    const target = decode(inputs.target);
    const plan = decode(inputs.plan);
    const { clock } = store;
    let shown: string | undefined;
    for await (const _ of attempts(clock, { pause: 100, longest: 2000, deadline: clock.now() + target.timeout })) {
      const obstacle = await OBSTACLES[type](store, target, plan);
      if (obstacle === undefined) return;
      if (obstacle !== shown) await command.say(type, inputs.owner, "progress", (shown = obstacle));
    }
    throw new Error(`after ${describeDuration(target.timeout)}: ${shown}. The next \`up\` carries on from here`);
  }
  return { ...onChange(wait), check: async (_olds, news) => ({ inputs: command.admit(type, news) }) };
}
