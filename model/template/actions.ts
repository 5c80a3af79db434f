import * as z from "zod";
import { isPartition } from "../common/partitions";
import * as values from "../common/values";
import { WIPE_SCRIPT } from "./disk-shell";
import { checkDownload, checksumSchema, downloadEnvironment, fileNameOf, fileTypeOf, TOOLS_IMAGE } from "./download";
import { streamScript } from "./image-shell";
import { Action, diskText, expressionSchema, literalText, partitionText, Text, textSchema } from "./text";

const UPSTREAM = "quay.io/tinkerbell/actions";
const SHELL_IMAGE = "docker.io/library/busybox:1.37";
const DELAY_IMAGE = "ghcr.io/jacobweinstock/waitdaemon:latest";
const INTERPRETER = "/bin/sh -c";

export const seconds = values.duration.transform((milliseconds) => Math.ceil(milliseconds / 1000));
const indexOr = (device: z.ZodType<string, string>): z.ZodType<number | string, number | string> =>
  z.union([z.int().min(0), device], { error: "must be an index or a device" });
export const diskSchema = indexOr(values.wholeDisk);
/** An action may write to a partition. */
const targetSchema = indexOr(values.devicePath);
export const imageSchema = values.matching(/^[a-z0-9][\w.:/@-]*$/i, "a container image");
const octal = z
  .string({ error: 'must be octal text such as "0644"' })
  .regex(/^0?[0-7]{3}$/, 'must be like "0644": writefile drops the setuid, setgid and sticky bits');
const absolutePath = literalText.regex(/^\/.*[^/]$/, "must be an absolute path to a file");
const environment = z.record(
  values.matching(/^[A-Za-z_][\w.-]*$/, "a variable name"),
  z.union([values.scalarText.pipe(literalText), expressionSchema], { error: "must be text or { expression }" }),
);

export const common = {
  name: z.string().min(1).max(190).optional().describe("@default the kind of action, numbered from the second on"),
  image: imageSchema.optional().describe("@default by kind: see docs/components.md"),
  registry: imageSchema
    .optional()
    .describe("Takes the place of all but the image's last name and tag. @default the Template's"),
  timeout: seconds.optional().describe('Such as `"90s"`. @default by kind: see docs/components.md'),
  environment: environment.optional().describe("Added to the action's variables. @default none"),
};
export const onDisk = {
  ...common,
  disk: targetSchema.default(0).describe("An index into the Hardware's `disks`, or a device."),
};
export const onPartition = {
  ...onDisk,
  partition: z.int().min(1).optional().describe("From 1. Left out only if `disk` names a partition."),
  fsType: values.matching(/^[\w.-]+$/, "a file system").describe("Such as `ext4`."),
};
const delay = seconds.prefault("10s").describe("How long after reporting success.");

const UPSTREAM_SUFFIX = String.raw`\.(gz|xz|bz2|bzip2|zs|zst)`;
const SUFFIX_KNOWN = new RegExp(`${UPSTREAM_SUFFIX}$`);
const SUFFIX_BEFORE_TAG = new RegExp(`${UPSTREAM_SUFFIX}[:@][^/]*$`);

/** Upstream's image2disk takes a cut-off download for success, so our script runs unless the user names that image. */
const runsScript = ({ image = "" }: { image?: string }): boolean => !/image2disk[^/]*$/.test(image);

const image2diskSchema = z
  .strictObject({
    ...onDisk,
    url: z.union([values.httpUrl, expressionSchema]).describe("A raw image."),
    checksum: checksumSchema
      .optional()
      .describe("A digest of that file, or the URL of a checksum file. @default none: the download need only be whole"),
    compressed: values.flag.describe("@default by the URL's suffix"),
  })
  .superRefine(({ url, ...options }, context) => {
    if (options.checksum !== undefined && (typeof url !== "string" || !runsScript(options))) {
      values.fault(context, "checksum", "needs a plain `url`, and an `image` other than upstream's");
    }
    if (typeof url !== "string") return;
    checkDownload({ ...options, url }, context);
    const { unpacker } = fileTypeOf(url);
    if (/\.(qcow2|vmdk|vdi)(\.\w+)?$/i.test(fileNameOf(url))) {
      values.fault(context, "url", "is not a raw image; use templates.cloudImage");
    } else if ((options.compressed ?? unpacker) && !(runsScript(options) ? unpacker : SUFFIX_KNOWN.test(url))) {
      const query = runsScript(options) ? "" : ", with no query,";
      values.fault(context, "url", `must end in .gz, .xz, .bz2 or .zst${query} for image2disk to unpack it`);
    }
  })
  .meta({ title: "Image2DiskArgs" });

