import * as pulumi from "@pulumi/pulumi";
import { parse } from "../model/common/values";
import { rolloutSpecOf, workflowSchema } from "../model/settings/rollout-spec";
import { WorkflowArgs } from "./args.generated";
import { declareRollout, namespaceFor } from "./internal/rollout";
import { SingleRun } from "./internal/run-outputs";
import { Scope } from "./internal/scope";

/** Runs a template on one machine, once, and waits for the result. */
export class Workflow extends SingleRun {
  constructor(name: string, args: WorkflowArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Workflow", name, {}, opts);
    const scope = new Scope(this, "Workflow", name, opts);
    const namespace = namespaceFor(scope, args?.namespace, args?.hardware);
    const compiled = scope.compile({ ...args, namespace }, ({ value, secretPaths }) => {
      const { hardware, ...run } = parse(workflowSchema, value);
      return { ...rolloutSpecOf("workflow", { ...run, members: [hardware] }), secretPaths };
    });
    this.publish(
      declareRollout(scope, compiled, {
        after: args?.after,
        choosing: { ...args, namespace, members: [args?.hardware], claims: false },
      }),
    );
    this.registerOutputs();
  }
}
