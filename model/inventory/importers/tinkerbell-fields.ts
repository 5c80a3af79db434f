import { isIP, isIPv4 } from "node:net";
import * as z from "zod";
import * as values from "../../common/values";
import { flag, handedOn, text, whole, withoutEffect } from "../../formats/fields";
import { metadataSchema } from "../../formats/manifests";

// Every field that Hardware and Rufio's Machine have in any generation. The API server would drop any other silently.

const texts = z.array(z.string()).optional();

/** A mapping of these fields, which go to the cluster as they are. */
const kept = (names: string, more: object = {}): z.ZodOptional<z.ZodObject> =>
  z.strictObject({ ...(names ? handedOn(names) : {}), ...more }).optional();
const listOf = (item: z.ZodOptional<z.ZodObject>): z.ZodType => z.array(item.unwrap()).optional();
const mapOf = (item: z.ZodType): z.ZodType => z.record(z.string(), item).optional();

const ipSchema = z
  .strictObject({ address: text, netmask: text, gateway: text, family: whole(0, 6).optional() })
  .superRefine((ip, context) => {
    if (ip.address && !isIP(ip.address)) values.fault(context, "address", "is not an IP address");
    if (isIPv4(ip.address ?? "") && ip.netmask && !values.prefixLengthOf(ip.netmask)) {
      values.fault(context, "netmask", "is not a netmask such as 255.255.255.0");
    }
  });

const interfaceSchema = z.strictObject({
  dhcp: z.strictObject({
    mac: text,
    lease_time: whole(0, Number.MAX_SAFE_INTEGER).optional(),
    hostname: text,
    arch: text,
    uefi: flag,
    iface_name: text,
    vlan_id: text,
    name_servers: texts,
    time_servers: texts,
    ip: ipSchema.optional(),
    classless_static_routes: listOf(kept("destination_descriptor router")),
    ...handedOn("boot_file_name domain_name tftp_server_name"),
  }),
  netboot: z
    .strictObject({
      allowPXE: flag,
      allowWorkflow: flag,
      ipxe: kept("binary contents url"),
      osie: kept("baseURL initrd kernel kernelParams"),
      pxelinux: kept("config"),
      rpi: kept("configTxt firmwarePath serialNum"),
    })
    .optional(),
  disableDhcp: flag,
  isoboot: kept("sourceISO"),
});
export type Interface = z.output<typeof interfaceSchema>;

const system = kept("distro image_tag os_slug slug version");

const storage = kept("", {
  disks: listOf(kept("device", { wipe_table: flag, partitions: listOf(kept("label number size start type_guid")) })),
  raid: listOf(kept("devices level name spare")),
  filesystems: listOf(
    kept("", {
      mount: kept("device format point", {
        create: kept("options", { force: flag }),
        files: listOf(kept("contents gid mode path uid")),
      }),
    }),
  ),
});

const instance = z.strictObject({
  hostname: text,
  ips: listOf(kept("address family gateway netmask", { management: flag, public: flag })),
  operating_system: system,
  storage,
  allow_pxe: flag,
  always_pxe: flag,
  network_ready: flag,
  rescue: flag,
  ...handedOn("crypted_root_password id ipxe_script_url ssh_keys state tags userdata"),
});

export const hardwareSchema = z.strictObject({
  metadata: metadataSchema,
  spec: z.strictObject({
    interfaces: z.array(interfaceSchema),
    disks: z.array(z.strictObject({ device: z.string() })).optional(),
    bmcRef: z
      .strictObject({
        name: values.scalarText,
        ...withoutEffect("apiGroup kind"),
      })
      .optional(),
    agentID: text,
    userData: z.string().optional(),
    metadata: z
      .strictObject({
        instance: instance.optional(),
        custom: kept("private_subnets", { preinstalled_operating_system_version: system }),
        facility: kept("facility_code plan_slug plan_version_slug"),
        manufacturer: kept("id slug"),
        ...handedOn("bonding_mode state"),
      })
      .optional(),
    auto: kept("", { enrollmentEnabled: flag }),
    references: mapOf(kept("group name namespace resource version")),
    ...handedOn("resources tinkVersion vendorData"),
  }),
  ...withoutEffect("apiVersion kind status"),
});

const port = whole(0, 65_535).optional();

const providerOptions = kept("preferredOrder", {
  homeassistant: kept("powerOperationDelaySeconds switchEntityID"),
  intelAMT: kept("hostScheme", { port }),
  ipmitool: kept("", { cipherSuite: text, port }),
  redfish: kept("", { port, systemName: text, useBasicAuth: flag }),
  rpc: kept("consumerURL logNotificationsDisabled", {
    experimental: kept("customRequestPayload dotPath"),
    hmac: kept("prefixSigDisabled", { secrets: mapOf(listOf(kept("name namespace"))) }),
    request: kept("httpContentType httpMethod staticHeaders timestampFormat timestampHeader"),
    signature: kept("appendAlgoToHeaderDisabled headerName includedPayloadHeaders"),
  }),
});

export const bmcMachineSchema = z.strictObject({
  metadata: metadataSchema,
  spec: z.strictObject({
    connection: z.strictObject({
      host: z.string().min(1, "is empty"),
      port,
      insecureTLS: flag,
      authSecretRef: z.strictObject({ name: text, namespace: text }).optional(),
      providerOptions,
    }),
  }),
  ...withoutEffect("apiVersion kind status"),
});
