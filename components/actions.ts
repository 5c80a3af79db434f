import type { Input } from "@pulumi/pulumi";
import {
  Action,
  CexecArgs,
  ContainerArgs,
  Expression,
  Image2DiskArgs,
  KexecArgs,
  Oci2DiskArgs,
  RebootArgs,
  WipeArgs,
  WriteFileArgs,
} from "./args.generated";

/** Plain text reaches the action exactly as written, `{{` included. */
export type Text = Input<string | Expression>;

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
