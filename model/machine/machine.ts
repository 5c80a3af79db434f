import * as z from "zod";
import { isPartition } from "../common/partitions";
import * as values from "../common/values";
import { BMC_ADDRESS_FORMS, parseBmcAddress } from "./bmc-address";
import { hardwareDetailsSchema, hardwareProfileSchema, rootDeviceHintsSchema } from "./details";

const passthrough = z.record(z.string(), z.unknown());
const specDisks = z.array(z.looseObject({ device: values.wholeDisk.optional() })).optional();
const annotations = z.record(values.labelKey, z.string());
const servers = z.array(values.ipAddress).optional();

const interfaceSchema = z
  .strictObject({
    mac: values.mac,
    ip: values.addressWithPrefix.optional(),
    gateway: values.ipAddress.optional(),
    vlan: z.int("must be a number from 1 to 4094").min(1).max(4094).optional(),
    name: values.interfaceName.optional(),
    hostname: values.hostName.optional(),
    nameServers: servers,
    timeServers: servers,
    netboot: z.boolean().optional(),
  })
  .superRefine((nic, context) => {
    if (nic.gateway && !nic.ip) values.fault(context, "gateway", "needs an ip");
  });

const bmcSchema = z
  .strictObject({
    // The refusal does not quote the address, which may have a password in it.
    address: z
      .string()
      .trim()
      .refine((address) => parseBmcAddress(address) !== undefined, `must be ${BMC_ADDRESS_FORMS}`)
      .optional(),
    username: z.string().min(1, "is empty").optional(),
    password: z.string().min(1, "is empty").optional(),
    secret: values.objectName.optional(),
    secretNamespace: values.namespaceName.optional(),
    name: values.objectName.optional(),
    systemName: z.string().min(1).optional(),
    certificateVerification: z.enum(["Enabled", "Disabled"]).optional(),
    connection: passthrough.optional(),
    labels: values.labels.optional(),
    annotations: annotations.optional(),
  })
  .superRefine((bmc, context) => {
    if (bmc.username && !bmc.password) values.fault(context, "password", "is required with a username");
    if (bmc.password && !bmc.username) values.fault(context, "username", "is required with a password");
    const declaresMachine = bmc.address ?? bmc.connection;
    if (!declaresMachine && (!bmc.name || bmc.password || bmc.secret)) values.fault(context, "address", "is required");
    if (bmc.address && !bmc.username && !bmc.password && !bmc.secret && !bmc.connection) {
      values.fault(context, [], "needs a username and password, or the name of an existing `secret`");
    }
  });

/** Kubernetes allows 256 KiB of annotations and about 1.5 MiB for a whole object. */
const MAX_USER_DATA = 512 * 1024;
const MAX_NETWORK_DATA = 64 * 1024;

const machineFields = z.strictObject({
  namespace: values.namespaceName.optional(),
  interfaces: z.array(interfaceSchema).min(1, "needs at least one interface").max(64),
  hostname: values.hostName.optional(),
  sshPort: z.int().min(1).max(65_535).optional(),
  nameServers: servers,
  timeServers: servers,
  arch: z.enum(["x86_64", "aarch64"]).optional(),
  uefi: z.boolean().optional(),
  allowPXE: z.boolean().optional(),
  disks: z.array(values.wholeDisk).max(256).optional(),
  labels: values.labels.optional(),
  annotations: annotations.optional(),
  agentID: values.matching(/^[\w:.-]{1,200}$/, "an agent ID (letters, digits and _:.-)").optional(),
  userData: z.string().max(MAX_USER_DATA, "is longer than the limit of 512 KiB").optional(),
  networkData: z.string().max(MAX_NETWORK_DATA, "is longer than the limit of 64 KiB").optional(),
  bmc: bmcSchema.optional(),
  spec: z.looseObject({ disks: specDisks }).optional(),
  details: hardwareDetailsSchema.optional(),
  inspect: z.literal("redfish").optional(),
  rootDeviceHints: rootDeviceHintsSchema.optional(),
  hardwareProfile: hardwareProfileSchema.optional(),
  consumerRef: z
    .strictObject({
      apiVersion: z.string().optional(),
      kind: z.string().optional(),
      namespace: z.string().optional(),
      name: z.string().min(1),
    })
    .optional(),
  taints: z.array(values.taint).optional(),
  description: z.string().max(4096).optional(),
});

export const machineSchema = machineFields.superRefine((machine, context) => {
  if (machine.inspect && parseBmcAddress(machine.bmc?.address ?? "")?.protocol !== "redfish") {
    values.fault(context, "inspect", "needs a Redfish bmc.address");
  }
  const hinted = machine.rootDeviceHints?.deviceName ?? "";
  if (isPartition(hinted)) values.fault(context, ["rootDeviceHints", "deviceName"], values.PARTITION_AS_DISK);
  if (machine.allowPXE && netbootMacsOf(machine).length === 0) {
    values.fault(context, "allowPXE", "needs an interface that may netboot");
  }
});

/** A machine as users write it, with plain values. */
export type MachineArgs = z.input<typeof machineFields>;
/** A machine once checked, with its MACs and addresses in their usual form. */
export type Machine = z.output<typeof machineFields>;

/** The interfaces marked `netboot`, or else the first that is not marked against it. */
export function netbootMacsOf({ interfaces }: Pick<Machine, "interfaces">): string[] {
  const chosen = interfaces.filter((nic) => nic.netboot === true);
  const nics = chosen.length > 0 ? chosen : interfaces.filter((nic) => nic.netboot !== false).slice(0, 1);
  return nics.map((nic) => nic.mac);
}
