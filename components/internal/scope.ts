import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../../model/common/json";
import { kindOf, Owner, ownerOf } from "../../model/common/owner";
import { InputError, messageOf, Problem, redact } from "../../model/common/problems";
import { Connection, Context, encode, Json, Resources, ResourceType, stubFor, tokenOf } from "../../protocol";
import { connectionOf, providerOf } from "./connection";
import { Opaque, Resolved, resolveInputs } from "./inputs";
import { ComponentKind, DynamicResource, Registration, registry, withoutStack } from "./registry";
import { isProtected, whenSettled } from "./sdk";

export type Dynamic<Outputs> = pulumi.CustomResource & { readonly [K in keyof Outputs]: pulumi.Output<Outputs[K]> };

/** A resource's inputs, less those that `dynamic` adds. */
type Given<Inputs> = { [K in keyof Omit<Inputs, "owner" | "stack" | "context">]: pulumi.Input<Inputs[K]> };

interface DynamicOptions<Outputs> {
  /** The outputs that the program reads, and whether each is secret. */
  outputs?: { [K in keyof Outputs]: "plain" | "secret" };
  dependsOn?: pulumi.Input<pulumi.Resource[]>;
  /** Adds to the context, as late as it can be. */
  context?: () => Promise<Partial<Context>>;
}

/** The resources that put their stack's name on cluster objects, or look for it there. */
const ON_MACHINES: ResourceType[] = ["Objects", "Lease", "Rollout", "Verdict", "Power", "Labels"];

/** The SDK formats three stack traces for each property, in case a promise leaks. It is a fifth of a large preview. */
function withoutStackTraces<T>(make: () => T): T {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  try {
    return make();
  } finally {
    Error.stackTraceLimit = limit;
  }
}

/** What every component is built with: its place in the registry, its checked arguments and its dynamic resources. */
export class Scope {
  readonly registry = registry();
  readonly registration: Registration;
  readonly owner: Owner;
  readonly connection: pulumi.Output<Json<Connection>>;
  /** Our components that were given as arguments. */
  readonly referenced: Registration[] = [];
  private readonly secrets: string[] = [];
  private readonly compilations: Opaque<unknown>[] = [];

  constructor(
    readonly component: pulumi.Resource,
    kind: ComponentKind,
    readonly name: string,
    readonly options: pulumi.ComponentResourceOptions = {},
  ) {
    this.owner = ownerOf(pulumi.getProject(), pulumi.getStack(), kind, name);
    this.connection = connectionOf(component);
    this.registry.dynamicProvider();
    this.registration = {
      kind,
      name,
      owner: this.owner,
      resource: component,
      provider: providerOf(component),
      reference: name,
      protect: isProtected(component),
      waits: Boolean(options.dependsOn ?? options.parent),
    };
    if (!this.registry.add(this.registration)) {
      this.refuse([{ message: "is declared twice. Machines record it by name, so give one another name" }]);
    }
  }

  refuse(problems: Problem[]): void {
    const label = `${kindOf(this.owner)} "${this.name}"`;
    for (const { subject, message, ...place } of problems) {
      const within = subject && subject !== this.name ? `${label}: ${subject}` : label;
      this.registry.problems.push({ ...place, subject: within, message: redact(message, this.secrets) });
    }
  }

  /** No message may contain these. */
  keepSecret(texts: string[]): void {
    for (const text of texts) this.secrets.push(text);
  }

  /** For a child whose arguments its parent has compiled. */
  shareArgumentsOf(parent: Scope, compiled: Opaque<unknown>): void {
    this.registration.partOf = parent.registration;
    this.referenced.push(...parent.referenced);
    this.compilations.push(compiled.apply((get) => (this.keepSecret(parent.secrets), get)));
  }

  /** Resolves `args` and checks them with `check`. Faults wait until all components are checked, and are shown together. */
  compile<T>(args: object, check: (resolved: Resolved) => T): Opaque<T> {
    const standIn = (resource: pulumi.Resource): unknown => {
      const other = this.registry.of(resource);
      if (other) this.referenced.push(other);
      return other?.reference ?? null;
    };
    const stop = (problems: Problem[]): Promise<never> => (
      this.refuse(problems),
      this.registry.settled() as Promise<never>
    );
    const onError = (error: unknown): Promise<never> =>
      stop([{ message: `an argument failed: ${messageOf(withoutStack(error))}` }]);
    const compiled = resolveInputs(args, standIn, onError).apply(async (resolved) => {
      this.keepSecret(resolved().secrets);
      const problems: Problem[] = resolved()
        .secretPaths.filter((path) => path.at(-1) === "revision" || path.includes("postActions"))
        .map((path) => ({
          field: path.join("."),
          message: "is recorded on the Hardware in clear, and so cannot be a secret",
        }));
      try {
        const result = check(resolved());
        return problems.length === 0 ? () => result : stop(problems);
      } catch (error) {
        return stop([...problems, ...(error instanceof InputError ? error.problems : [{ message: messageOf(error) }])]);
      }
    });
    this.compilations.push(compiled);
    return compiled;
  }

  /** A child served by our provider. Its stub is given as text, which saves Pulumi serializing a closure. */
  dynamic<Type extends keyof Resources>(
    type: Type,
    inputs: Given<Resources[Type][0]>,
    options: DynamicOptions<Resources[Type][1]> = {},
  ): Dynamic<Resources[Type][1]> {
    const outputs: Record<string, string> = options.outputs ?? {};
    const token = tokenOf(type);
    // As an Output, the URN would make this child depend on all its siblings.
    const ownUrn = new Promise<string>((resolve) => pulumi.createUrn(this.name, token, this.component).apply(resolve));
    const context = ownUrn.then(async (urn) => {
      await Promise.all(this.compilations.map(whenSettled));
      await this.registry.settled();
      const context: Context = {
        urn,
        preview: pulumi.runtime.isDryRun(),
        protect: isProtected(resource),
        declared: type === "Objects" || type === "Rollout" ? this.registry.declared() : undefined,
        secrets: this.secrets,
        ...(await options.context?.()),
      };
      return encode(context);
    });
    const props = {
      ...mapValues(outputs, () => undefined),
      ...inputs,
      owner: this.owner,
      stack: ON_MACHINES.includes(type) ? this.registry.stackId() : undefined,
      context: pulumi.secret(context),
      __provider: stubFor(type),
    };
    const resource: DynamicResource = withoutStackTraces(
      () =>
        new DynamicResource(token, this.name, props, {
          parent: this.component,
          provider: this.registry.dynamicProvider(),
          dependsOn: options.dependsOn,
          retainOnDelete: this.options.retainOnDelete,
          deletedWith: this.options.deletedWith,
          additionalSecretOutputs: Object.keys(outputs).filter((key) => outputs[key] === "secret"),
        }),
    );
    return resource as Dynamic<Resources[Type][1]>;
  }
}
