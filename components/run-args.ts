import type { Input, Resource } from "@pulumi/pulumi";
import type { Template } from "./template";

type BootDevice = "pxe" | "disk" | "bios" | "cdrom" | "safe";

/** One of Rufio's actions. */
export type BmcActionArgs =
  | { powerAction: Input<"on" | "off" | "soft" | "cycle" | "reset"> }
  | { oneTimeBootDeviceAction: Input<{ device: BootDevice[]; efiBoot?: boolean }> }
  | { bootDevice: Input<{ device: BootDevice; persistent?: boolean; efiBoot?: boolean }> }
  | { virtualMediaAction: Input<{ kind?: "CD"; mediaURL?: Input<string> }> };

/** The first three default to false on a Workflow, and to true on pools and hosts. */
export interface BootOptionsArgs {
  /** Opens netboot for the run, and closes it however the run ends. */
  toggleAllowNetboot?: Input<boolean>;
  /** Power-cycles the machine into the installer. */
  oneTimeNetboot?: Input<boolean>;
  /** Boots the disk after a success. */
  bootFromDisk?: Input<boolean>;
  /** `netboot` is `oneTimeNetboot`. @default by `oneTimeNetboot` */
  bootMode?: Input<"netboot" | "iso" | "isoboot" | "customboot">;
  /** For `isoboot`. `:macAddress` in it becomes the machine's boot MAC, with dashes. */
  isoURL?: Input<string>;
  /** For `customboot`: what the BMC does before the run, and after a success. */
  custombootConfig?: Input<{ preparingActions: BmcActionArgs[]; postActions?: BmcActionArgs[] }>;
}

/** Durations such as `"90s"`. Time spent waiting for a turn does not count. */
export interface TimeoutsArgs {
  /** For a BMC Job, with its retries. @default "10m" */
  bmc?: Input<string>;
  /** From the power cycle to the first action. @default "20m" */
  boot?: Input<string>;
  /** From the first action to the last. @default "1h" */
  run?: Input<string>;
}

export interface OnReleaseArgs {
  /** Run before the machine is let go; if it fails, the machine stays held. @default disks are not touched */
  template?: Template | Input<string>;
  /** @default true for pools and clusters, else false */
  powerOff?: Input<boolean>;
}

/** The arguments of everything that runs. docs/when-machines-run.md says when that is. */
export interface RunArgs {
  /** @default that of its Hardware or inventory, else config `tinkerbell:namespace`, else `tink-system` */
  namespace?: Input<string>;
  bootOptions?: Input<BootOptionsArgs>;
  /** Who opens netboot and power-cycles the machine. @default "provider" */
  drivenBy?: Input<"provider" | "controller">;
  /** Values for the template. @default `device_1` is the machine's `agentID`, else its boot MAC */
  hardwareMap?: Input<Record<string, Input<string>>>;
  /** A new value runs a machine again. Removing it runs nothing. @default none */
  revision?: Input<string | number>;
  /** Runs a machine again when the template or `hardwareMap` changes. @default false */
  rerunOnChange?: Input<boolean>;
  /** Workflows, pools or hosts of this stack that must succeed first, and whose machines this may run on. @default none */
  after?: (Resource | string)[];
  /** Machines to record as installed, without running anything. @default none */
  adopt?: Input<Input<string>[]>;
  /** Machines to run on although someone else has used them. @default none */
  overwrite?: Input<Input<string>[]>;
  timeouts?: Input<TimeoutsArgs>;
  /** `report` lets `up` pass, and leaves the decision to whoever reads the outputs. @default "fail" */
  onFailure?: Input<"fail" | "report">;
  /** When a machine leaves, and at destroy. */
  onRelease?: OnReleaseArgs;
}
