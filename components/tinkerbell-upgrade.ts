import { CustomResourceDefinitionPatch } from "@pulumi/kubernetes/apiextensions/v1";
import { DeploymentPatch } from "@pulumi/kubernetes/apps/v1";
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from "@pulumi/kubernetes/rbac/v1";
import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/common/json";
import { InputError, messageOf, refuse } from "../model/common/problems";
import { PROGRAMS } from "../model/upgrade/layout";
import {
  compileUpgrade,
  Crd,
  CRD_PLURALS,
  crdLocation,
  crdName,
  CrdPlural,
  readCrd,
  schemaOf,
  shapeOf,
  Target,
  UpgradeRequest,
} from "../model/upgrade/release";
import { JOB_RULE, UpgradePlan } from "../model/upgrade/upgrade";
import { UpgradeGateType } from "../protocol";
import { TinkerbellUpgradeArgs } from "./args.generated";
import { readText } from "./internal/files";
import { after } from "./internal/objects";
import { Scope } from "./internal/scope";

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

async function loadCrds(scope: Scope, { manifests, version }: UpgradeRequest): Promise<Record<CrdPlural, Crd>> {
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
function declareRights(name: string, plan: UpgradePlan, options: pulumi.CustomResourceOptions): pulumi.Resource {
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

/** Takes an installed tink to a later release: its CRDs, the controller's rights on BMC Jobs, then both images. */
export class TinkerbellUpgrade extends pulumi.ComponentResource {
  readonly version: pulumi.Output<string>;
  readonly images: pulumi.Output<{ controller: string; server: string }>;
  /** The controller's service account, as `namespace/name`. */
  readonly serviceAccount: pulumi.Output<string>;

  constructor(name: string, args: TinkerbellUpgradeArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:TinkerbellUpgrade", name, {}, opts);
    const scope = new Scope(this, "TinkerbellUpgrade", name, opts);
    const release = scope
      .compile(args, ({ value }) => compileUpgrade(value))
      .apply(async (get) => {
        const { manifests, ...request } = get();
        const crds = await loadCrds(scope, get());
        const shapes = mapValues(crds, (crd) => shapeOf(schemaOf(crd))) as Target["shapes"];
        return () => ({ crds, target: { ...request, shapes } satisfies Target });
      });
    const images = release.apply((get) => get().target.images);
    const inputs = { connection: scope.connection, target: release.apply((get) => JSON.stringify(get().target)) };
    const survey = scope.dynamic<{ plan: string }>("UpgradeSurvey", inputs, { outputs: { plan: "plain" } });
    const plan = survey.plan.apply((text) => JSON.parse(text) as UpgradePlan);

    const gate = (type: UpgradeGateType, dependsOn: pulumi.Input<pulumi.Resource[]>): pulumi.Resource =>
      scope.dynamic(type, { ...inputs, plan: survey.plan }, { dependsOn });
    // Deleting a Patch would strip the fields that it set, and the new controller still needs its rights.
    const retained = (dependsOn: pulumi.Resource): pulumi.CustomResourceOptions => ({
      parent: this,
      dependsOn,
      retainOnDelete: true,
    });
    const annotations = {
      "pulumi.com/patchForce": "true",
      "pulumi.com/skipAwait": "true",
      "pulumi-tinkerbell/upgrade": plan.attempt,
    };

    const crdPatches = CRD_PLURALS.map((plural) => {
      const spec = release.apply((get) => get().crds[plural].spec as object);
      return new CustomResourceDefinitionPatch(
        `${name}-${plural}`,
        { metadata: { name: crdName(plural), annotations }, spec },
        retained(survey),
      );
    });
    const crdsServed = gate("CrdsServed", crdPatches);

    // The plan decides between a Role and a ClusterRole. It is known at preview if the cluster is.
    const rightsGranted = gate(
      "RightsGranted",
      plan.apply((known) => [declareRights(`${name}-bmc-jobs`, known, retained(crdsServed))]),
    );

    const imagePatches = PROGRAMS.map((program) => {
      const { namespace, deployment, container } = plan.workloads[program];
      const spec = { template: { spec: { containers: [{ name: container, image: images[program] }] } } };
      return new DeploymentPatch(
        `${name}-${program}`,
        { metadata: { namespace, name: deployment, annotations }, spec },
        retained(rightsGranted),
      );
    });
    const imagesRunning = gate("ImagesRunning", imagePatches);

    this.version = after(
      imagesRunning,
      release.apply((get) => get().target.version),
    );
    this.images = after(imagesRunning, images);
    this.serviceAccount = after(
      imagesRunning,
      pulumi.interpolate`${plan.workloads.controller.namespace}/${plan.serviceAccount}`,
    );
    this.registerOutputs();
  }
}
