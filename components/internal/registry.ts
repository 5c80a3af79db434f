import { setImmediate } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { Owner, ownerOf } from "../../model/common/owner";
import { describeProblem, listLines, Problem } from "../../model/common/problems";
import { Selection } from "../../model/settings/rollout-spec";
import { packDeclared, stubFor, tokenOf } from "../../protocol";
import { whenSettled } from "./sdk";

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
  protect: boolean;
  /** The user made it wait for something, which could be anything. */
  waits: boolean;
  /** What stands for it in another component's arguments. */
  reference: pulumi.Input<string>;
  namespace?: pulumi.Input<string | undefined>;
  /** An Inventory's. */
  namespaces?: pulumi.Output<string[]>;
  /** A Cluster's: the credentials that its Inventory gives its machines as BMCs. */
  fencing?: { inventory: Registration; credentials: unknown };
  /** An Inventory's: it has asked for those, so a Cluster that is declared from now on comes too late. */
  hasAskedForFencing?: true;
  /** The objects that it declares, once its arguments are known. */
  objects?: {
    kind: "Hardware" | "Template";
    names?: Set<string>;
    digests?: Record<string, string>;
    resource: pulumi.Resource;
  };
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
 * What everything that depends on a mistake waits for. An error must never travel through our Outputs instead: the SDK
 * keeps V8's debugger on, which then walks every path through the promises that depend on it, for minutes and gigabytes.
 */
export const NEVER = new Promise<never>(() => undefined);

/** The SDK prints an error's stack in colour, which never ends on Node 20 if one of the SDK's own frames is in it. */
export function withoutStack<T>(error: T): T {
  return error instanceof Error ? Object.assign(error, { stack: "" }) : error;
}

/** Resolves once the program's code has run up to its next `await`, and so has declared all that comes before that. */
export const afterProgramsTurn = (): Promise<void> => setImmediate();

const INLINE_STOP_MS = 5000;

class DynamicProvider extends pulumi.ProviderResource {}
export class DynamicResource extends pulumi.CustomResource {}

/** What one run of a program has declared. */
export class Registry {
  readonly components: Registration[] = [];
  readonly problems: Problem[] = [];
  /** Set by a program in which no rollout depends on a verdict: a failure then waits for all of them. */
  holdsVerdictsForAll = false;
  /** By MAC or address: the machine that has it. */
  readonly identities = new Map<string, { machine: string; component: Registration }[]>();
  private readonly owners = new Set<Owner>();
  private readonly byResource = new Map<unknown, Registration>();
  private readonly awaited = new Set<Registration["rollout"]>();
  /** Shared, or each rollout would wait for each other. */
  private ending?: Promise<void>;
  private packed?: string;
  private hasFailed = false;
  private provider?: pulumi.ProviderResource;
  private id?: pulumi.Output<string>;

  /** Resolves once the program has had its turn to declare the rest. If any of it was wrong, the command ends instead. */
  async settled(): Promise<void> {
    await afterProgramsTurn();
    if (this.problems.length === 0) return;
    if (!this.hasFailed) this.fail(listLines([...new Set(this.problems.map(describeProblem))]));
    return NEVER;
  }

  private fail(message: string): void {
    this.hasFailed = true;
    void Promise.reject(withoutStack(new pulumi.RunError(message)));
    // A program's process now ends by itself. An inline program's does not, so a resource whose check fails stops the engine.
    const props = { owner: this.ownerOf("Verdict"), stop: true, __provider: stubFor("Verdict") };
    const stop = (): unknown =>
      new DynamicResource(tokenOf("Verdict"), "arguments", props, { provider: this.dynamicProvider() });
    setTimeout(stop, INLINE_STOP_MS).unref();
  }

  private ownerOf(kind: string): Owner {
    return ownerOf(pulumi.getProject(), pulumi.getStack(), kind, "tinkerbell");
  }

  /**
   * Serves all our dynamic resources. The default one would store the stack's whole config in the state, with any
   * password that was left plain. Asking for it early has its process start while the program checks its arguments.
   */
  dynamicProvider(): pulumi.ProviderResource {
    // Older engines replace each resource that changes provider, unless both names start with "default".
    return (this.provider ??= new DynamicProvider("pulumi-nodejs", "default_tinkerbell", {}));
  }

  /** Tells this state from any other of the same name, such as one on another backend. */
  stackId(): pulumi.Output<string> {
    const props = { owner: this.ownerOf("StackId"), __provider: stubFor("StackId") };
    return (this.id ??= new DynamicResource(tokenOf("StackId"), "tinkerbell", props, {
      provider: this.dynamicProvider(),
    }).id);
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

  /** The fencing credentials of the Clusters that use an Inventory, once the program has had its turn to declare them. */
  async fencingFor(inventory: Registration): Promise<unknown[]> {
    await afterProgramsTurn();
    inventory.hasAskedForFencing = true;
    return this.components.flatMap(({ fencing }) => (fencing?.inventory === inventory ? [fencing.credentials] : []));
  }

  declared(): string {
    return (this.packed ??= packDeclared(this.components.map(({ owner, protect }) => ({ owner, protect }))));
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
