import * as z from "zod";
import * as values from "../common/values";
import { networkConfigOf, packed, sshKeyLines } from "../network/cloud-init";
import { actionSchema, ActionSpec, diskSchema, imageSchema, seconds } from "./actions";
import { checkDownload, checksumSchema, downloadEnvironment, fileTypeOf, TOOLS_IMAGE } from "./download";
import { seedScript, stageScript, streamScript } from "./image-shell";
import { diskText, Text } from "./text";

const QEMU_IMAGE = "quay.io/tinkerbell/actions/qemuimg2disk:latest";
const STAGE_VOLUME = "/tmp:/stage";
const STAGED = "/stage/cloud-image";

const extraActions = z.array(actionSchema).max(90).default([]);

export const cloudImageSchema = z
  .strictObject({
    url: values.httpUrl.describe("A whole-disk image: raw, compressed raw, or qcow2."),
    checksum: checksumSchema.describe("A digest of the file at `url`, or the URL of a checksum file."),
    checksumType: z
      .enum(["auto", "md5", "sha256", "sha512"])
      .default("auto")
      .describe("`auto` goes by the digest's length."),
    format: z.enum(["raw", "qcow2"]).optional().describe("@default by the URL"),
    disk: diskSchema.default(0).describe("An index into the Hardware's `disks`, or a device."),
    sshKeys: z.array(values.sshKey).optional().describe("Public keys for the image's default user. @default none"),
    userData: z.string().optional().describe("For machines that have none of their own. @default none"),
    networkData: z
      .string()
      .optional()
      .describe("For machines that have none of their own. @default made from each machine's interfaces"),
    before: extraActions.describe("Run before the image is written."),
    after: extraActions.describe("Run after the image is written."),
    image: imageSchema.optional().describe("The container image that downloads and writes. @default Alpine"),
    qemuImage: imageSchema
      .optional()
      .describe("The container image that converts qcow2. @default upstream's qemuimg2disk"),
    timeout: seconds.prefault("30m").describe("For each of its actions."),
  })
  .superRefine((options, context) => {
    checkDownload(options, context);
    const { kind } = fileTypeOf(options.url);
    if (["iso", "vmdk", "vdi", "vhd", "vhdx", "ova", "tar", "tgz", "zip"].includes(kind)) {
      values.fault(context, "url", `is a .${kind} file; it must be a raw or qcow2 disk image`);
    }
  })
  .meta({ title: "CloudImageArgs" });
export type CloudImage = z.output<typeof cloudImageSchema>;

type Environment = Record<string, Text>;

/** The expressions are the keys of `cloudInitVariables`. */
function seedEnvironment({ sshKeys, userData = "", networkData }: CloudImage): Environment {
  const network = networkConfigOf(networkData);
  return {
    MACHINE_META_DATA: { expression: ".cloud_meta_data" },
    MACHINE_USER_DATA: { expression: ".cloud_user_data" },
    MACHINE_NETWORK_DATA: { expression: ".cloud_network_data" },
    DEFAULT_NETWORK_DATA: network ? packed(network, "cloudImage.networkData") : { expression: ".cloud_interfaces" },
    SHARED_SSH_KEYS: packed(sshKeyLines(sshKeys), "cloudImage.sshKeys"),
    SHARED_USER_DATA: packed(userData, "cloudImage.userData"),
  };
}

/** A plain `.img` may be either format, and qemu-img takes both. */
function isRaw({ url, format }: CloudImage): boolean {
  const { kind, unpacker } = fileTypeOf(url);
  return format ? format === "raw" : kind === "raw" || (unpacker !== undefined && kind !== "qcow2");
}

/** The actions that verify an image, write it, and give cloud-init the machine's settings. */
export function cloudImageActions(options: CloudImage, registry?: string): ActionSpec[] {
  const step = (name: string, script: string | undefined, variables: Environment): ActionSpec => {
    const chosen = script ? options.image : options.qemuImage;
    return {
      container: {
        name,
        image: chosen ?? (script ? TOOLS_IMAGE : QEMU_IMAGE),
        registry: chosen ? undefined : registry,
        timeout: options.timeout,
        command: script ? ["sh", "-c", script] : undefined,
        volumes: isRaw(options) ? undefined : [STAGE_VOLUME],
        environment: { DEST_DISK: diskText(options.disk), ...variables },
      },
    };
  };
  const [download, seed] = [downloadEnvironment(options), seedEnvironment(options)];
  const install = isRaw(options)
    ? [step("write-image", streamScript({ seeded: true }), { ...download, ...seed })]
    : [
        step("download-image", stageScript(), { ...download, STAGED }),
        step("write-image", undefined, { IMG_URL: STAGED }),
        step("seed-cloud-init", seedScript(), { ...seed, STAGED }),
      ];
  return [...options.before, ...install, ...options.after];
}
