import { inspect } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { Owner } from "../model/owner";
import { describeProblem, listLines, Problem } from "../model/problems";
import { Selection } from "../model/rollout-spec";
import { packOwners } from "../provider/stub";
import { whenSettled } from "./inputs";

export type ComponentKind =
  | "Hardware"
  | "Inventory"
  | "Template"
  | "Workflow"
  | "MachinePool"
  | "BareMetalHost"
  | "HardwareClassification"
  | "Cluster"
  | "TinkerbellUpgrade";

/** One of our components, as the others of the program see it. */
export interface Registration {
  kind: ComponentKind;
  name: string;
  owner: Owner;
  resource: pulumi.Resource;
  /** Its explicit Kubernetes provider. */
  provider?: pulumi.ProviderResource;
  /** For a Cluster's pool. */
  partOf?: Registration;
  /** The user made it wait for something, which could be anything. */
  waits: boolean;
  /** What stands for it in another component's arguments. */
  reference: pulumi.Input<string>;
  namespace?: pulumi.Input<string | undefined>;
  /** An Inventory's. */
  namespaces?: pulumi.Output<string[]>;
  /** An Inventory's: lists of credentials that Clusters give its machines as BMCs, until it is too late for that. */
  fencing?: unknown[];
  /** The objects that it declares, once its arguments are known. */
  objects?: { kind: "Hardware" | "Template"; names?: Set<string>; resource: pulumi.Resource };
  rollout?: {
    /** Once its arguments are known. */
    selection?: Selection;
    /** Resolves with `selection`. Only if it has an `adopt`, which pools must know before they choose. */
    adopts?: Promise<void>;
    /** Nothing that it waits for is outstanding, so it will end whatever any verdict says. */
    begun: boolean;
    resource: pulumi.Resource;
    /** Empty if all its machines succeeded. */
    failure: pulumi.Output<string>;
  };
}

/**
 * An error that Pulumi shows as it is. The SDK would put the name of one of our inner properties before its message,
 * and attach a promise that Node can take twenty seconds to print.
 */
function refusalError(message: string): Error {
  return Object.defineProperties(new pulumi.RunError(message), {
    message: { get: () => message, set: () => undefined },
    [inspect.custom]: { value: () => message },
  });
}

class DynamicProvider extends pulumi.ProviderResource {}

/** What one run of a program has declared. */
export class Registry {
  readonly components: Registration[] = [];
  readonly problems: Problem[] = [];
  /** Set by a program in which no rollout depends on a verdict: a failure then waits for all of them. */
  holdsVerdictsForAll = false;
  private readonly owners = new Set<Owner>();
  private readonly byResource = new Map<unknown, Registration>();
  private readonly awaited = new Set<Registration["rollout"]>();
  /** Shared, or each rollout would wait for each other. */
  private ending?: Promise<void>;
  private packed?: string;
  private refusal?: Error;
  private provider?: pulumi.ProviderResource;

  /** Resolves once the program has had its turn to declare the rest, and rejects if any of it was wrong. */
  async settled(): Promise<void> {
    await new Promise((resolve) => setImmediate(resolve));
    if (this.problems.length === 0) return;
    throw (this.refusal ??= refusalError(listLines([...new Set(this.problems.map(describeProblem))])));
  }

  /**
   * Serves all our dynamic resources. The default one would store the stack's whole config in the state, with any
   * password that was left plain. Asking for it early has its process start while the program checks its arguments.
   */
  dynamicProvider(): pulumi.ProviderResource {
    // Older engines replace each resource that changes provider, unless both names start with "default".
    return (this.provider ??= new DynamicProvider("pulumi-nodejs", "default_tinkerbell", {}));
  }

  /** Lets every rollout that has begun come to its end, since Pulumi starts nothing new after a failure. */
  untilRolloutsEnd(): Promise<void> {
    const wait = async (): Promise<void> => {
      for (;;) {
        await this.settled();
        const due = this.components.flatMap(({ rollout }) =>
          rollout && !this.awaited.has(rollout) && (this.holdsVerdictsForAll || rollout.begun) ? rollout : [],
        );
        if (due.length === 0) return void (this.ending = undefined);
        for (const rollout of due) this.awaited.add(rollout);
        await Promise.all(due.map(({ failure }) => whenSettled(failure)));
      }
    };
    return (this.ending ??= wait());
  }

  /** Says whether it is the first of its name. */
  add(component: Registration): boolean {
    const isFirst = !this.owners.has(component.owner);
    this.components.push(component);
    this.owners.add(component.owner);
    this.byResource.set(component.resource, component);
    this.packed = undefined;
    return isFirst;
  }

  declared(): string {
    return (this.packed ??= packOwners([...this.owners]));
  }

  of(resource: unknown): Registration | undefined {
    return this.byResource.get(resource);
  }
}

const registries = new WeakMap<object, Registry>();
const outsideAStack = {};

/** The Automation API runs many programs in one process, and each has its own. */
export function registry(): Registry {
  const program = pulumi.runtime.getStackResource() ?? outsideAStack;
  const found = registries.get(program) ?? new Registry();
  registries.set(program, found);
  return found;
}
