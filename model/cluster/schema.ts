import { isIP } from "node:net";
import * as z from "zod";
import * as values from "../common/values";
import { parseBmcAddress } from "../machine/bmc-address";
import { rollingFields, runFields, selectionFields } from "../settings/rollout-spec";
import { diskSchema, imageSchema } from "../template/actions";
import { cidrSchema } from "./networks";

const sshKeys = z.array(values.sshKey);

const KUBELET_MAY_SET =
  /^([^/]+\.)?(kubelet|node)\.kubernetes\.io\/|^kubernetes\.io\/(hostname|arch|os)$|^beta\.kubernetes\.io\/(arch|os|instance-type)$|^(topology|failure-domain\.beta)\.kubernetes\.io\/(region|zone)$/;
const kubeletLabels = z.record(
  values.labelKey.refine(
    (key) => !/^([^/]+\.)?(kubernetes|k8s)\.io\//.test(key) || KUBELET_MAY_SET.test(key),
    "is a label that the kubelet refuses to set on itself; use node.kubernetes.io/ or a domain of your own",
  ),
  values.labelValue,
);

/** Lokomotive wrote `key: "value:Effect"`. */
const taints = z.preprocess((given) => {
  if (typeof given !== "object" || given === null || Array.isArray(given)) return given;
  return Object.entries(given).map(([key, text]) => {
    const [effect, value] = String(text).split(":").reverse();
    return { key, value, effect };
  });
}, z.array(values.taint));

const diskID = z.string().min(1, "is empty");
const diskSetupSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("etcd"), etcd: z.strictObject({ platformDiskID: diskID }) }),
  z.strictObject({ type: z.literal("swap"), swap: z.strictObject({ platformDiskID: diskID }) }),
  z.strictObject({
    type: z.literal("user-defined"),
    userDefined: z.strictObject({
      platformDiskID: diskID.max(12, "is longer than 12 characters"),
      mountPath: values.matching(/^(\/(?!\.\.?(\/|$))[\w.-]+)+$/, "an absolute path of letters, digits and _.-"),
    }),
  }),
]);
export type DiskSetup = z.output<typeof diskSetupSchema>;

export const credentialSchema = z.preprocess(
  // OpenShift has spelled it both ways.
  (given) => {
    const { hostname, ...rest } = Object(given) as { hostname?: unknown };
    return hostname === undefined ? given : { hostName: hostname, ...rest };
  },
  z
    .strictObject({
      hostName: values.objectName.optional(),
      macAddress: values.mac.optional(),
      address: z
        .string()
        .refine(
          (address) => parseBmcAddress(address)?.protocol === "redfish",
          "must be a Redfish address: IPMI cannot fence",
        ),
      username: values.scalarText.pipe(z.string().min(1, "is empty")),
      password: values.scalarText.pipe(z.string().min(1, "is empty")),
      certificateVerification: z
        .enum(["", "Enabled", "Disabled"])
        .transform((given) => given || "Enabled")
        .default("Enabled"),
    })
    .refine((given) => given.hostName ?? given.macAddress, "needs a hostName or a macAddress"),
);
/** By now the inventory has given a name to each MAC. */
const namedCredential = credentialSchema.transform(({ hostName, macAddress, ...bmc }, context) => {
  if (!hostName) values.fault(context, "macAddress", `${macAddress} is no machine of the Cluster's inventory`);
  return { hostName: hostName ?? "", ...bmc };
});
export type FencingCredential = z.output<typeof namedCredential>;

const osFields = {
  osChannel: z
    .enum(["stable", "beta", "alpha", "lts"], {
      error: "must be stable, beta, alpha or lts; Flatcar no longer has edge",
    })
    .optional(),
  osVersion: values
    .matching(/^(current(-\d{4})?|\d+\.\d+\.\d+)$/, '"current" or a version such as 4593.2.5')
    .optional(),
  flatcarInstallBaseUrl: values.httpUrl.optional(),
};

