import { join } from "node:path";
import { KubernetesObject } from "../kubernetes-object";
import { isCrd, LATEST_TINK, tinkRelease, tinkTools } from "../tools/tinkerbell";
import { allEnded, waitFor } from "../wait";
import { NAMESPACE } from "./control-plane";
import { hasStartedWorkers, InstallContext } from "./context";
import { Kubelet, NO_LISTENERS } from "./kubelet";
import { createLoopbackPolicy, loopbackPolicyInEffect } from "./loopback-policy";
import { rufioEnvironment } from "./slow-ipmi";

// Upstream's kustomize role names the resource `job`, which grants nothing. Its Helm chart has it right.
const JOB_RULE = {
  apiGroups: ["bmc.tinkerbell.org"],
  resources: ["jobs", "jobs/status"],
  verbs: ["create", "delete", "get", "list", "watch"],
};

/** Installs a tink release as upstream's kustomization lays it out, and Rufio beside it. */
export async function installTink(context: InstallContext, version: string): Promise<void> {
  const { controlPlane, log } = context;
  const { api } = controlPlane;
  const { objects } = await tinkRelease(version, log);
  await createLoopbackPolicy(api);
  await controlPlane.installCrds(objects.filter(isCrd));
  for (const object of objects.filter((object) => !isCrd(object) && object.kind !== "Namespace")) {
    await api.create(version === LATEST_TINK ? withJobRule(object) : object);
  }
  const kubelet = new Kubelet(context);
  kubelet.run();
  await allEnded([controlPlane.startControllerManager(), startRufio(context), deploymentsAreReady(context, kubelet)]);
}

function withJobRule(object: KubernetesObject): KubernetesObject {
  if (object.metadata.name !== "tink-manager-role") return object;
  return { ...object, rules: [...(object.rules as unknown[]), JOB_RULE] };
}

async function startRufio(context: InstallContext): Promise<void> {
  const { controlPlane, services, folder, log } = context;
  await loopbackPolicyInEffect(controlPlane.api);
  const rufio = join(await tinkTools(LATEST_TINK, log), "rufio");
  await services.start("rufio", {
    command: [rufio, `--kubeconfig=${folder.path("kubeconfig")}`, ...NO_LISTENERS],
    env: await rufioEnvironment(context),
    isReady: hasStartedWorkers,
  });
}

async function deploymentsAreReady({ controlPlane }: InstallContext, kubelet: Kubelet): Promise<void> {
  const path = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`;
  await waitFor(
    "tink-controller and tink-server",
    async () => {
      const { items } = await controlPlane.api.request<{ items: { status: { readyReplicas?: number } }[] }>(
        "GET",
        path,
      );
      return items.every(({ status }) => status.readyReplicas);
    },
    { signal: kubelet.crashed.signal },
  );
}
