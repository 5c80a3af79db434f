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
    mac: values.mac.describe("In any usual spelling."),
    ip: values.addressWithPrefix
      .optional()
      .describe("IPv4 with its prefix length, such as `10.0.0.11/24`. @default none, for Smee's proxy mode"),
    gateway: values.ipAddress.optional().describe("@default none"),
    vlan: z.int("must be a number from 1 to 4094").min(1).max(4094).optional().describe("1 to 4094. @default untagged"),
    name: values.interfaceName.optional().describe("Such as `eth0`. @default none"),
    hostname: values.hostName.optional().describe("@default the machine's"),
    nameServers: servers.describe("@default the machine's"),
    timeServers: servers.describe("@default the machine's"),
    netboot: values.flag.describe("Whether it may netboot. @default only the first interface may"),
  })
  .superRefine((nic, context) => {
    if (nic.gateway && !nic.ip) values.fault(context, "gateway", "needs an ip");
  })
  .meta({ title: "InterfaceArgs" });

const bmcSchema = z
  .strictObject({
    // The refusal does not quote the address, which may have a password in it.
    address: z
      .string()
      .trim()
      .refine((address) => parseBmcAddress(address) !== undefined, `must be ${BMC_ADDRESS_FORMS}`)
      .optional()
      .describe("As in Metal3: `10.0.1.11`, `ipmi://host:623`, `redfish://host`, `idrac-virtualmedia+https://host`."),
    username: values.nonEmpty.optional().describe("With `password`, makes the Secret. Always kept secret."),
    password: values.nonEmpty.optional().describe("Always kept secret."),
    secret: values.objectName
      .optional()
      .describe("The Secret's name. Without a password, one that exists. @default `bmc-<name>-auth`"),
    secretNamespace: values.namespaceName.optional().describe("@default the Hardware's"),
    name: values.objectName
      .optional()
      .describe("The BMC Machine's name. Without an address, one that exists. @default `bmc-<name>`"),
    systemName: z
      .string()
      .min(1)
      .optional()
      .describe("The `Name`, not the id, of the Redfish system, where one BMC has several. @default the only one"),
    certificateVerification: z
      .enum(["Enabled", "Disabled"])
      .optional()
      .describe('For `inspect` only: Rufio verifies no certificate. @default "Enabled"'),
    connection: passthrough.optional().describe("Merged into the BMC Machine's `spec.connection`. @default nothing"),
    labels: values.labels.optional().describe("For the BMC Machine. @default none"),
    annotations: annotations.optional().describe("For the BMC Machine. @default none"),
  })
  .superRefine((bmc, context) => {
    if (bmc.username && !bmc.password) values.fault(context, "password", "is required with a username");
    if (bmc.password && !bmc.username) values.fault(context, "username", "is required with a password");
    const declaresMachine = bmc.address ?? bmc.connection;
    if (!declaresMachine && (!bmc.name || bmc.password || bmc.secret)) values.fault(context, "address", "is required");
    if (bmc.address && !bmc.username && !bmc.password && !bmc.secret && !bmc.connection) {
      values.fault(context, [], "needs a username and password, or the name of an existing `secret`");
    }
  })
  .meta({ title: "BmcArgs" });

/** Kubernetes allows 256 KiB of annotations and about 1.5 MiB for a whole object. */
const MAX_USER_DATA = 512 * 1024;
const MAX_NETWORK_DATA = 64 * 1024;

export const machineFields = z
  .strictObject({
    namespace: values.namespaceName.optional().describe("@default config `tinkerbell:namespace`, else `tink-system`"),
    interfaces: z.array(interfaceSchema).min(1, "needs at least one interface").max(64),
    hostname: values.hostName.optional().describe("@default the object's name"),
    sshPort: z
      .int()
      .min(1)
      .max(65_535)
      .optional()
      .describe("Where the installed system's SSH server listens. @default 22"),
    nameServers: servers.describe("IP addresses. @default none"),
    timeServers: servers.describe("IP addresses. @default none"),
    arch: z.enum(["x86_64", "aarch64"]).optional().describe('@default "x86_64"'),
    uefi: values.flag.describe("False for legacy BIOS. @default true"),
    allowPXE: values.flag.describe(
      "Opens netboot when the Hardware is made, or when this argument changes. @default false",
    ),
    disks: z
      .array(values.wholeDisk)
      .max(256)
      .optional()
      .describe("Devices. Actions use the first unless told otherwise. @default none"),
    labels: values.labels.optional().describe("@default none"),
    annotations: annotations.optional().describe("@default none"),
    agentID: values
      .matching(/^[\w:.-]{1,200}$/, "an agent ID (letters, digits and _:.-)")
      .optional()
      .describe("Used by Tinkerbell v0.23.0 and later. @default the boot MAC"),
    userData: z
      .string()
      .max(MAX_USER_DATA, "is longer than the limit of 512 KiB")
      .optional()
      .describe("Served by the metadata service and used by `cloudImage`. Always kept secret. @default none"),
    networkData: z
      .string()
      .max(MAX_NETWORK_DATA, "is longer than the limit of 64 KiB")
      .optional()
      .describe("A cloud-init network config for `cloudImage`. Always kept secret. @default made from `interfaces`"),
    bmc: bmcSchema.optional().describe("@default none: a person boots the machine"),
    spec: z
      .looseObject({ disks: specDisks })
      .optional()
      .describe("Merged into the Hardware's `spec`; `interfaces` by position. Always kept secret. @default none"),
    details: hardwareDetailsSchema
      .optional()
      .describe("Facts about the hardware, in Metal3's shape. @default what inspection or Tinkerbell finds"),
    inspect: z
      .literal("redfish")
      .optional()
      .describe("Reads the details from the BMC, from the deploying machine. @default no inspection"),
    rootDeviceHints: rootDeviceHintsSchema
      .optional()
      .describe("Picks the first disk from the details. @default `disks` as given"),
    hardwareProfile: hardwareProfileSchema.optional().describe("Supplies default hints, as in Metal3. @default none"),
    consumerRef: z
      .strictObject({
        apiVersion: z.string().optional(),
        kind: z.string().optional(),
        namespace: z.string().optional(),
        name: z.string().min(1),
      })
      .meta({ title: "ConsumerRefArgs" })
      .optional()
      .describe("Marks the machine as taken, so that no pool picks it. @default free"),
    taints: z
      .array(values.taint)
      .optional()
      .describe("Passed to the node when the machine joins a Cluster. @default none"),
    description: z.string().max(4096).optional().describe("@default none"),
  })
  .meta({ title: "MachineArgs" });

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

/** A machine once checked, with its MACs and addresses in their usual form. */
export type Machine = z.output<typeof machineFields>;

/** The MACs of the interfaces with `netboot: true`, or else of the first one without `netboot: false`. */
export function netbootMacsOf({ interfaces }: Pick<Machine, "interfaces">): string[] {
  const chosen = interfaces.filter((nic) => nic.netboot === true);
  const nics = chosen.length > 0 ? chosen : interfaces.filter((nic) => nic.netboot !== false).slice(0, 1);
  return nics.map((nic) => nic.mac);
}
