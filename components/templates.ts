import type { Input } from "@pulumi/pulumi";
import { Action } from "./actions";

export interface CloudImageArgs {
  /** A whole-disk image: raw, compressed raw, or qcow2. */
  url: Input<string>;
  /** A digest of the file at `url`, or the URL of a checksum file. */
  checksum: Input<string>;
  /** @default "auto", by the digest's length */
  checksumType?: Input<"auto" | "md5" | "sha256" | "sha512">;
  /** @default by the URL */
  format?: Input<"raw" | "qcow2">;
  /** An index into the Hardware's `disks`, or a device. @default 0 */
  disk?: Input<number | string>;
  /** Public keys for the image's default user. @default none */
  sshKeys?: Input<Input<string>[]>;
  /** For machines that have none of their own. @default none */
  userData?: Input<string>;
  /** For machines that have none of their own. @default made from each machine's interfaces */
  networkData?: Input<string>;
  /** Run before the image is written. @default none */
  before?: Input<Input<Action>[]>;
  /** Run after it. @default none */
  after?: Input<Input<Action>[]>;
  /** The container image that downloads and writes. @default Alpine */
  image?: Input<string>;
  /** The container image that converts qcow2. @default upstream's qemuimg2disk */
  qemuImage?: Input<string>;
  /** For each of its actions. @default "30m" */
  timeout?: Input<string>;
}

export const templates = {
  /** The arguments of a Template that verifies and writes a cloud image, and seeds cloud-init for each machine. */
  cloudImage: (args: CloudImageArgs): { cloudImage: CloudImageArgs } => ({ cloudImage: args }),
};