export const clusterPoolSchema = z.strictObject({
  ...selectionFields.shape,
  ...osFields,
  ...runFields.pick({ revision: true }).shape,
  ...rollingFields.pick({ rollout: true, hooks: true }).shape,
  overrides: z.record(values.objectName, runFields.pick({ revision: true })).default({}),
  ipAddresses: z.array(values.ipAddress).min(1, "needs at least one address").optional(),
  role: z.enum(["master", "worker", "edge", "arbiter"]).optional(),
  sshPublicKeys: sshKeys.optional(),
  snippets: z
    .array(z.string().max(256 * 1024))
    .max(100)
    .default([]),
  labels: kubeletLabels.default({}),
  taints: taints.optional(),
  hyperthreading: z.enum(["Enabled", "Disabled"]).default("Enabled"),
  architecture: z.enum(["amd64", "arm64"], { error: "must be amd64 or arm64: Flatcar has no other" }).default("amd64"),
  platform: z.strictObject({ baremetal: z.strictObject({}).nullish(), none: z.strictObject({}).nullish() }).optional(),
  diskSetup: z.array(diskSetupSchema).default([]),
  disks: z.record(z.string(), diskSchema).default({}),
  fencing: z.strictObject({ credentials: z.array(namedCredential) }).optional(),
});
export type PoolArgs = z.output<typeof clusterPoolSchema>;

const endpoint = values.readAs("a host, or host:port", (text) => {
  const [, host = "", port = "6443"] = /^([^:]+)(?::(\d{1,5}))?$/.exec(text) ?? [];
  return (isIP(host) || values.hostName.safeParse(host).success) && Number(port) < 65_536
    ? `${host}:${port}`
    : undefined;
});

const kubernetesVersion = values.readAs("a version of 1.31 or later, such as v1.34.3", (text) =>
  Number(/^v?1\.(\d+)\.\d+$/.exec(text)?.[1]) >= 31 ? text.replace(/^v?/, "v") : undefined,
);

export const clusterSchema = z.strictObject({
  ...runFields.omit({ hardwareMap: true, rerunOnChange: true }).shape,
  ...osFields,
  name: values.namespaceName,
  inventory: z.string().optional(),
  dnsZone: values.objectName,
  sshPublicKeys: sshKeys.min(1, "needs at least one key"),
  assetDir: z.string().min(1, "is empty").optional(),
  platform: z.enum(["baremetal", "none"]).default("baremetal"),
  controlPlane: clusterPoolSchema,
  arbiter: clusterPoolSchema.optional(),
  workerPools: z.record(values.namespaceName, clusterPoolSchema).default({}),
  kubernetesVersion: kubernetesVersion.default("v1.34.3"),
  controlPlaneEndpoint: endpoint.optional(),
  podCidr: cidrSchema.default("10.2.0.0/16"),
  serviceCidr: cidrSchema.default("10.3.0.0/24"),
  hostPrefix: z.int().min(16).max(28).default(24),
  machineCidrs: z.array(cidrSchema).default([]),
  clusterDomainSuffix: values.objectName.default("cluster.local"),
  // As in Lokomotive, 0 means the default for these two.
  certsValidityPeriodHours: z
    .int()
    .min(0)
    .max(876_000)
    .optional()
    .transform((hours) => hours || 8760),
  networkMtu: z
    .int()
    .optional()
    .transform((mtu) => mtu || 1500)
    .pipe(z.int().min(576).max(65_535)),
  conntrackMaxPerCore: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(32_768),
  enableReporting: z.boolean().default(false),
  calico: z.boolean().default(true),
  calicoManifestUrl: values.httpUrl.default(
    "https://raw.githubusercontent.com/projectcalico/calico/v3.31.0/manifests/calico.yaml",
  ),
  extensionsBaseUrl: values.httpUrl.default("https://extensions.flatcar.org/extensions"),
  registry: imageSchema.optional(),
  waitForNodes: z.boolean().default(true),
  allowKeysInLogs: z.boolean().default(false),
});
export type ClusterOptions = z.output<typeof clusterSchema>;
