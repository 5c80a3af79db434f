import * as pulumi from "@pulumi/pulumi";
import { assembleInventory } from "../model/inventory/inventory";
import { HardwareArgs } from "./args.generated";
import { defaultNamespace } from "./internal/connection";
import { readText } from "./internal/files";
import { after, declareObjects, splitMachines } from "./internal/objects";
import { Scope } from "./internal/scope";

/** One machine: its Hardware and, with a `bmc`, its BMC Machine and Secret. */
export class Hardware extends pulumi.ComponentResource {
  readonly name: pulumi.Output<string>;
  readonly namespace: pulumi.Output<string>;

  constructor(name: string, args: HardwareArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Hardware", name, {}, opts);
    const scope = new Scope(this, "Hardware", name, opts);
    const split = scope.compile(args, (resolved) => {
      const { name: objectName = name, ...machine } = resolved.value;
      return splitMachines(
        scope,
        assembleInventory(readText, { machines: { [String(objectName)]: machine } }, defaultNamespace()),
        resolved,
      );
    });
    const objects = declareObjects(scope, "machines", split);
    const [reference, namespace] = [args?.name ?? name, args?.namespace ?? defaultNamespace()];
    Object.assign(scope.registration, { reference, namespace });
    this.name = after(objects, reference);
    this.namespace = after(objects, namespace);
    this.registerOutputs();
  }
}
