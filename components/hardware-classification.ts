import * as pulumi from "@pulumi/pulumi";
import { ClassificationResult, compileProfile } from "../model/inspection/classification";
import { decode, encode } from "../protocol";
import { HardwareClassificationArgs } from "./args.generated";
import { defaultNamespace } from "./internal/connection";
import { readText } from "./internal/files";
import { fieldsOf } from "./internal/inputs";
import { Scope } from "./internal/scope";

export const CLASSIFICATION_KEYS = [
  "matched",
  "matchedCount",
  "unmatched",
  "unmatchedCount",
  "errors",
  "errorHosts",
  "registrationErrorHosts",
  "introspectionErrorHosts",
  "provisioningErrorHosts",
  "powerMgmtErrorHosts",
  "provisionedRegistrationErrorHosts",
  "preparationErrorHosts",
  "detachErrorHosts",
  "profileMatchStatus",
] as const;

/** Labels the Hardware whose details match a profile. */
export class HardwareClassification extends pulumi.ComponentResource {
  readonly matched!: pulumi.Output<string[]>;
  readonly matchedCount!: pulumi.Output<number>;
  /** By machine: the rules that it failed. */
  readonly unmatched!: pulumi.Output<Record<string, string>>;
  readonly unmatchedCount!: pulumi.Output<number>;
  /** By machine: why it could not be inspected. */
  readonly errors!: pulumi.Output<Record<string, string>>;
  readonly errorHosts!: pulumi.Output<number>;
  readonly registrationErrorHosts!: pulumi.Output<number>;
  readonly introspectionErrorHosts!: pulumi.Output<number>;
  readonly provisioningErrorHosts!: pulumi.Output<number>;
  readonly powerMgmtErrorHosts!: pulumi.Output<number>;
  readonly provisionedRegistrationErrorHosts!: pulumi.Output<number>;
  readonly preparationErrorHosts!: pulumi.Output<number>;
  readonly detachErrorHosts!: pulumi.Output<number>;
  readonly profileMatchStatus!: pulumi.Output<ClassificationResult["profileMatchStatus"]>;

  constructor(name: string, args: HardwareClassificationArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:HardwareClassification", name, {}, opts);
    const scope = new Scope(this, "HardwareClassification", name, opts);
    const { inventory, ...rest } = args ?? {};
    const source = scope.registry.of(inventory);
    if (inventory !== undefined && !source?.namespaces)
      scope.refuse([{ field: "inventory", message: "must be an Inventory" }]);
    const profile = scope.compile(rest, ({ value }) => compileProfile(readText, name, value));
    const suppliers = source ? [source] : scope.registry.components;
    const labels = scope.dynamic(
      "Labels",
      {
        connection: scope.connection,
        inventory: source?.owner ?? "",
        namespaces: source?.namespaces ?? pulumi.all([rest.namespace ?? defaultNamespace()]),
        profile: profile.apply((get) => encode(get())),
      },
      {
        outputs: { result: "plain" },
        dependsOn: suppliers.flatMap(({ objects }) => (objects?.kind === "Hardware" ? objects.resource : [])),
      },
    );
    scope.registration.reference = profile.apply((get) => get().label.key);
    const result = labels.result.apply((text) => decode(text));
    Object.assign(this, fieldsOf(result, CLASSIFICATION_KEYS));
    this.registerOutputs();
  }
}
