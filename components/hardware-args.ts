import type { Input } from "@pulumi/pulumi";
import type { HardwareDetails, RootDeviceHints } from "../model/machine/details";

export interface InterfaceArgs {
  /** In any usual spelling. */
  mac: Input<string>;
  /** IPv4 with its prefix length, such as `10.0.0.11/24`. @default none, for Smee's proxy mode */
  ip?: Input<string>;
  /** @default none */
  gateway?: Input<string>;
  /** 1 to 4094. @default untagged */
  vlan?: Input<number>;
  /** Such as `eth0`. @default none */
  name?: Input<string>;
  /** @default the machine's */
  hostname?: Input<string>;
  /** @default the machine's */
  nameServers?: Input<Input<string>[]>;
  /** @default the machine's */
  timeServers?: Input<Input<string>[]>;
  /** Whether it may netboot. @default only the first interface may */
  netboot?: Input<boolean>;
}

export interface BmcArgs {
  /** As in Metal3: `10.0.1.11`, `ipmi://host:623`, `redfish://host:443`, `idrac-virtualmedia+https://host`. */
  address?: Input<string>;
  /** With `password`, makes the Secret. Always kept secret. */
  username?: Input<string>;
  /** Always kept secret. */
  password?: Input<string>;
  /** The Secret's name. Without a password, one that exists. @default `bmc-<name>-auth` */
  secret?: Input<string>;
  /** @default the Hardware's */
  secretNamespace?: Input<string>;
  /** The BMC Machine's name. Without an address, one that exists. @default `bmc-<name>` */
  name?: Input<string>;
  /** The `Name`, not the id, of the Redfish system, where one BMC has several. @default the only one */
  systemName?: Input<string>;
  /** For `inspect` only: Rufio verifies no certificate. @default "Enabled" */
  certificateVerification?: Input<"Enabled" | "Disabled">;
  /** Laid over the BMC Machine's `spec.connection`. @default nothing */
  connection?: Input<Record<string, unknown>>;
  /** For the BMC Machine. @default none */
  labels?: Input<Record<string, Input<string>>>;
  /** For the BMC Machine. @default none */
  annotations?: Input<Record<string, Input<string>>>;
}

export interface TaintArgs {
  key: Input<string>;
  /** @default none */
  value?: Input<string>;
  effect: Input<"NoSchedule" | "PreferNoSchedule" | "NoExecute">;
}

export interface ConsumerRefArgs {
  name: Input<string>;
  apiVersion?: Input<string>;
  kind?: Input<string>;
  namespace?: Input<string>;
}

export interface HardwareArgs {
  /** The object's name. @default the component's */
  name?: Input<string>;
  /** @default config `tinkerbell:namespace`, else `tink-system` */
  namespace?: Input<string>;
  interfaces: Input<Input<InterfaceArgs>[]>;
  /** @default the object's name */
  hostname?: Input<string>;
  /** Where the installed system's SSH server listens. @default 22 */
  sshPort?: Input<number>;
  /** IP addresses. @default none */
  nameServers?: Input<Input<string>[]>;
  /** IP addresses. @default none */
  timeServers?: Input<Input<string>[]>;
  /** @default "x86_64" */
  arch?: Input<"x86_64" | "aarch64">;
  /** False for legacy BIOS. @default true */
  uefi?: Input<boolean>;
  /** Opens netboot when the Hardware is made, or when this argument changes. @default false */
  allowPXE?: Input<boolean>;
  /** Devices. Actions use the first unless told otherwise. @default none */
  disks?: Input<Input<string>[]>;
  /** @default none */
  labels?: Input<Record<string, Input<string>>>;
  /** @default none */
  annotations?: Input<Record<string, Input<string>>>;
  /** Used by Tinkerbell v0.23.0 and later. @default the boot MAC */
  agentID?: Input<string>;
  /** Served by the metadata service and used by `cloudImage`. Always kept secret. @default none */
  userData?: Input<string>;
  /** A cloud-init network configuration for `cloudImage`. Always kept secret. @default made from `interfaces` */
  networkData?: Input<string>;
  /** @default none: a person boots the machine */
  bmc?: Input<BmcArgs>;
  /** Laid over the Hardware's `spec`; `interfaces` join by position. Always kept secret. @default nothing */
  spec?: Input<Record<string, unknown>>;
  /** Facts about the hardware, in Metal3's shape. @default what inspection or Tinkerbell finds */
  details?: Input<HardwareDetails>;
  /** Reads the details from the BMC, from the deploying machine. @default no inspection */
  inspect?: Input<"redfish">;
  /** Picks the first disk from the details. @default `disks` as given */
  rootDeviceHints?: Input<RootDeviceHints>;
  /** Supplies default hints, as in Metal3. @default none */
  hardwareProfile?: Input<"unknown" | "libvirt" | "openstack" | "dell" | "dell-raid" | "empty">;
  /** Marks the machine as taken, so that no pool picks it. @default free */
  consumerRef?: Input<ConsumerRefArgs>;
  /** Passed to the node when the machine joins a Cluster. @default none */
  taints?: Input<Input<TaintArgs>[]>;
  /** @default none */
  description?: Input<string>;
}
