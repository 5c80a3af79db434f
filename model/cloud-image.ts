import * as z from "zod";
import { actionSchema, ActionSpec, diskSchema, imageSchema, seconds } from "./actions";
import { seedScript, stageScript, streamScript } from "./cloud-image-shell";
import { networkConfigOf, packed, sshKeyLines } from "./cloud-init";
import { diskText, Text } from "./template-text";
import * as values from "./values";

/** Alpine's wget verifies certificates, which that of the busybox image does not. */
const TOOLS_IMAGE = "docker.io/library/alpine:3.22";
const QEMU_IMAGE = "quay.io/tinkerbell/actions/qemuimg2disk:latest";
const STAGE_VOLUME = "/tmp:/stage";
const STAGED = "/stage/cloud-image";

const DIGEST_LENGTHS = { md5: 32, sha256: 64, sha512: 128 };
const UNPACKERS: Record<string, string> = {
  gz: "gzip",
  xz: "unxz",
  bz2: "bunzip2",
  bzip2: "bunzip2",
  zst: "zstd",
  zs: "zstd",
};

const isUrl = (text: string): boolean => values.httpUrl.safeParse(text).success;

function fileNameOf(url: string): string {
  const name = new URL(url).pathname.split("/").at(-1) ?? "";
  return new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get("name") ?? name;
}

/** `a.raw.xz` is of the kind `raw`, and needs unxz. */
function fileTypeOf(url: string): { kind: string; unpacker?: string } {
  const [last = "", previous = ""] = fileNameOf(url).toLowerCase().split(".").reverse();
  return Object.hasOwn(UNPACKERS, last) ? { kind: previous, unpacker: UNPACKERS[last] } : { kind: last };
}

function digestLengths(type: keyof typeof DIGEST_LENGTHS | "auto"): number[] {
  return type === "auto" ? Object.values(DIGEST_LENGTHS) : [DIGEST_LENGTHS[type]];
}

const extraActions = z.array(actionSchema).max(90).default([]);

export const cloudImageSchema = z
  .strictObject({
    url: values.httpUrl,
    checksum: z.string().trim(),
    checksumType: z.enum(["auto", "md5", "sha256", "sha512"]).default("auto"),
    format: z.enum(["raw", "qcow2"]).optional(),
    disk: diskSchema.default(0),
    sshKeys: z.array(values.sshKey).optional(),
    userData: z.string().optional(),
    networkData: z.string().optional(),
    before: extraActions,
    after: extraActions,
    image: imageSchema.optional(),
    qemuImage: imageSchema.optional(),
    timeout: seconds.default(1800),
  })
  .transform((options) => ({ ...options, checksum: options.checksum.replace(/^(md5|sha256|sha512):/i, "") }))
  .superRefine(({ url, checksum, checksumType, image }, context) => {
    const lengths = digestLengths(checksumType);
    if (!isUrl(checksum) && !(/^[0-9a-f]+$/i.test(checksum) && lengths.includes(checksum.length))) {
      values.fault(context, "checksum", `must be ${lengths.join(" or ")} hex digits, or the URL of a checksum file`);
    }
    if (!isUrl(url)) return;
    const { kind, unpacker } = fileTypeOf(url);
    if (["iso", "vmdk", "vdi", "vhd", "vhdx", "ova", "tar", "tgz", "zip"].includes(kind)) {
      values.fault(context, "url", `is a .${kind} file; it must be a raw or qcow2 disk image`);
    }
    if (unpacker === "zstd" && !image) {
      values.fault(
        context,
        "url",
        "needs zstd, which Alpine lacks: set `image` to one that adds it, or use gzip or xz",
      );
    }
  });
export type CloudImage = z.output<typeof cloudImageSchema>;

type Environment = Record<string, Text>;

function downloadEnvironment({ url, checksum, checksumType }: CloudImage): Environment {
  return {
    IMG_URL: new URL(url).href,
    IMG_NAME: fileNameOf(url),
    UNPACK: fileTypeOf(url).unpacker ?? "cat",
    CHECKSUM: isUrl(checksum) ? new URL(checksum).href : checksum.toLowerCase(),
    DIGEST_LENGTHS: digestLengths(checksumType).join(" "),
  };
}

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
    ? [step("write-image", streamScript(), { ...download, ...seed })]
    : [
        step("download-image", stageScript(), { ...download, STAGED }),
        step("write-image", undefined, { IMG_URL: STAGED }),
        step("seed-cloud-init", seedScript(), { ...seed, STAGED }),
      ];
  return [...options.before, ...install, ...options.after];
}

/** What makes a container verify a raw image and write it as it is. */
function verifiedWrite(download: object, disk: number | string): { command: string[]; environment: Environment } {
  const environment = { DEST_DISK: diskText(disk), ...downloadEnvironment(values.parse(cloudImageSchema, download)) };
  return { command: ["sh", "-c", streamScript(false)], environment };
}

/** The arguments of such an action, for the first disk. */
export function verifiedImageAction(url: string, checksum: string, registry?: string): object {
  return {
    container: {
      name: "write-image",
      image: TOOLS_IMAGE,
      registry,
      timeout: "30m",
      ...verifiedWrite({ url, checksum }, 0),
    },
  };
}

/** Upstream's image2disk checks nothing, so one with a checksum runs our script instead. */
export function withVerification(spec: ActionSpec, defaultRegistry?: string): ActionSpec {
  if (spec.image2disk?.checksum === undefined) return spec;
  const { url, checksum, disk, image, name = "image2disk", timeout = 1800, ...own } = spec.image2disk;
  const { command, environment } = verifiedWrite({ url, checksum, image }, disk);
  const registry = own.registry ?? (image ? undefined : defaultRegistry);
  return {
    container: {
      name,
      image: image ?? TOOLS_IMAGE,
      registry,
      timeout,
      command,
      environment: { ...environment, ...own.environment },
    },
  };
}
