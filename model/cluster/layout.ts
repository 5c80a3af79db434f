import { digest, isObject, JsonObject, mapValues, overlay, pick } from "../common/json";
import { collect, Problem, refuseAny } from "../common/problems";
import * as values from "../common/values";
import { RolloutSpec, rolloutSpecOf } from "../settings/rollout-spec";
import { diskSetupProblems } from "./disks";
import { flatcarTemplate } from "./flatcar";
import { IgnitionPart } from "./ignition";
import { networkProblems } from "./networks";
import { checkIgnitionSize } from "./node";
import { CLUSTER_SETTINGS, controls, NodeRole, POOL_SETTINGS } from "./role";
import { ClusterOptions, clusterSchema, PoolArgs } from "./schema";
import { translateSnippet } from "./snippets";

export const CONTROL_PLANE = "control-plane";
export const ARBITER = "arbiter";
/** Worker pools take all that match. */
export const DEFAULT_REPLICAS: Record<string, number | undefined> = { [CONTROL_PLANE]: 3, [ARBITER]: 1 };

export interface PoolLayout extends RolloutSpec {
  node: NodeRole;
  /** The arguments of its Template. */
  template: JsonObject;
}

export interface Layout {
  options: ClusterOptions;
  endpoint: string;
  pools: Record<string, PoolLayout>;
  warnings: string[];
}

const CHOOSERS = ["members", "ipAddresses", "selector", "classification"];

/** Merges the user's arguments into an install-config's. A pool that selects machines replaces the file's selection. */
export function overInstallConfig(file: JsonObject, args: JsonObject): JsonObject {
  const under = (base: unknown, given: unknown): unknown =>
    isObject(base) && isObject(given) && CHOOSERS.some((key) => given[key])
      ? { ...base, members: undefined, selector: undefined }
      : base;
  const pools = mapValues((file.workerPools ?? {}) as JsonObject, (pool, name) =>
    under(pool, Object(args.workerPools)[name]),
  );
  return overlay(
    {
      ...file,
      controlPlane: under(file.controlPlane, args.controlPlane),
      arbiter: under(file.arbiter, args.arbiter),
      workerPools: pools,
    },
    args,
  );
}

interface Named {
  name: string;
  field: string;
  role: NodeRole["role"];
  pool: PoolArgs;
  /** Absent if the pool takes every machine that matches. */
  count?: number;
}

function poolsOf({ controlPlane, arbiter, workerPools }: ClusterOptions): Named[] {
  const named = (name: string, field: string, role: Named["role"], pool: PoolArgs): Named => {
    const listed = (pool.members ?? pool.ipAddresses)?.filter((member) => !pool.exclude.includes(member));
    return { name, field, role, pool, count: listed?.length ?? pool.replicas ?? DEFAULT_REPLICAS[name] };
  };
  return [
    named(CONTROL_PLANE, "controlPlane", "master", controlPlane),
    ...(arbiter ? [named(ARBITER, "arbiter", "arbiter", arbiter)] : []),
    ...Object.entries(workerPools).map(([name, pool]) =>
      named(name, `workerPools.${name}`, pool.role === "edge" ? "edge" : "worker", pool),
    ),
  ];
}

function poolProblems({ name, field, role, pool, count }: Named, options: ClusterOptions): Problem[] {
  const problems: Problem[] = diskSetupProblems(role, pool);
  const add = (at: string, message: string): number => problems.push({ field: at, message });
  const ways = [pool.members, pool.ipAddresses, pool.selector ?? pool.classification].filter(Boolean).length;
  if (ways > 1 || (ways === 0 && !options.inventory)) add("", "needs one of ipAddresses, members and selector");
  if (pool.role && pool.role !== role) add("role", `cannot be ${pool.role} here`);
  if (!controls({ role }) && [CONTROL_PLANE, ARBITER].includes(name)) add("", "is a name that the cluster uses itself");
  if (controls({ role }) && count === 0) add("replicas", "must be at least 1");
  if (pool.replicas !== undefined && count !== pool.replicas)
    add("replicas", `is ${pool.replicas}, but ${count} machines are named`);
  if (pool.fencing && role !== "master") add("fencing", "is only for the control plane");
  for (const other of Object.keys(pool.platform ?? {}).filter((key) => key !== options.platform)) {
    add(`platform.${other}`, `does not fit the cluster's platform, ${options.platform}`);
  }
  const { architecture } = options.controlPlane;
  if (pool.architecture !== architecture && (controls({ role }) || architecture !== "amd64")) {
    add("architecture", "differs from the control plane's; the only mix is an amd64 control plane with arm64 workers");
  }
  return problems.map((problem) => ({ ...problem, field: [field, problem.field].filter(Boolean).join(".") }));
}

function repeats(entries: [field: string, value: string][]): Problem[] {
  const first = new Map<string, string>();
  return entries.flatMap(([field, value]) => {
    if (first.has(value)) return [{ field, message: `${value} is also in ${first.get(value)}` }];
    first.set(value, field);
    return [];
  });
}

