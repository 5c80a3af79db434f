import { digest } from "../json";
import { Goal } from "../record";
import { IgnitionPart } from "./ignition";
import { ClusterOptions, FencingCredential, PoolArgs } from "./schema";

export interface ClusterSettings extends Pick<
  ClusterOptions,
  | "name"
  | "kubernetesVersion"
  | "podCidr"
  | "serviceCidr"
  | "hostPrefix"
  | "clusterDomainSuffix"
  | "certsValidityPeriodHours"
  | "networkMtu"
  | "conntrackMaxPerCore"
  | "enableReporting"
  | "calico"
  | "calicoManifestUrl"
  | "extensionsBaseUrl"
> {
  /** `host:port`. */
  endpoint: string;
}

/** All that makes a pool's machines into nodes, but for the PKI. */
export interface NodeRole extends Pick<
  PoolArgs,
  "labels" | "taints" | "hyperthreading" | "architecture" | "diskSetup" | "disks"
> {
  cluster: ClusterSettings;
  pool: string;
  role: "master" | "arbiter" | "worker" | "edge";
  sshPublicKeys: string[];
  snippets: IgnitionPart[];
  fencing: FencingCredential[];
  waitForNodes: boolean;
  allowKeysInLogs: boolean;
}

/** Whether its machines run etcd and hold the CA keys. */
export function controls({ role }: Pick<NodeRole, "role">): boolean {
  return role === "master" || role === "arbiter";
}

/** A node that joins takes these from the cluster, and not from its own configuration. */
const FOUNDING = [
  "podCidr",
  "serviceCidr",
  "hostPrefix",
  "clusterDomainSuffix",
  "networkMtu",
  "conntrackMaxPerCore",
  "enableReporting",
] as const;

/** What the record keeps of a node. `ca` is the fingerprint of its PKI. */
export function markOf(node: NodeRole, ca: string): NonNullable<Goal["node"]> {
  const founding = Object.fromEntries(FOUNDING.map((key) => [key, digest(node.cluster[key]).slice(0, 6)]));
  return { ca, controls: controls(node), version: node.cluster.kubernetesVersion, founding };
}
