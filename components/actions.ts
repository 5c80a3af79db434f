import type { Input } from "@pulumi/pulumi";

/** A Go template expression, such as `{ expression: ".image_url" }`, which Tinkerbell evaluates for each machine. */
export interface Expression {
  expression: Input<string>;
}
/** Plain text reaches the action exactly as written, `{{` included. */
export type Text = Input<string | Expression>;

export interface ActionArgs {
  /** @default the kind of action, numbered from the second on */
  name?: Input<string>;
  /** @default by kind: see docs/components.md */
  image?: Input<string>;
  /** Takes the place of all but the image's last name and tag. @default the Template's */
  registry?: Input<string>;
  /** Such as `"90s"`. @default by kind: see docs/components.md */
  timeout?: Input<string>;
  /** Added to the action's variables. @default none */
  environment?: Input<Record<string, Text>>;
}

export interface DiskArgs extends ActionArgs {
  /** An index into the Hardware's `disks`, or a device. @default 0 */
  disk?: Input<number | string>;
}

export interface PartitionArgs extends DiskArgs {
  /** From 1. Left out only if `disk` names a partition. */
  partition?: Input<number>;
  /** Such as `ext4`. */
  fsType: Input<string>;
}

export interface Image2DiskArgs extends DiskArgs {
  /** A raw image. */
  url: Text;
  /** A digest of that file, or the URL of a checksum file. @default none: the download need only be whole */
  checksum?: Input<string>;
  /** @default by the URL's suffix */
  compressed?: Input<boolean>;
}

export interface Oci2DiskArgs extends Omit<Image2DiskArgs, "checksum"> {
  /** @default no login */
  username?: Text;
  password?: Text;
}

export interface WriteFileArgs extends PartitionArgs {
  path: Input<string>;
  contents: Text;
  /** Octal. A file that exists keeps its own. @default "0644" */
  mode?: Input<string>;
  /** Octal, for folders that it creates. @default "0755" */
  dirMode?: Input<string>;
  /** @default 0 */
  uid?: Input<number>;
  /** @default 0 */
  gid?: Input<number>;
}

export interface CexecArgs extends PartitionArgs {
  command: Text;
  /** @default true */
  chroot?: Input<boolean>;
  /** @default "/bin/sh -c" */
  interpreter?: Input<string>;
}

export interface RebootArgs extends ActionArgs {
  /** How long after reporting success. @default "10s" */
  delay?: Input<string>;
}

export interface KexecArgs extends PartitionArgs, RebootArgs {
  /** With `initrdPath`, and usually `cmdLine`. @default from the partition's GRUB configuration */
  kernelPath?: Input<string>;
  initrdPath?: Input<string>;
  cmdLine?: Text;
}

export interface WipeArgs extends ActionArgs {
  /** Indexes into the Hardware's `disks`, or devices. No other disk is touched. */
  disks: Input<Input<number | string>[]>;
  /** `signatures` is quick, and leaves the data recoverable. @default "all" */
  erase?: Input<"all" | "signatures">;
}

export interface ContainerArgs extends ActionArgs {
  image: Input<string>;
  /** Arguments for the image's entry point. @default none */
  command?: Input<Text[]>;
  /** @default the task's: /dev and the firmware */
  volumes?: Input<Input<string>[]>;
  /** @default its own namespace */
  pid?: Input<"host">;
}

/** One action. It is plain data, the same as in a stack file. */
export type Action =
  | { image2disk: Image2DiskArgs }
  | { oci2disk: Oci2DiskArgs }
  | { writefile: WriteFileArgs }
  | { cexec: CexecArgs }
  | { reboot: RebootArgs }
  | { kexec: KexecArgs }
  | { wipe: WipeArgs }
  | { container: ContainerArgs };

export const actions = {
  /** Streams a raw image onto a disk. */
  image2disk: (args: Image2DiskArgs): Action => ({ image2disk: args }),
  /** Streams a raw image from an OCI registry onto a disk. */
  oci2disk: (args: Oci2DiskArgs): Action => ({ oci2disk: args }),
  /** Writes a file into a partition. */
  writefile: (args: WriteFileArgs): Action => ({ writefile: args }),
  /** Runs a command in a partition. */
  cexec: (args: CexecArgs): Action => ({ cexec: args }),
  /** Reports success, then reboots. */
  reboot: (args: RebootArgs = {}): Action => ({ reboot: args }),
  /** Reports success, then starts the installed kernel. */
  kexec: (args: KexecArgs): Action => ({ kexec: args }),
  /** Clears the disks that it is given. */
  wipe: (args: WipeArgs): Action => ({ wipe: args }),
  /** Runs any image. */
  container: (args: ContainerArgs): Action => ({ container: args }),
};
