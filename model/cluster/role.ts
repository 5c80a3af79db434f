import { digest } from "../common/json";
import { Install } from "../settings/install";
import { IgnitionPart } from "./ignition";
import { ClusterOptions, FencingCredential, PoolArgs } from "./schema";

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
export const CLUSTER_SETTINGS = [
  ...FOUNDING,
  "name",
  "kubernetesVersion",
  "certsValidityPeriodHours",
  "calico",
  "calicoManifestUrl",
  "extensionsBaseUrl",
] as const;
export const POOL_SETTINGS = ["labels", "taints", "hyperthreading", "architecture", "diskSetup", "disks"] as const;

export interface ClusterSettings extends Pick<ClusterOptions, (typeof CLUSTER_SETTINGS)[number]> {
  /** `host:port`. */
  endpoint: string;
}

/** Everything needed to turn a pool's machines into nodes, except the PKI. */
export interface NodeRole extends Pick<PoolArgs, (typeof POOL_SETTINGS)[number]> {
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

/** What the record keeps of a node. `ca` is the fingerprint of its PKI. */
export function markOf(node: NodeRole, ca: string): NonNullable<Install["node"]> {
  const founding = Object.fromEntries(FOUNDING.map((key) => [key, digest(node.cluster[key]).slice(0, 6)]));
  return { ca, controls: controls(node), version: node.cluster.kubernetesVersion, founding };
}
