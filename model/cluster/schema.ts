import { isIP } from "node:net";
import * as z from "zod";
import * as values from "../common/values";
import { parseBmcAddress } from "../machine/bmc-address";
import { inventoryReference, rollingFields, runFields, selectionFields } from "../settings/rollout-spec";
import { diskSchema, imageSchema } from "../template/actions";
import { cidrSchema } from "./networks";

const CERTIFICATE_HOURS = 8760;
const MTU = 1500;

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
const taints = z
  .preprocess((given) => {
    if (typeof given !== "object" || given === null || Array.isArray(given)) return given;
    return Object.entries(given).map(([key, text]) => {
      const [effect, value] = String(text).split(":").reverse();
      return { key, value, effect };
    });
  }, z.array(values.taint))
  .meta({ shownAs: z.union([z.array(values.taint), z.record(z.string(), z.string())]) });

const diskID = values.nonEmpty;
const diskSetupSchema = z
  .discriminatedUnion("type", [
    z.strictObject({ type: z.literal("etcd"), etcd: z.strictObject({ platformDiskID: diskID }) }),
    z.strictObject({ type: z.literal("swap"), swap: z.strictObject({ platformDiskID: diskID }) }),
    z.strictObject({
      type: z.literal("user-defined"),
      userDefined: z.strictObject({
        platformDiskID: diskID.max(12, "is longer than 12 characters"),
        mountPath: values.matching(/^(\/(?!\.\.?(\/|$))[\w.-]+)+$/, "an absolute path of letters, digits and _.-"),
      }),
    }),
  ])
  .meta({ title: "DiskSetupArgs" });
export type DiskSetup = z.output<typeof diskSetupSchema>;

export const credentialSchema = z
  .preprocess(
    // OpenShift has spelled it both ways.
    (given) => {
      const { hostname, ...rest } = Object(given) as { hostname?: unknown };
      return hostname === undefined ? given : { hostName: hostname, ...rest };
    },
    z
      .strictObject({
        hostName: values.objectName
          .optional()
          .describe("The machine's name in the inventory. Give this or `macAddress`."),
        macAddress: values.mac.optional().describe("The MAC of any of its interfaces."),
        address: z
          .string()
          .refine(
            (address) => parseBmcAddress(address)?.protocol === "redfish",
            "must be a Redfish address: IPMI cannot fence",
          )
          .describe("A Redfish address."),
        username: values.scalarText.pipe(values.nonEmpty),
        password: values.scalarText.pipe(values.nonEmpty),
        certificateVerification: z
          .enum(["", "Enabled", "Disabled"])
          .transform((given) => given || "Enabled")
          .meta({ shownAs: z.enum(["Enabled", "Disabled"]) })
          .default("Enabled")
          .describe("Checked from the deploying machine."),
      })
      .refine((given) => given.hostName ?? given.macAddress, "needs a hostName or a macAddress"),
  )
  .meta({ title: "FencingCredentialArgs" });
/** `withFencedNames` has already turned each known MAC into a machine's name. */
const namedCredential = credentialSchema.transform(({ hostName, macAddress, ...bmc }, context) => {
  if (!hostName) values.fault(context, "macAddress", `${macAddress} belongs to no machine of the Cluster's inventory`);
  return { hostName: hostName ?? "", ...bmc };
});
export type FencingCredential = z.output<typeof namedCredential>;

export const osFields = {
  osChannel: z
    .enum(["stable", "beta", "alpha", "lts"], {
      error: "must be stable, beta, alpha or lts; Flatcar no longer has edge",
    })
    .optional()
    .describe('@default the cluster\'s, else "stable"'),
  osVersion: values
    .matching(/^(current(-\d{4})?|\d+\.\d+\.\d+)$/, '"current" or a version such as 4593.2.5')
    .optional()
    .describe('@default the cluster\'s, else "current"'),
  flatcarInstallBaseUrl: values.httpUrl
    .optional()
    .describe("A mirror of one channel and architecture. @default the cluster's, else Flatcar's release server"),
};

