import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/common/json";
import { parse } from "../model/common/values";
import { Report, resultOf, RunResult } from "../model/rollout/report";
import { poolSchema, rolloutSpecOf } from "../model/settings/rollout-spec";
import { MachinePoolArgs, TemplateArgs } from "./args.generated";
import { Opaque } from "./internal/inputs";
import { declareRollout, namespaceFor, Results } from "./internal/rollout";
import { Scope } from "./internal/scope";
import { Template } from "./template";

/** A pool's outputs. */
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
