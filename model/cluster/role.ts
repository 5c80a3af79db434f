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
}

/** Whether its machines run etcd and hold the CA keys. */
export function controls({ role }: Pick<NodeRole, "role">): boolean {
  return role === "master" || role === "arbiter";
}
