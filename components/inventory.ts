import * as pulumi from "@pulumi/pulumi";
import { fencedBmcs, namesByMac, NamesByMac } from "../model/cluster/fencing";
import { describeProblem } from "../model/common/problems";
import { assembleInventory, readInventory as readFiles } from "../model/inventory/inventory";
import { InventoryArgs, MachineData } from "./args.generated";
import { defaultNamespace } from "./internal/connection";
import { readText } from "./internal/files";
import { Opaque } from "./internal/inputs";
import { after, declareObjects, splitMachines } from "./internal/objects";
import { Scope } from "./internal/scope";

/** The machines in the files, as arguments for Hardware. Credentials that the files leave out are left to the caller. */
export function readInventory(files: string[]): Record<string, MachineData> {
  return readFiles(readText, files, (warning) => void pulumi.log.warn(describeProblem(warning)));
}

/** Many machines, kept as one resource. */
export class Inventory extends pulumi.ComponentResource {
  /** The names of its machines. */
  readonly names: pulumi.Output<string[]>;
  /** @internal For a Cluster whose fencing credentials give MACs. */
  readonly namesByMac: Opaque<NamesByMac>;

  constructor(name: string, args: InventoryArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Inventory", name, {}, opts);
    const scope = new Scope(this, "Inventory", name, opts);
    const fromClusters = scope.registry
      .fencingFor(scope.registration)
      .then((credentials) => pulumi.unsecret(pulumi.output(credentials)));
    const compiled = scope.compile({ ...args, fromClusters }, (resolved) => {
      const { fromClusters: credentials, ...own } = resolved.value;
      const machines = assembleInventory(readText, own, defaultNamespace(), {
        warn: (warning) => void pulumi.log.warn(describeProblem(warning), this),
        bmcsOf: (entries, problems) => fencedBmcs((credentials as unknown[]).flat(), entries, problems),
      });
      return {
        ...splitMachines(scope, machines, resolved),
        namesByMac: () => namesByMac(Object.entries(machines)),
        namespaces: new Set(Object.values(machines).map((machine) => machine.namespace)),
      };
    });
    const objects = declareObjects(scope, "machines", compiled);
    scope.registration.reference = scope.owner;
    scope.registration.namespaces = compiled.apply((get) => [...get().namespaces]);
    scope.registration.namespace = compiled.apply((get) =>
      get().namespaces.size === 1 ? [...get().namespaces][0] : undefined,
    );
    this.namesByMac = compiled.apply((get) => get().namesByMac);
    this.names = after(
      objects,
      compiled.apply((get) => Object.keys(get().items)),
    );
    this.registerOutputs();
  }
}