const schemas = {
  image2disk: image2diskSchema,
  oci2disk: z
    .strictObject({
      ...onDisk,
      url: textSchema.describe("A raw image in an OCI registry."),
      compressed: values.flag.describe("@default by the URL's suffix"),
      username: textSchema.optional().describe("@default no login"),
      password: textSchema.optional(),
    })
    .meta({ title: "Oci2DiskArgs" }),
  writefile: z
    .strictObject({
      ...onPartition,
      path: absolutePath,
      contents: textSchema,
      mode: octal.default("0644").describe("Octal. A file that exists keeps its own."),
      dirMode: octal.default("0755").describe("Octal, for folders that it creates."),
      uid: z.int().min(0).default(0),
      gid: z.int().min(0).default(0),
    })
    .meta({ title: "WriteFileArgs" }),
  cexec: z
    .strictObject({
      ...onPartition,
      command: textSchema,
      chroot: z.boolean().default(true),
      interpreter: literalText.default(INTERPRETER),
    })
    .meta({ title: "CexecArgs" }),
  reboot: z.strictObject({ ...common, delay }).meta({ title: "RebootArgs" }),
  kexec: z
    .strictObject({
      ...onPartition,
      delay,
      kernelPath: absolutePath
        .optional()
        .describe("With `initrdPath`, and usually `cmdLine`. @default from the partition's GRUB configuration"),
      initrdPath: absolutePath.optional(),
      cmdLine: textSchema.optional(),
    })
    .meta({ title: "KexecArgs" }),
  wipe: z
    .strictObject({
      ...common,
      disks: z
        .array(targetSchema)
        .min(1, "must name at least one disk")
        .describe("Indexes into the Hardware's `disks`, or devices. No other disk is touched."),
      erase: z
        .enum(["all", "signatures"])
        .default("all")
        .describe("`signatures` is quick, and leaves the data recoverable."),
    })
    .meta({ title: "WipeArgs" }),
  container: z
    .strictObject({
      ...common,
      image: imageSchema,
      command: z.array(textSchema).optional().describe("Arguments for the image's entry point. @default none"),
      volumes: z.array(literalText).optional().describe("@default the task's: /dev and the firmware"),
      pid: z.literal("host").optional().describe("@default its own namespace"),
    })
    .meta({ title: "ContainerArgs" }),
};
type Options = { [K in keyof typeof schemas]: z.output<(typeof schemas)[K]> };

export const actionSchema = z
  .strictObject(schemas)
  .partial()
  .superRefine((action, context) => {
    if (Object.keys(action).length !== 1) {
      values.fault(context, [], `must have exactly one of ${Object.keys(schemas).join(", ")}`);
    }
    if (typeof action.oci2disk?.url === "string" && /\.(bz2|zst)$/.test(action.oci2disk.url)) {
      values.fault(context, ["oci2disk", "url"], "must end in .gz, .xz, .bzip2 or .zs for oci2disk to unpack it");
    }
    for (const kind of ["writefile", "cexec", "kexec"] as const) {
      const { disk, partition } = action[kind] ?? {};
      if (disk === undefined || isPartition(String(disk)) === (partition === undefined)) continue;
      values.fault(context, [kind, "partition"], partition ? "must be left out, as `disk` is one" : "is required");
    }
    const { oci2disk, kexec, cexec } = action;
    if (
      typeof oci2disk?.url === "string" &&
      oci2disk.compressed !== false &&
      SUFFIX_BEFORE_TAG.test(oci2disk.url) &&
      !SUFFIX_KNOWN.test(oci2disk.url)
    ) {
      const message =
        "seems compressed, but oci2disk unpacks only by the end of the reference. Use a tag with that suffix, or set compressed to false";
      values.fault(context, ["oci2disk", "url"], message);
    }
    // kexec runs after it has reported success, so a failure on the machine would go unnoticed.
    if (kexec && !kexec.kernelPath !== !kexec.initrdPath)
      values.fault(context, "kexec", "needs both of kernelPath and initrdPath, or neither");
    if (cexec?.chroot === false && !cexec.image && cexec.interpreter === INTERPRETER) {
      values.fault(
        context,
        ["cexec", "chroot"],
        "can be false only with another `image` or `interpreter`: upstream's image has no shell",
      );
    }
  })
  .meta({
    title: "Action",
    summary: "One action: an object whose only key says which kind it is. It is plain data, as in a stack file.",
    oneKey: true,
  });
export type ActionSpec = z.output<typeof actionSchema>;

/** With a registry, an image keeps only its last name and tag. */
export function imageAt(image: string, registry?: string): string {
  return registry ? `${registry.replace(/\/$/, "")}/${image.split("/").at(-1)}` : image;
}

