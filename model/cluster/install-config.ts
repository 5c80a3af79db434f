import * as z from "zod";
import { readInstallConfig } from "../importers/install-config";
import { parseDocument } from "../importers/yaml-documents";
import { JsonObject, plain } from "../json";
import { cidrSchema } from "./networks";
import { clusterPoolSchema } from "./schema";

const { replicas, hyperthreading, architecture, platform, diskSetup, fencing } = clusterPoolSchema.shape;
const poolSchema = z.strictObject({
  name: z.string().optional(),
  replicas,
  hyperthreading,
  architecture,
  platform,
  diskSetup,
  fencing,
});
const ONE_RANGE = "must be one IPv4 range: dual stack is not supported";

const configSchema = z.object({
  baseDomain: z.string(),
  metadata: z.object({ name: z.string() }),
  controlPlane: poolSchema.prefault({}),
  arbiter: poolSchema.extend({ replicas: z.int().min(1) }).optional(),
  compute: z
    .array(poolSchema.extend({ name: z.enum(["worker", "edge"]) }))
    .refine((pools) => new Set(pools.map(({ name }) => name)).size === pools.length, "names a pool twice")
    .default([]),
  networking: z
    .object({
      clusterNetwork: z
        .array(z.object({ cidr: cidrSchema, hostPrefix: z.int().optional() }))
        .max(1, ONE_RANGE)
        .optional(),
      serviceNetwork: z.array(cidrSchema).max(1, ONE_RANGE).optional(),
      machineNetwork: z.array(z.object({ cidr: cidrSchema })).optional(),
    })
    .prefault({}),
  platform: z.strictObject({
    baremetal: z.object({ hosts: z.array(z.unknown()).optional() }).nullish(),
    none: z.unknown().optional(),
  }),
  sshKey: z.string().optional(),
});

export interface InstallConfig {
  /** Cluster arguments, for the user's own to be laid over. */
  args: JsonObject;
  hasHosts: boolean;
}

/** An OpenShift install-config as Cluster arguments, with OpenShift's defaults. */
export function clusterArgsFrom(file: string): InstallConfig {
  const config = parseDocument(configSchema, readInstallConfig(file));
  const { networking, controlPlane } = config;
  const hasHosts = Boolean(config.platform.baremetal?.hosts?.length);
  const sshPublicKeys = config.sshKey?.split("\n").filter((line) => line.trim());
  const pool = (
    { name: _name, ...given }: Partial<z.output<typeof poolSchema>>,
    role: string,
    count: number,
  ): JsonObject => ({
    ...given,
    role,
    sshPublicKeys,
    replicas: given.replicas ?? count,
    selector: { role: role === "edge" ? "worker" : role },
  });
  const fenced =
    !hasHosts && !config.arbiter ? controlPlane.fencing?.credentials.map(({ hostName }) => hostName) : undefined;
  const compute = [
    ...config.compute,
    ...(config.compute.some(({ name }) => name === "worker") ? [] : [{ name: "worker" }]),
  ];
  const args = {
    name: config.metadata.name,
    dnsZone: config.baseDomain,
    sshPublicKeys,
    platform: config.platform.baremetal === undefined ? "none" : "baremetal",
    podCidr: networking.clusterNetwork?.[0]?.cidr ?? "10.128.0.0/14",
    hostPrefix: networking.clusterNetwork?.[0]?.hostPrefix ?? 23,
    serviceCidr: networking.serviceNetwork?.[0] ?? "172.30.0.0/16",
    machineCidrs: networking.machineNetwork?.map(({ cidr }) => cidr),
    controlPlane: {
      ...pool(controlPlane, "master", 3),
      ...(fenced?.length && { members: fenced, selector: undefined }),
    },
    arbiter: config.arbiter && pool(config.arbiter, "arbiter", 1),
    workerPools: Object.fromEntries(
      compute.map((each) => [each.name, pool(each, each.name, each.name === "edge" ? 0 : 3)]),
    ),
  };
  return { args: plain(args), hasHosts };
}
