import * as pulumi from "@pulumi/pulumi";
import { Layout, PoolLayout } from "../../model/cluster/layout";
import { encode, PkiOutputs } from "../../protocol";
import { TemplateArgs } from "../args.generated";
import { Template } from "../template";
import { Opaque, Resolved, secretIf } from "./inputs";
import { Registration } from "./registry";
import { declareRollout, Results } from "./rollout";
import { Scope } from "./scope";

export type Compiled = Layout & Pick<Resolved, "secretPaths">;

interface PoolWiring {
  cluster: Scope;
  compiled: Opaque<Compiled>;
  key: string;
  pki: pulumi.Output<PkiOutputs["pki"]>;
  follows: Registration[];
  after: unknown;
  choosing: object;
}

const mayBeInTemplate = (path: string[]): boolean => path.some((key) => /^(os[A-Z]|flatcar|registry$)/.test(key));

/** A MachinePool whose arguments the Cluster has worked out. */
export class ClusterPool extends pulumi.ComponentResource {
  readonly results: Opaque<Results>;
  readonly registration: Registration;

  constructor(name: string, { cluster, compiled, key, pki, follows, after, choosing }: PoolWiring) {
    super("tinkerbell:index:MachinePool", name, {}, { parent: cluster.component });
    const scope = new Scope(this, "MachinePool", name, cluster.options);
    const pool = compiled.apply((get) => {
      const layout = get().pools[key] as PoolLayout;
      // The digest of secret snippets is itself a secret.
      const secretPaths = get().secretPaths.some((path) => !path.includes("fencing")) ? [["hardwareMap"]] : [];
      return () => ({ ...layout, secretPaths });
    });
    const part = <K extends "registry" | "actions">(field: K): TemplateArgs[K] =>
      pulumi
        .all([pool, compiled])
        .apply(([get, all]) =>
          secretIf(all().secretPaths.some(mayBeInTemplate), get().template[field]),
        ) as TemplateArgs[K];
    const namespace = pool.apply((get) => get().settings.namespace);
    const template = new Template(
      name,
      { namespace, registry: part("registry"), actions: part("actions") },
      { parent: this },
    );
    scope.compile({ template }, () => undefined);
    scope.shareArgumentsOf(cluster, compiled);
    const node = pulumi.secret(pool.apply((get) => encode(get().node)));
    this.results = declareRollout(scope, pool, { after, follows, node, pki, choosing });
    this.registration = scope.registration;
    this.registerOutputs();
  }
}