function unpacks({ url, compressed }: { url: Text; compressed?: boolean }): Text {
  if (compressed !== undefined || typeof url === "string")
    return String(compressed ?? SUFFIX_KNOWN.test(url as string));
  return { expression: `regexMatch ${JSON.stringify(SUFFIX_KNOWN.source)} (${url.expression})` };
}

/** Reports success first and acts later: an action that reboots at once leaves its Workflow running for ever. */
function later(image: string, wait: number, variables: Action["environment"] = {}): Omit<Action, "name"> {
  return {
    image: DELAY_IMAGE,
    timeout: 90,
    pid: "host",
    volumes: ["/var/run/docker.sock:/var/run/docker.sock"],
    environment: { IMAGE: image, WAIT_SECONDS: String(wait), ...variables },
  };
}

const builders: { [K in keyof Options]: (options: Options[K], registry?: string) => Omit<Action, "name"> } = {
  image2disk: (o) => ({
    image: TOOLS_IMAGE,
    timeout: 1800,
    command: runsScript(o) ? ["sh", "-c", streamScript({ seeded: false })] : undefined,
    environment: {
      DEST_DISK: diskText(o.disk),
      ...(runsScript(o) ? downloadEnvironment(o) : { IMG_URL: o.url, COMPRESSED: unpacks(o) }),
    },
  }),
  oci2disk: (o) => ({
    image: `${UPSTREAM}/oci2disk:latest`,
    timeout: 1800,
    environment: {
      IMG_URL: o.url,
      DEST_DISK: diskText(o.disk),
      COMPRESSED: unpacks(o),
      REGISTRY_USERNAME: o.username,
      REGISTRY_PASSWORD: o.password,
    },
  }),
  writefile: (o) => ({
    image: `${UPSTREAM}/writefile:latest`,
    timeout: 120,
    environment: {
      DEST_DISK: partitionText(o.disk, o.partition),
      FS_TYPE: o.fsType,
      DEST_PATH: o.path,
      CONTENTS: o.contents,
      UID: String(o.uid),
      GID: String(o.gid),
      MODE: o.mode,
      DIRMODE: o.dirMode,
    },
  }),
  cexec: (o) => ({
    image: `${UPSTREAM}/cexec:latest`,
    timeout: 600,
    environment: {
      BLOCK_DEVICE: partitionText(o.disk, o.partition),
      FS_TYPE: o.fsType,
      CHROOT: o.chroot ? "y" : undefined,
      DEFAULT_INTERPRETER: o.interpreter,
      CMD_LINE: o.command,
    },
  }),
  reboot: (o, registry) => ({ ...later(imageAt(SHELL_IMAGE, registry), o.delay), command: ["reboot", "-f"] }),
  kexec: (o, registry) =>
    later(imageAt(`${UPSTREAM}/kexec:latest`, registry), o.delay, {
      BLOCK_DEVICE: partitionText(o.disk, o.partition),
      FS_TYPE: o.fsType,
      KERNEL_PATH: o.kernelPath,
      INITRD_PATH: o.initrdPath,
      CMD_LINE: o.cmdLine,
    }),
  wipe: (o) => ({
    image: SHELL_IMAGE,
    timeout: o.erase === "all" ? 86_400 : 300,
    command: ["sh", "-c", WIPE_SCRIPT, "wipe", ...o.disks.map(diskText)],
    environment: { ERASE: o.erase },
  }),
  container: ({ image, command, volumes, pid }) => ({ image, timeout: 600, command, volumes, pid }),
};

function build<K extends keyof Options>(kind: K, options: Options[K], defaultRegistry?: string): Action {
  const registry = options.registry ?? defaultRegistry;
  const action = builders[kind](options, registry);
  return {
    ...action,
    name: options.name ?? kind,
    image: options.image ? imageAt(options.image, options.registry) : imageAt(action.image, registry),
    timeout: options.timeout ?? action.timeout,
    environment: { ...action.environment, ...options.environment },
  };
}

/** Tinkerbell's actions for typed ones. Those without a name are named by kind, and numbered from the second on. */
export function buildActions(specs: ActionSpec[], registry?: string): Action[] {
  const seen = new Map<string, number>();
  return specs.map((spec) => {
    const [kind, options] = Object.entries(spec)[0] as [keyof Options, Options[keyof Options]];
    const count = (seen.get(kind) ?? 0) + 1;
    seen.set(kind, count);
    return build(kind, { ...options, name: options.name ?? (count > 1 ? `${kind}-${count}` : kind) }, registry);
  });
}
