import { refuse } from "../common/problems";
import { KubeObject } from "../tinkerbell/kubernetes";

export interface Container {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef?: { fieldPath: string } } }[];
}

export interface Deployment extends KubeObject {
  metadata: KubeObject["metadata"] & { generation?: number };
  spec: {
    replicas?: number;
    selector: { matchLabels?: Record<string, string> };
    template: { spec: { serviceAccountName?: string; containers: Container[] } };
  };
  status?: { observedGeneration?: number; replicas?: number; updatedReplicas?: number; availableReplicas?: number };
}

export const PROGRAMS = ["controller", "server"] as const;
export type Program = (typeof PROGRAMS)[number];

export interface Workload {
  deployment: Deployment;
  container: Container;
}

/** A program is recognized by its image or its Deployment's name, as a mirror or Helm values may rename either. */
const KNOWN_BY: Record<Program, { images: string[]; places: string[] }> = {
  controller: {
    images: ["tink-controller"],
    places: ["tink-controller-manager/manager", "tink-controller/tink-controller"],
  },
  server: { images: ["tink", "tink-server"], places: ["tink-server/tink-server", "tink-server/server"] },
};

export function partsOfImage(image: string): { name: string; tag: string } {
  const [name = "", tag = ""] = image.replace(/@.*/, "").replace(/.*\//, "").split(":");
  return { name, tag };
}

/** The one container that runs `program`, in upstream's kustomize layout or in that of its Helm charts. */
export function findWorkload(program: Program, deployments: Deployment[], namespace?: string): Workload {
  const { images, places } = KNOWN_BY[program];
  const found = deployments.flatMap((deployment) =>
    deployment.spec.template.spec.containers
      .filter(
        ({ name, image }) =>
          images.includes(partsOfImage(image).name) || places.includes(`${deployment.metadata.name}/${name}`),
      )
      .map((container) => ({ deployment, container })),
  );
  const [only, another] = found;
  if (!only)
    refuse({
      message: `no Deployment in ${namespace ? `namespace ${namespace}` : "the cluster"} runs tink-${program}`,
    });
  if (another) {
    const names = found.map(({ deployment: { metadata } }) => `${metadata.namespace}/${metadata.name}`).join(", ");
    refuse({
      message: `several Deployments run tink-${program} (${names}). Choose one installation with \`namespace\``,
    });
  }
  return only;
}

/** The one namespace that the controller watches, or nothing if it watches all. */
export function watchedNamespaceOf({ deployment, container }: Workload): string | undefined {
  const variable = (name: string): string | undefined => {
    const entry = container.env?.findLast((each) => each.name === name);
    if (!entry?.valueFrom) return entry?.value;
    if (entry.valueFrom.fieldRef?.fieldPath === "metadata.namespace") return deployment.metadata.namespace;
    const message = `${deployment.metadata.name} takes its namespace from ${name}, which comes from another object. Give it a plain value`;
    return refuse({ message });
  };
  const words = [...(container.command ?? []), ...(container.args ?? [])].join(" ");
  const flag = [...words.matchAll(/(?:^| )--namespace[= ](\S*)/g)].at(-1)?.[1];
  // The controller also reads each flag from a variable of the same name.
  const watched =
    flag?.replace(/\$\((\w+)\)/g, (text, name: string) => variable(name) ?? text) ?? variable("NAMESPACE");
  return watched || undefined;
}

export interface Pod {
  metadata: { name: string };
  spec: { containers: Container[] };
  status?: {
    phase?: string;
    conditions?: { type: string; status: string; message?: string }[];
    containerStatuses?: { state?: { waiting?: { reason?: string; message?: string } } }[];
  };
}

function troubleOf({ metadata, status }: Pod): string[] {
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
  const unscheduled = status?.conditions?.find((each) => each.type === "PodScheduled" && each.status === "False");
  const words = [waiting?.reason, waiting?.message, unscheduled?.message].filter(Boolean);
  return words.length > 0 ? [[`Pod ${metadata.name}`, ...words].join(": ")] : [];
}

/** Why the Deployment does not yet run `image` and nothing else; nothing once it does. */
export function rolloutObstacle(
  deployment: Deployment,
  pods: Pod[],
  container: string,
  image: string,
): string | undefined {
  const { metadata, spec, status = {} } = deployment;
  const runsOther = ({ containers }: Pod["spec"]): boolean =>
    containers.some((each) => each.name === container && each.image !== image);
  if (runsOther(spec.template.spec)) return `Deployment ${metadata.name} has been given another image than ${image}`;

  const live = pods.filter((pod) => !["Failed", "Succeeded"].includes(pod.status?.phase ?? ""));
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  const isRolledOut =
    status.observedGeneration === metadata.generation && counts.every((count = 0) => count === (spec.replicas ?? 1));
  // A Pod that is being deleted no longer counts for its Deployment, yet still handles Workflows.
  if (isRolledOut && !live.some((pod) => runsOther(pod.spec))) return undefined;
  return [`Deployment ${metadata.name} does not run only ${image} yet`, ...live.flatMap(troubleOf)].join(". ");
}
