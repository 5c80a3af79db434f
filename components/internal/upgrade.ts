import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from "@pulumi/kubernetes/rbac/v1";
import * as pulumi from "@pulumi/pulumi";
import { InputError, messageOf, refuse } from "../../model/common/problems";
import { Crd, CRD_PLURALS, crdLocation, CrdPlural, readCrd, UpgradeRequest } from "../../model/upgrade/release";
import { JOB_RULE, UpgradePlan } from "../../model/upgrade/upgrade";
import { readText } from "./files";
import { Scope } from "./scope";

const DOWNLOAD_MS = 60_000;

async function textAt(file: string): Promise<string> {
  if (!/^https?:\/\//.test(file)) return readText(file);
  try {
    const response = await fetch(file, { signal: AbortSignal.timeout(DOWNLOAD_MS) });
    if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
    return await response.text();
  } catch (error) {
    const reason = messageOf((error as Error).cause ?? error);
    return refuse({ file, message: `cannot be fetched: ${reason}. \`manifests\` takes a folder or another URL` });
  }
}

export async function loadCrds(scope: Scope, { manifests, version }: UpgradeRequest): Promise<Record<CrdPlural, Crd>> {
  const loading = CRD_PLURALS.map(async (plural) => {
    const file = crdLocation(manifests, plural);
    try {
      return [plural, readCrd(await textAt(file), file, plural, version)];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      scope.refuse(error.problems);
      return [plural, undefined];
    }
  });
  const crds = await Promise.all(loading);
  await scope.registry.settled();
  return Object.fromEntries(crds);
}

/** The role and binding are auto-named, so that they never collide with those that an earlier upgrade left. */
export function declareRights(name: string, plan: UpgradePlan, options: pulumi.CustomResourceOptions): pulumi.Resource {
  const { watchedNamespace: namespace, serviceAccount, workloads } = plan;
  const metadata = { namespace, labels: { "app.kubernetes.io/part-of": "pulumi-tinkerbell" } };
  const [RoleKind, BindingKind] = namespace ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding];
  const role = new RoleKind(name, { metadata, rules: [JOB_RULE] }, options);
  const roleRef = {
    apiGroup: "rbac.authorization.k8s.io",
    kind: namespace ? "Role" : "ClusterRole",
    name: role.metadata.name,
  };
  const subjects = [{ kind: "ServiceAccount", name: serviceAccount, namespace: workloads.controller.namespace }];
  return new BindingKind(name, { metadata, roleRef, subjects }, options);
}
