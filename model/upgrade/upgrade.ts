import { digest, mapValues } from "../common/json";
import { collect, Problem, refuse, refuseAny, someNames } from "../common/problems";
import { viewWorkflow } from "../tinkerbell/generations";
import { keyOf, WorkflowObject } from "../tinkerbell/kubernetes";
import { Deployment, findWorkload, partsOfImage, Program, PROGRAMS, watchedNamespaceOf, Workload } from "./layout";
import {
  Crd,
  CRD_PLURALS,
  CrdPlural,
  isLater,
  isMonorepos,
  isRelease,
  oldestVersionOf,
  schemaOf,
  shapeOf,
  Target,
} from "./release";

/** The rule from upstream's Helm chart. Its kustomize role names `job`, not `jobs`, and so grants nothing. */
export const JOB_RULE = {
  apiGroups: ["bmc.tinkerbell.org"],
  resources: ["jobs", "jobs/status"],
  verbs: ["create", "delete", "get", "list", "watch"],
};

/** What a cluster has now. */
export interface Installation {
  crds: Record<CrdPlural, Crd>;
  deployments: Deployment[];
  workflows: WorkflowObject[];
}

/** Where an upgrade is applied. */
export interface UpgradePlan {
  workloads: Record<Program, { namespace: string; deployment: string; container: string }>;
  /** The controller's, in its Deployment's namespace. */
  serviceAccount: string;
  /** Absent if the controller watches all namespaces. */
  watchedNamespace?: string;
  /** Changes whenever the cluster differs from the target, so that what Helm or kubectl undid is redone. */
  attempt: string;
}

function downgradeProblems({ version }: Target, workflows: Crd, workloads: Workload[]): Problem[] {
  const newer = workloads.flatMap(({ deployment, container }) => {
    const { tag } = partsOfImage(container.image);
    return isRelease(tag) && isLater(tag, version) ? `${deployment.metadata.name} runs ${tag}` : [];
  });
  if (isLater(oldestVersionOf(workflows), version)) newer.push("the Workflow CRD is from a later release");
  if (newer.length === 0) return [];
  return [
    { field: "version", message: `${version} would be a downgrade, which can drop stored fields: ${newer.join(", ")}` },
  ];
}

function unfinishedProblems(workflows: WorkflowObject[]): Problem[] {
  const names = workflows.filter((workflow) => viewWorkflow(workflow).stage !== "ended").map(keyOf);
  if (names.length === 0) return [];
  return [
    { message: `an upgrade can strand a Workflow that is unfinished: ${someNames(names)}. Let each end, or delete it` },
  ];
}

/** Refuses an upgrade that would do harm. `earlier` is the plan that was last applied. */
export function planUpgrade(
  target: Target,
  { crds, deployments, workflows }: Installation,
  earlier?: UpgradePlan,
): UpgradePlan {
  if (isMonorepos(crds.workflows)) {
    refuse({
      message: "this cluster runs the Tinkerbell monorepo, which manages its own CRDs. Upgrade it with its Helm chart",
    });
  }
  const problems: Problem[] = [];
  const [controller, server] = PROGRAMS.map((program) =>
    collect(problems, {}, () => findWorkload(program, deployments, target.namespace)),
  );
  refuseAny(problems);
  const workloads = { controller, server } as Record<Program, Workload>;

  const isDue =
    PROGRAMS.some((program) => workloads[program].container.image !== target.images[program]) ||
    CRD_PLURALS.some((plural) => shapeOf(schemaOf(crds[plural])) !== target.shapes[plural]);
  const watchedNamespace = collect(problems, {}, () => watchedNamespaceOf(workloads.controller));
  problems.push(...downgradeProblems(target, crds.workflows, Object.values(workloads)));
  if (isDue) problems.push(...unfinishedProblems(workflows));
  refuseAny(problems);

  const patched = [...Object.values(crds), ...Object.values(workloads).map(({ deployment }) => deployment)];
  return {
    workloads: mapValues(workloads, ({ deployment: { metadata }, container }) => ({
      namespace: metadata.namespace,
      deployment: metadata.name,
      container: container.name,
    })) as UpgradePlan["workloads"],
    serviceAccount: workloads.controller.deployment.spec.template.spec.serviceAccountName ?? "default",
    watchedNamespace,
    attempt:
      earlier && !isDue ? earlier.attempt : digest(patched.map(({ metadata }) => [metadata.uid, metadata.generation])),
  };
}
