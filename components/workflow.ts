import * as pulumi from "@pulumi/pulumi";
import { parse } from "../model/common/values";
import { rolloutSpecOf, workflowSchema } from "../model/settings/rollout-spec";
import { Hardware } from "./hardware";
import { declareRollout, namespaceFor } from "./internal/rollout";
import { SingleRun } from "./internal/run-outputs";
import { Scope } from "./internal/scope";
import { RunArgs } from "./run-args";
import { Template } from "./template";

export interface WorkflowArgs extends RunArgs {
  /** A component, or the name of a Hardware that exists or that this program declares. */
  hardware: Hardware | pulumi.Input<string>;
  /** Likewise. */
  template: Template | pulumi.Input<string>;
}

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
