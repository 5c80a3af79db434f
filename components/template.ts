import * as pulumi from "@pulumi/pulumi";
import { isObject, JsonObject } from "../model/common/json";
import { describeProblem } from "../model/common/problems";
import { credentialsIn } from "../model/common/url-credentials";
import { compileTemplate } from "../model/template/template";
import { TemplateArgs } from "./args.generated";
import { defaultNamespace } from "./internal/connection";
import { readText } from "./internal/files";
import { after, declareObjects, Split } from "./internal/objects";
import { Scope } from "./internal/scope";

function hasRegistryPassword({ actions, cloudImage }: JsonObject): boolean {
  const { before, after } = Object(cloudImage);
  return [actions, before, after].flat().some((action) => typeof action?.oci2disk?.password === "string");
}

/** What a machine is to run. Editing it runs nothing by itself. */
export class Template extends pulumi.ComponentResource {
  readonly name: pulumi.Output<string>;
  readonly namespace: pulumi.Output<string>;

  constructor(name: string, args: TemplateArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Template", name, {}, opts);
    const scope = new Scope(this, "Template", name, opts);
    const split = scope.compile(args, ({ value, secretPaths }): Split => {
      const {
        name: objectName,
        namespace = defaultNamespace(),
        data,
        source,
        effect,
        warnings,
      } = compileTemplate(readText, name, value);
      for (const warning of warnings) void pulumi.log.warn(describeProblem(warning), this);
      // The digest of a secret would let it be guessed.
      const hasUserData =
        isObject(value.cloudImage) && Boolean(value.cloudImage.userData ?? value.cloudImage.networkData);
      const [shown, hidden] =
        secretPaths.length > 0 || hasUserData || hasRegistryPassword(value) || credentialsIn(data).length > 0
          ? [{ secret: true }, { data, source }]
          : [{ data, source }, undefined];
      const item = { namespace, effect, ...shown };
      return {
        items: { [objectName]: item },
        secrets: { [objectName]: hidden },
        digests: { [`${namespace}/${objectName}`]: source },
        allSecret: false,
      };
    });
    const objects = declareObjects(scope, "templates", split);
    scope.registration.reference = args?.name ?? name;
    this.name = after(objects, scope.registration.reference);
    this.namespace = after(objects, args?.namespace ?? defaultNamespace());
    this.registerOutputs();
  }
}
