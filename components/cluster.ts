import { isIP } from "node:net";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { NamesByMac, withFencedNames } from "../model/cluster/fencing";
import { clusterArgsFrom, InstallConfig } from "../model/cluster/install-config";
import {
  ARBITER,
  CONTROL_PLANE,
  DEFAULT_REPLICAS,
  Layout,
  layOutCluster,
  overInstallConfig,
} from "../model/cluster/layout";
import { mapValues } from "../model/common/json";
import { collect, Problem, refuse } from "../model/common/problems";
import { Report, resultOf, RunResult } from "../model/rollout/report";
import { ClusterArgs } from "./args.generated";
import { ClusterPool, Compiled } from "./internal/cluster-pool";
import { readText } from "./internal/files";
import { namespaceFor } from "./internal/rollout";
import { Scope } from "./internal/scope";
import { Inventory } from "./inventory";

export interface DnsRecord {
  name: string;
  type: "A";
  values: string[];
}

export interface ClusterNode extends RunResult {
  /** The node's name. */
  hostname?: string;
  address?: string;
}

function dnsRecordsOf({ endpoint }: Layout, controllers: Record<string, Report>): DnsRecord[] {
  const name = endpoint.replace(/:\d+$/, "");
  const values = Object.values(controllers).flatMap(({ node, leaving }) => (leaving ? [] : (node?.address ?? [])));
  return isIP(name) ? [] : [{ name, type: "A", values }];
}

/** A Kubernetes cluster on Flatcar: one MachinePool for its control plane, and one for each pool of workers. */
export class Cluster extends pulumi.ComponentResource {
  /** The administrator's kubeconfig, as a secret. */
  readonly kubeconfig: pulumi.Output<string>;
  /** What the site's DNS must have before the nodes boot. */
  readonly dnsRecords: pulumi.Output<DnsRecord[]>;
  /** By pool, then by machine. */
  readonly nodes: pulumi.Output<Record<string, Record<string, ClusterNode>>>;
  /** Whether every node has succeeded. */
  readonly succeeded: pulumi.Output<boolean>;
  private readonly pools: ClusterPool[] = [];
  private readonly providerName: string;
  private madeProvider?: k8s.Provider;

  constructor(name: string, args: ClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:Cluster", name, {}, opts);
    const scope = new Scope(this, "Cluster", name, opts);
    this.providerName = name;
    const { installConfig, ...given } = args ?? {};
    const problems: Problem[] = [];
    const file: InstallConfig | undefined =
      installConfig === undefined ? undefined : collect(problems, {}, () => clusterArgsFrom(readText, installConfig));
    const inventory =
      given.inventory ??
      (file?.hasHosts
        ? new Inventory(`${name}-hosts`, { namespace: given.namespace, files: [installConfig ?? ""] }, { parent: this })
        : undefined);
    scope.refuse(problems);
    const namespace = namespaceFor(scope, given.namespace, inventory);
    const credentials =
      given.controlPlane?.fencing?.credentials ?? Object(file?.args.controlPlane).fencing?.credentials;
    const macs = credentials && inventory instanceof Inventory ? inventory.namesByMac : undefined;
    const compiled = scope.compile(
      { ...given, inventory, namespace, macs },
      ({ value: all, secretPaths }): Compiled => {
        const { macs: getNames, ...value } = all;
        const names = (getNames as (() => NamesByMac) | undefined)?.() ?? new Map();
        if (file && !inventory)
          refuse({
            file: installConfig,
            field: "platform.baremetal.hosts",
            message: "is missing, so the Cluster needs an `inventory`",
          });
        const layout = layOutCluster(
          name,
          withFencedNames({ name, ...(file ? overInstallConfig(file.args, value) : value) }, names),
        );
        const { fencing } = layout.options.controlPlane;
        if (fencing && !inventory)
          refuse({ field: "controlPlane.fencing", message: "needs an `inventory`, whose machines get these BMCs" });
        scope.keepSecret(fencing?.credentials.map(({ password }) => password) ?? []);
        for (const warning of layout.warnings) void pulumi.log.warn(warning, this);
        return { ...layout, secretPaths };
      },
    );
    const supplier = scope.registry.of(inventory);
    if (credentials && supplier) scope.registration.fencing = { inventory: supplier, credentials };
    if (credentials && inventory && (!supplier || supplier.hasAskedForFencing)) {
      scope.refuse([
        {
          field: "controlPlane.fencing",
          message: "needs its Inventory to be declared just before the Cluster, with no await between",
        },
      ]);
    }

    const hours = compiled.apply((get) => get().options.certsValidityPeriodHours);
    const { pki } = scope.dynamic("Pki", { hours }, { outputs: { pki: "secret" } });
    const choosingOf = (key: string): object => {
      const { ipAddresses: addresses, ...pool } =
        { [CONTROL_PLANE]: given.controlPlane, [ARBITER]: given.arbiter, ...given.workerPools }[key] ?? {};
      const replicas = DEFAULT_REPLICAS[key];
      return {
        ...given,
        replicas,
        ...pool,
        addresses,
        inventory,
        namespace,
        claims: true,
        picksFirst: replicas ? true : undefined,
      };
    };
    const declare = (key: string): [string, ClusterPool] => {
      const follows = this.pools.slice(0, hasArbiter ? 2 : 1).map(({ registration }) => registration);
      const pool = new ClusterPool(`${name}-${key}`, {
        cluster: scope,
        compiled,
        key,
        pki,
        follows,
        after: given.after,
        choosing: choosingOf(key),
      });
      this.pools.push(pool);
      return [key, pool];
    };
    const hasArbiter = Boolean(given.arbiter ?? file?.args.arbiter);
    const workers = Object.keys({ ...(file?.args.workerPools as object), ...given.workerPools });
    const pools = Object.fromEntries(
      [...new Set([CONTROL_PLANE, ...(hasArbiter ? [ARBITER] : []), ...workers])].map(declare),
    );
    const controlPlane = (pools[CONTROL_PLANE] as ClusterPool).results;

    const access = {
      pki,
      hours,
      name: compiled.apply((get) => get().options.name),
      endpoint: compiled.apply((get) => get().endpoint),
      assetDir: compiled.apply((get) => get().options.assetDir ?? ""),
      refused: controlPlane.apply((get) => get().refusal !== ""),
    };
    this.kubeconfig = scope.dynamic("Kubeconfig", access, {
      outputs: { kubeconfig: "secret" },
    }).kubeconfig;
    this.dnsRecords = pulumi
      .all([compiled, controlPlane])
      .apply(([layout, results]) => dnsRecordsOf(layout(), results().reports));
    this.nodes = pulumi.output(
      mapValues(pools, ({ results }) =>
        results.apply((get) =>
          mapValues(get().reports, (report): ClusterNode => ({ ...report.node, ...resultOf(report) })),
        ),
      ),
    );
    this.succeeded = pulumi
      .all(this.pools.map(({ registration }) => registration.rollout?.failure))
      .apply((failures) => !failures.some(Boolean));
    this.registerOutputs();
  }

  /** A provider for the new cluster. Whatever uses it waits until every pool has succeeded. */
  provider(): k8s.Provider {
    // Loaded only on request: it is the one part of a Cluster that needs the Kubernetes plugin.
    const { Provider } = module.require("@pulumi/kubernetes") as typeof k8s;
    const settings = { kubeconfig: this.kubeconfig, clusterIdentifier: this.providerName };
    return (this.madeProvider ??= new Provider(this.providerName, settings, { parent: this, dependsOn: this.pools }));
  }
}