export const clusterPoolSchema = z
  .strictObject({
    ...selectionFields.shape,
    ...osFields,
    revision: runFields.shape.revision.describe("A new value reinstalls the pool's nodes. @default none"),
    rollout: rollingFields.shape.rollout.describe("The control plane always changes one machine at a time."),
    hooks: rollingFields.shape.hooks.describe("Their `timeout` also limits a drain, and the wait for a node."),
    overrides: z
      .record(values.objectName, runFields.pick({ revision: true }))
      .default({})
      .describe("By member: a new `revision` reinstalls that node."),
    ipAddresses: z
      .array(values.ipAddress)
      .min(1, "needs at least one address")
      .optional()
      .describe("Members by address, in place of `members` or `selector`."),
    role: z
      .enum(["master", "worker", "edge", "arbiter"])
      .optional()
      .describe("`edge` is a worker with the label `node.kubernetes.io/edge`. @default by the pool's place"),
    sshPublicKeys: sshKeys
      .optional()
      .describe("For the user `core`. @default the cluster's on the control plane, and none on workers"),
    snippets: z
      .array(z.string().max(256 * 1024))
      .max(100)
      .default([])
      .describe("Texts of Container Linux Config or Butane. A later entry for a path wins."),
    labels: kubeletLabels.default({}).describe("For the nodes. @default none but the pool's and role's own"),
    taints: taints
      .optional()
      .describe("A list, or Lokomotive's `key: \"value:Effect\"`. @default only kubeadm's, on the control plane"),
    hyperthreading: z.enum(["Enabled", "Disabled"]).default("Enabled"),
    architecture: z
      .enum(["amd64", "arm64"], { error: "must be amd64 or arm64: Flatcar has no other" })
      .default("amd64")
      .describe("Picks both the machines and the image."),
    platform: z
      .strictObject({ baremetal: z.strictObject({}).nullish(), none: z.strictObject({}).nullish() })
      .optional()
      .describe("Must be the cluster's, and has no settings. @default the cluster's"),
    diskSetup: z.array(diskSetupSchema).default([]).describe("Disks that are wiped and formatted at each install."),
    disks: z
      .record(z.string(), diskSchema)
      .default({})
      .describe("By `platformDiskID`: a device, or an index into the Hardware's `disks`. Never the OS disk."),
    fencing: z
      .strictObject({ credentials: z.array(namedCredential) })
      .optional()
      .meta({ plain: true })
      .describe("For a control plane of two. @default none"),
  })
  .meta({
    title: "ClusterPoolArgs",
    summary: "`replicas` defaults to 3 for the control plane, 1 for the arbiter, and all that match for workers.",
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
  name: values.namespaceName.meta({ filledIn: true }).describe("@default the install-config's, else the component's"),
  inventory: inventoryReference.describe("@default the install-config's hosts, else all Hardware in the namespace"),
  dnsZone: values.objectName.meta({ filledIn: true }).describe("Required, unless `installConfig` has it."),
  sshPublicKeys: sshKeys
    .min(1, "needs at least one key")
    .meta({ filledIn: true })
    .describe("For the control plane. Required, unless `installConfig` has one."),
  assetDir: values.nonEmpty
    .optional()
    .describe("Gets a private copy of the kubeconfig, as `auth/kubeconfig`. @default nothing is written"),
  platform: z.enum(["baremetal", "none"]).default("baremetal"),
  controlPlane: clusterPoolSchema.meta({ filledIn: true }).describe("Required, unless `installConfig` has it."),
  arbiter: clusterPoolSchema.optional().describe("Control-plane members that take no workloads. @default none"),
  workerPools: z.record(values.namespaceName, clusterPoolSchema).default({}).describe("By name."),
  kubernetesVersion: kubernetesVersion.default("v1.34.3").describe("1.31 or later."),
  controlPlaneEndpoint: endpoint.optional().describe("`host` or `host:port`. @default `<name>.<dnsZone>:6443`"),
  podCidr: cidrSchema.default("10.2.0.0/16"),
  serviceCidr: cidrSchema.default("10.3.0.0/24"),
  hostPrefix: z.int().min(16).max(28).default(24).describe("The prefix length of each node's part of `podCidr`."),
  machineCidrs: z
    .array(cidrSchema)
    .default([])
    .describe("Networks that the two ranges must not overlap. @default only the machines' own addresses are checked"),
  clusterDomainSuffix: values.objectName.default("cluster.local"),
  // As in Lokomotive, 0 means the default for these two.
  certsValidityPeriodHours: z
    .int()
    .min(0)
    .max(876_000)
    .default(CERTIFICATE_HOURS)
    .transform((hours) => hours || CERTIFICATE_HOURS)
    .describe("For the certificates that the CAs sign. The CAs last at least ten years."),
  networkMtu: z
    .int()
    .default(MTU)
    .transform((mtu) => mtu || MTU)
    .pipe(z.int().min(576).max(65_535))
    .describe("Of the physical network, in bytes."),
  conntrackMaxPerCore: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(32_768)
    .describe("0 leaves the kernel's limit alone."),
  enableReporting: z.boolean().default(false).describe("Calico's usage reports."),
  calico: z
    .boolean()
    .default(true)
    .describe("False leaves the pod network to you; `up` then waits only until nodes have joined."),
  calicoManifestUrl: values.httpUrl
    .default("https://raw.githubusercontent.com/projectcalico/calico/v3.31.0/manifests/calico.yaml")
    .describe("@default upstream's manifest of Calico v3.31.0"),
  extensionsBaseUrl: values.httpUrl
    .default("https://extensions.flatcar.org/extensions")
    .describe("Where Flatcar's Kubernetes extension comes from. @default Flatcar's extension server"),
  registry: imageSchema.optional().describe("Where the actions' images are mirrored. @default their own registries"),
  waitForNodes: z.boolean().default(true).describe("False never contacts the new cluster: no wait, and no drain."),
  allowKeysInLogs: z
    .boolean()
    .default(false)
    .describe("Required on the Tinkerbell monorepo, which logs every action's variables, and so the cluster's keys."),
});
export type ClusterOptions = z.output<typeof clusterSchema>;
