import type { Input } from "@pulumi/pulumi";
import type { TaintArgs } from "./hardware-args";
import type { Inventory } from "./inventory";
import type { HooksArgs, RolloutArgs, SelectionArgs } from "./machine-pool";
import type { RunArgs } from "./run-args";

export interface FlatcarArgs {
  /** @default the cluster's, else "stable" */
  osChannel?: Input<"stable" | "beta" | "alpha" | "lts">;
  /** @default the cluster's, else "current" */
  osVersion?: Input<string>;
  /** A mirror of one channel and architecture. @default the cluster's, else Flatcar's release server */
  flatcarInstallBaseUrl?: Input<string>;
}

export type DiskSetupArgs =
  | { type: "etcd"; etcd: { platformDiskID: Input<string> } }
  | { type: "swap"; swap: { platformDiskID: Input<string> } }
  | { type: "user-defined"; userDefined: { platformDiskID: Input<string>; mountPath: Input<string> } };

export interface FencingCredentialArgs {
  /** The machine's name in the inventory. Give this or `macAddress`. */
  hostName?: Input<string>;
  /** The MAC of any of its interfaces. */
  macAddress?: Input<string>;
  /** A Redfish address. */
  address: Input<string>;
  username: Input<string>;
  password: Input<string>;
  /** Checked from the deploying machine. @default "Enabled" */
  certificateVerification?: Input<"Enabled" | "Disabled">;
}

/** `replicas` defaults to 3 for the control plane, 1 for the arbiter, and all that match for workers. */
export interface ClusterPoolArgs extends SelectionArgs, FlatcarArgs {
  /** Members by address, in place of `members` or `selector`. */
  ipAddresses?: Input<Input<string>[]>;
  /** `edge` is a worker with the label `node.kubernetes.io/edge`. @default by where the pool stands */
  role?: Input<"master" | "worker" | "edge" | "arbiter">;
  /** For the user `core`. @default the cluster's on the control plane, and none on workers */
  sshPublicKeys?: Input<Input<string>[]>;
  /** Texts of Container Linux Config or Butane. A later entry for a path wins. @default none */
  snippets?: Input<Input<string>[]>;
  /** For the nodes. @default none but the pool's and role's own */
  labels?: Input<Record<string, Input<string>>>;
  /** A list, or Lokomotive's `key: "value:Effect"`. @default kubeadm's taint on the control plane, else none */
  taints?: Input<Input<TaintArgs>[] | Record<string, Input<string>>>;
  /** @default "Enabled" */
  hyperthreading?: Input<"Enabled" | "Disabled">;
  /** Picks both the machines and the image. @default "amd64" */
  architecture?: Input<"amd64" | "arm64">;
  /** Must be the cluster's, and has no settings. @default the cluster's */
  platform?: Input<{ baremetal?: object; none?: object }>;
  /** Disks that are wiped and formatted at each install. @default none */
  diskSetup?: Input<DiskSetupArgs[]>;
  /** By `platformDiskID`: a device, or an index into the Hardware's `disks`. Never the OS disk. @default none */
  disks?: Input<Record<string, Input<string | number>>>;
  /** For a control plane of two. @default none */
  fencing?: { credentials: Input<Input<FencingCredentialArgs>[]> };
  /** A new value reinstalls the pool's nodes, as a new one of the cluster's does. @default none */
  revision?: Input<string | number>;
  /** By member: a new `revision` reinstalls that node. @default none */
  overrides?: Input<Record<string, { revision: Input<string | number> }>>;
  /** The control plane always changes one machine at a time. */
  rollout?: Input<RolloutArgs>;
  /** Their `timeout` also limits a drain, and the wait for a node. */
  hooks?: Input<HooksArgs>;
}

export interface ClusterArgs extends Omit<RunArgs, "hardwareMap" | "rerunOnChange">, FlatcarArgs {
  /** @default the install-config's, else the component's */
  name?: Input<string>;
  /** @default the install-config's hosts, else all Hardware in the namespace */
  inventory?: Inventory;
  /** The path of an OpenShift install-config.yaml. The other arguments are laid over it. @default none */
  installConfig?: string;
  /** Required, unless `installConfig` has it. */
  dnsZone?: Input<string>;
  /** For the control plane. Required, unless `installConfig` has one. */
  sshPublicKeys?: Input<Input<string>[]>;
  /** Required, unless `installConfig` has it. */
  controlPlane?: ClusterPoolArgs;
  /** Control-plane members that take no workloads. @default none */
  arbiter?: ClusterPoolArgs;
  /** By name. @default none */
  workerPools?: Record<string, ClusterPoolArgs>;
  /** Gets a private copy of the kubeconfig, as `auth/kubeconfig`. @default nothing is written */
  assetDir?: Input<string>;
  /** @default "baremetal" */
  platform?: Input<"baremetal" | "none">;
  /** 1.31 or later. @default "v1.34.3" */
  kubernetesVersion?: Input<string>;
  /** `host` or `host:port`. @default `<name>.<dnsZone>:6443` */
  controlPlaneEndpoint?: Input<string>;
  /** @default "10.2.0.0/16" */
  podCidr?: Input<string>;
  /** @default "10.3.0.0/24" */
  serviceCidr?: Input<string>;
  /** The prefix length of each node's part of `podCidr`. @default 24 */
  hostPrefix?: Input<number>;
  /** Networks that the two ranges must not overlap. @default only the machines' own addresses are checked */
  machineCidrs?: Input<Input<string>[]>;
  /** @default "cluster.local" */
  clusterDomainSuffix?: Input<string>;
  /** For the certificates that the CAs sign. The CAs last at least ten years. @default 8760 */
  certsValidityPeriodHours?: Input<number>;
  /** Of the physical network, in bytes. @default 1500 */
  networkMtu?: Input<number>;
  /** 0 leaves the kernel's limit alone. @default 32768 */
  conntrackMaxPerCore?: Input<number>;
  /** Calico's usage reports. @default false */
  enableReporting?: Input<boolean>;
  /** False leaves the pod network to you; `up` then waits only until nodes have joined. @default true */
  calico?: Input<boolean>;
  /** @default upstream's manifest of Calico v3.31.0 */
  calicoManifestUrl?: Input<string>;
  /** Where Flatcar's Kubernetes extension comes from. @default Flatcar's extension server */
  extensionsBaseUrl?: Input<string>;
  /** Where the actions' images are mirrored. @default their own registries */
  registry?: Input<string>;
  /** False never contacts the new cluster: no wait, and no drain. @default true */
  waitForNodes?: Input<boolean>;
  /** The monorepo logs every action's variables, and so the cluster's keys. @default false: it is refused there */
  allowKeysInLogs?: Input<boolean>;
}