function controlPlaneProblems(masters: number, { arbiter, controlPlane }: ClusterOptions): Problem[] {
  const field = "controlPlane.fencing.credentials";
  const credentials = controlPlane.fencing?.credentials ?? [];
  const problems = repeats(
    credentials.flatMap(({ hostName, address }): [string, string][] => [
      [field, hostName],
      [field, address],
    ]),
  );
  if (arbiter && masters < 2) problems.push({ field: "arbiter", message: "needs at least 2 control-plane machines" });
  if (!arbiter && masters === 2 && credentials.length !== 2) {
    problems.push({
      field,
      message: "must have one for each of two control-plane machines. Or add an `arbiter`, or a third machine",
    });
  }
  if (!arbiter && masters !== 2 && credentials.length > 0)
    problems.push({ field, message: "is only for two control-plane machines" });
  for (const { hostName } of credentials.filter(
    (each) => controlPlane.members && !controlPlane.members.includes(each.hostName),
  )) {
    problems.push({ field, message: `names ${hostName}, which is not a member of the control plane` });
  }
  return problems;
}

function layOut(
  { name, role, pool, count }: Named,
  options: ClusterOptions,
  endpoint: string,
  snippets: IgnitionPart[],
  resourceName: string,
): PoolLayout {
  const { controlPlane, arbiter: _arbiter, workerPools: _pools, ...shared } = options;
  const cluster = { ...pick(options, CLUSTER_SETTINGS), endpoint };
  const sshPublicKeys = pool.sshPublicKeys ?? (controls({ role }) ? options.sshPublicKeys : []);
  const installed = { ...pick(pool, POOL_SETTINGS), cluster, pool: name, role, sshPublicKeys, snippets };
  const { architecture } = pool;
  const fencing = role === "master" ? (controlPlane.fencing?.credentials ?? []) : [];
  const isNamed = (pool.members ?? pool.ipAddresses) !== undefined;
  const spec = rolloutSpecOf("pool", {
    ...shared,
    ...pool,
    revision: pool.revision,
    replicas: isNamed ? undefined : count,
    addresses: pool.ipAddresses,
    arch: architecture === "arm64" ? "aarch64" : "x86_64",
    template: `${resourceName}-${name}`,
    rerunOnChange: false,
    // Stands for the node's configuration, so that an edit shows as `outdated`.
    hardwareMap: { configuration: digest(installed) },
  });
  spec.settings.clusterRevision = options.revision;
  if (controls({ role })) spec.settings.serial = spec.selection.picksFirst = true;
  const os = {
    osChannel: pool.osChannel ?? options.osChannel ?? "stable",
    osVersion: pool.osVersion ?? options.osVersion ?? "current",
    baseUrl: pool.flatcarInstallBaseUrl ?? options.flatcarInstallBaseUrl,
  };
  return {
    ...spec,
    node: { ...installed, fencing, ...pick(options, ["waitForNodes", "allowKeysInLogs"]) },
    template: flatcarTemplate({ ...os, architecture }, options.registry),
  };
}

/** Checks a Cluster's arguments, and makes a rollout of each pool. `resourceName` names its Templates. */
export function layOutCluster(resourceName: string, args: unknown): Layout {
  const options = values.parse(clusterSchema, args);
  const named = poolsOf(options);
  const masters = named[0]?.count ?? 0;
  const listed = (key: "members" | "ipAddresses"): [string, string][] =>
    named.flatMap(({ field, pool }) => (pool[key] ?? []).map((value): [string, string] => [`${field}.${key}`, value]));
  const problems = [
    ...networkProblems(options),
    ...named.flatMap((each) => poolProblems(each, options)),
    ...repeats([...listed("members"), ...listed("ipAddresses")]),
    ...controlPlaneProblems(masters, options),
  ];
  const endpoint = options.controlPlaneEndpoint ?? `${options.name}.${options.dnsZone}:6443`;
  const pools = named.map((each): [string, PoolLayout] => {
    const snippets = each.pool.snippets.flatMap((text, index) => {
      const faults: Problem[] = [];
      const part = collect(faults, {}, () => translateSnippet(text));
      problems.push(
        ...faults.map((fault) => ({
          ...fault,
          field: [`${each.field}.snippets[${index}]`, fault.field].filter(Boolean).join(": "),
        })),
      );
      return part ?? [];
    });
    const layout = layOut(each, options, endpoint, snippets, resourceName);
    if (problems.length === 0)
      collect(problems, { field: `${each.field}.snippets` }, () => checkIgnitionSize(layout.node));
    return [each.name, layout];
  });
  refuseAny(problems);
  const fragile =
    "two control-plane machines without an arbiter survive no failure: etcd needs both, and a failed one is not fenced automatically";
  return {
    options,
    endpoint,
    pools: Object.fromEntries(pools),
    warnings: masters === 2 && !options.arbiter ? [fragile] : [],
  };
}
