import * as z from "zod";
import { ReadText } from "../common/encoding";
import { JsonObject, plain } from "../common/json";
import { asNumber } from "../common/values";
import { inAnyCase, refused, whole } from "../formats/fields";
import { metadataSchema } from "../formats/manifests";
import { parseDocument } from "../formats/yaml-documents";
import { readInstallConfig } from "../inventory/importers/install-config";
import {
  baremetalSchema,
  configFields,
  networkingFields,
  poolFields,
} from "../inventory/importers/install-config-fields";
import { cidrSchema } from "./networks";
import { clusterPoolSchema, credentialSchema } from "./schema";

const { hyperthreading, architecture, platform, diskSetup } = clusterPoolSchema.shape;
const pool = {
  ...poolFields,
  replicas: z.preprocess(asNumber, clusterPoolSchema.shape.replicas).optional(),
  hyperthreading,
  architecture,
  platform,
  diskSetup,
  fencing: inAnyCase({ credentials: z.array(credentialSchema) }).optional(),
};
type Pool = z.output<z.ZodObject<typeof pool>>;

const ONE_RANGE = "must be one IPv4 range: dual stack is not supported";
const podRanges = z
  .array(
    inAnyCase({ cidr: cidrSchema, hostPrefix: whole(0, 32).optional(), hostSubnetLength: whole(0, 32).optional() }),
  )
  .max(1, ONE_RANGE)
  .optional();

const configSchema = inAnyCase({
  ...configFields,
  baseDomain: z.string(),
  metadata: metadataSchema.extend({ name: z.string() }),
  controlPlane: inAnyCase(pool).prefault({}),
  arbiter: inAnyCase({ ...pool, replicas: whole(1) }).optional(),
  compute: z
    .array(inAnyCase({ ...pool, name: z.enum(["worker", "edge"]) }))
    .refine((pools) => new Set(pools.map(({ name }) => name)).size === pools.length, "names a pool twice")
    .default([]),
  networking: inAnyCase({
    ...networkingFields,
    clusterNetwork: podRanges,
    serviceNetwork: z.array(cidrSchema).max(1, ONE_RANGE).optional(),
    machineNetwork: z.array(inAnyCase({ cidr: cidrSchema })).optional(),
    // Their older names, which OpenShift still reads.
    clusterNetworks: podRanges,
    serviceCIDR: cidrSchema.optional(),
    machineCIDR: cidrSchema.optional(),
    ...refused("clusterNetworkMTU", "give the Cluster's `networkMtu`, which is that of the machines' network"),
  }).prefault({}),
  platform: inAnyCase({ baremetal: baremetalSchema.optional(), none: z.unknown().optional() }),
  sshKey: z.string().optional(),
});

export interface InstallConfig {
  /** Cluster arguments, which the user's own override. */
  args: JsonObject;
  hasHosts: boolean;
}

/** An OpenShift install-config as Cluster arguments, with OpenShift's defaults. */
export function clusterArgsFrom(readText: ReadText, file: string): InstallConfig {
  const config = parseDocument(configSchema, readInstallConfig(readText, file));
  const { networking, controlPlane } = config;
  const hasHosts = Boolean(config.platform.baremetal?.hosts?.().length);
  const sshPublicKeys = config.sshKey?.split("\n").filter((line) => line.trim());
  const poolArgs = ({ name: _name, ...given }: Partial<Pool>, role: string, count: number): JsonObject => ({
    ...given,
    role,
    sshPublicKeys,
    replicas: given.replicas ?? count,
    selector: { role: role === "edge" ? "worker" : role },
  });
  // `withFencedNames` turns a MAC into its machine's name.
  const fenced =
    !hasHosts && !config.arbiter
      ? controlPlane.fencing?.credentials.map((one) => one.hostName ?? one.macAddress)
      : undefined;
  const compute = [
    ...config.compute,
    ...(config.compute.some(({ name }) => name === "worker") ? [] : [{ name: "worker" }]),
  ];
  const [pods] = networking.clusterNetwork ?? networking.clusterNetworks ?? [];
  const args = {
    name: config.metadata.name,
    dnsZone: config.baseDomain,
    sshPublicKeys,
    platform: config.platform.baremetal === undefined ? "none" : "baremetal",
    podCidr: pods?.cidr ?? "10.128.0.0/14",
    hostPrefix: pods?.hostPrefix ?? (pods?.hostSubnetLength ? 32 - pods.hostSubnetLength : 23),
    serviceCidr: networking.serviceNetwork?.[0] ?? networking.serviceCIDR ?? "172.30.0.0/16",
    machineCidrs:
      networking.machineNetwork?.map(({ cidr }) => cidr) ?? (networking.machineCIDR && [networking.machineCIDR]),
    controlPlane: {
      ...poolArgs(controlPlane, "master", 3),
      ...(fenced?.length && { members: fenced, selector: undefined }),
    },
    arbiter: config.arbiter && poolArgs(config.arbiter, "arbiter", 1),
    workerPools: Object.fromEntries(
      compute.map((each) => [each.name, poolArgs(each, each.name, each.name === "edge" ? 0 : 3)]),
    ),
  };
  return { args: plain(args), hasHosts };
}
