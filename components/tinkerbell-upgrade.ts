import { CustomResourceDefinitionPatch } from "@pulumi/kubernetes/apiextensions/v1";
import { DeploymentPatch } from "@pulumi/kubernetes/apps/v1";
import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/common/json";
import { PROGRAMS } from "../model/upgrade/layout";
import { compileUpgrade, CRD_PLURALS, crdName, schemaOf, shapeOf, Target } from "../model/upgrade/release";
import { decode, encode, UpgradeGateType } from "../protocol";
import { TinkerbellUpgradeArgs } from "./args.generated";
import { after } from "./internal/objects";
import { Scope } from "./internal/scope";
import { declareRights, loadCrds } from "./internal/upgrade";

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
    const inputs = { connection: scope.connection, target: release.apply((get) => encode(get().target)) };
    const survey = scope.dynamic("UpgradeSurvey", inputs, { outputs: { plan: "plain" } });
    const plan = survey.plan.apply((text) => decode(text));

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
