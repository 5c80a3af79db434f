import * as pulumi from "@pulumi/pulumi";
import { withFencing } from "../model/cluster/fencing";
import { assembleInventory } from "../model/inventory";
import { defaultNamespace } from "./connection";
import { Scope } from "./dynamic";
import { HardwareArgs } from "./hardware-args";
import { after, declareObjects, splitMachines } from "./objects";

type MachineArgs = Omit<HardwareArgs, "name">;

export interface InventoryArgs {
  /** For machines that name none. @default config `tinkerbell:namespace`, else `tink-system` */
  namespace?: pulumi.Input<string>;
  /** hardware.csv, Tinkerbell or Metal3 manifests, or an install-config.yaml. @default none */
  files?: pulumi.Input<pulumi.Input<string>[]>;
  /** By name. @default none */
  machines?: pulumi.Input<Record<string, pulumi.Input<MachineArgs>>>;
  /** For what a machine leaves out, such as its BMC password. @default none */
  defaults?: pulumi.Input<Partial<MachineArgs>>;
  /** By name: laid over that machine. @default none */
  overrides?: pulumi.Input<Record<string, pulumi.Input<Partial<MachineArgs>>>>;
  /** Reads each machine's details from its BMC. @default no inspection */
  inspect?: pulumi.Input<"redfish">;
}

/** Many machines, kept as one resource. */
export class Inventory extends pulumi.ComponentResource {
  /** Its machines. */
  readonly names: pulumi.Output<string[]>;

  constructor(name: string, args: InventoryArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Inventory", name, {}, opts);
    const scope = new Scope(this, "Inventory", name, opts);
    const fencing: unknown[] = (scope.registration.fencing = []);

    const fromClusters = new Promise((resolve) => setImmediate(resolve)).then(() => {
      scope.registration.fencing = undefined;
      return pulumi.unsecret(pulumi.output(fencing));
    });
    const compiled = scope.compile({ ...args, fromClusters }, (resolved) => {
      const { fromClusters: credentials, ...own } = resolved.value;
      const machines = assembleInventory(withFencing(own, (credentials as unknown[]).flat()), defaultNamespace());
      return {
        ...splitMachines(machines, resolved),
        namespaces: new Set(Object.values(machines).map((machine) => machine.namespace)),
      };
    });
    const objects = declareObjects(scope, "machines", compiled);
    scope.registration.reference = scope.owner;
    scope.registration.namespaces = compiled.apply((get) => [...get().namespaces]);
    scope.registration.namespace = compiled.apply((get) =>
      get().namespaces.size === 1 ? [...get().namespaces][0] : undefined,
    );
    this.names = after(
      objects,
      compiled.apply((get) => Object.keys(get().items)),
    );
    this.registerOutputs();
  }
}
