import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/common/json";
import { parse } from "../model/common/values";
import { Report, resultOf, RunResult } from "../model/rollout/report";
import { poolSchema, rolloutSpecOf } from "../model/settings/rollout-spec";
import { HardwareClassification } from "./hardware-classification";
import { Opaque } from "./internal/inputs";
import { declareRollout, namespaceFor, Results } from "./internal/rollout";
import { Scope } from "./internal/scope";
import { Inventory } from "./inventory";
import { RunArgs } from "./run-args";
import { Template, TemplateArgs } from "./template";

type Input<T> = pulumi.Input<T>;

export interface SelectionArgs {
  /** Labels that a member must have. @default every machine of the inventory */
  selector?: Input<Record<string, Input<string>>>;
  /** A HardwareClassification that new members must match. @default none */
  classification?: HardwareClassification;
  /** @default all that match */
  replicas?: Input<number>;
  /** Names, in place of `selector` and `replicas`. */
  members?: Input<Input<string>[]>;
  /** Machines that are never members. @default none */
  exclude?: Input<Input<string>[]>;
}

export interface RolloutArgs {
  /** Machines that run at once. @default 50 */
  concurrency?: Input<number>;
  /** Machines that are reinstalled at once: a number, or a percentage such as `"10%"`. @default 1 */
  maxUnavailable?: Input<number | string>;
  /** Failed reinstalls after which no more begin. @default 0 */
  maxFailures?: Input<number>;
}

/** Commands as argument lists, with TINKERBELL_MACHINE and TINKERBELL_ADDRESS in their environment. */
export interface HooksArgs {
  /** Run before an installed machine is reinstalled or leaves. If it fails, power is left alone. @default none */
  before?: Input<Input<string>[]>;
  /** Polled after an install until it succeeds; the machine keeps its turn meanwhile. @default none */
  ready?: Input<Input<string>[]>;
  /** For each hook on each machine. @default "20m" */
  timeout?: Input<string>;
}

export interface OverrideArgs {
  /** A new value reinstalls this member alone. */
  revision?: Input<string | number>;
  template?: Template | Input<string>;
  /** Laid over the pool's. */
  hardwareMap?: Input<Record<string, Input<string>>>;
}

export interface MachinePoolArgs extends RunArgs, SelectionArgs {
  /** @default all Hardware in the namespace */
  inventory?: Inventory;
  /** A component, a name, or the arguments of a Template of the pool's own, such as `templates.cloudImage(…)`. */
  template: Template | Input<string> | TemplateArgs;
  rollout?: Input<RolloutArgs>;
  hooks?: Input<HooksArgs>;
  /** By member. Removing one runs nothing. @default none */
  overrides?: Record<string, OverrideArgs>;
}

/** What a pool says of its machines. */
interface PoolOutputs {
  machines: pulumi.Output<Record<string, RunResult>>;
  succeeded: pulumi.Output<string[]>;
  failed: pulumi.Output<string[]>;
  skipped: pulumi.Output<string[]>;
  error: pulumi.Output<string | undefined>;
}

function poolOutputs(results: Opaque<Results>): PoolOutputs {
  const names = (status: Report["status"]): pulumi.Output<string[]> =>
    results.apply((get) => Object.keys(get().reports).filter((name) => get().reports[name]?.status === status));
  return {
    machines: results.apply((get) => mapValues(get().reports, resultOf)),
    succeeded: names("succeeded"),
    failed: names("failed"),
    skipped: names("skipped"),
    error: results.apply((get) => get().refusal || undefined),
  };
}

const isTemplateArgs = (template: unknown): template is TemplateArgs =>
  typeof template === "object" && template !== null && Object.getPrototypeOf(template) === Object.prototype;

/** Machines that run one template: installed side by side, and reinstalled a few at a time. */
export class MachinePool extends pulumi.ComponentResource {
  /** By member: the outputs of a Workflow. */
  readonly machines!: pulumi.Output<Record<string, RunResult>>;
  readonly succeeded!: pulumi.Output<string[]>;
  readonly failed!: pulumi.Output<string[]>;
  /** Those whose run is due but was not begun, because the rollout stopped. */
  readonly skipped!: pulumi.Output<string[]>;
  /** Why the pool as a whole was refused. */
  readonly error!: pulumi.Output<string | undefined>;

  constructor(name: string, args: MachinePoolArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:MachinePool", name, {}, opts);
    const scope = new Scope(this, "MachinePool", name, opts);
    const namespace = namespaceFor(scope, args?.namespace, args?.inventory);
    const template = isTemplateArgs(args?.template)
      ? new Template(`${name}-pool`, { namespace, ...args.template }, { parent: this })
      : args?.template;
    const compiled = scope.compile({ ...args, namespace, template }, ({ value, secretPaths }) => ({
      ...rolloutSpecOf("pool", parse(poolSchema, value)),
      secretPaths,
    }));
    Object.assign(
      this,
      poolOutputs(
        declareRollout(scope, compiled, { after: args?.after, choosing: { ...args, namespace, claims: true } }),
      ),
    );
    this.registerOutputs();
  }
}
