import { isIP, isIPv4 } from "node:net";
import * as z from "zod";
import { isObject, JsonObject, plain } from "../json";
import { ANNOTATIONS } from "../kubernetes";
import { INTERFACE_NAME } from "../netplan";
import * as values from "../values";
import { Entry, FieldNames } from "./entry";
import { Companions, jsonAnnotation, metadataOf, metadataSchema, usersAnnotations } from "./manifests";
import { parseDocument, placeIn, yamlBoolean, YamlDocument } from "./yaml-documents";

const text = values.scalarText.optional();
const texts = z.array(z.string()).optional();

const ipSchema = z.looseObject({ address: text, netmask: text, gateway: text }).superRefine((ip, context) => {
  if (ip.address && !isIP(ip.address)) values.fault(context, "address", "is not an IP address");
  if (isIPv4(ip.address ?? "") && ip.netmask && !values.prefixLengthOf(ip.netmask)) {
    values.fault(context, "netmask", "is not a netmask such as 255.255.255.0");
  }
});

const interfaceSchema = z.looseObject({
  dhcp: z.looseObject({
    mac: text,
    lease_time: z.coerce.number().optional(),
    hostname: text,
    arch: text,
    uefi: yamlBoolean.optional(),
    iface_name: text,
    vlan_id: text,
    name_servers: texts,
    time_servers: texts,
    ip: ipSchema.optional(),
  }),
  netboot: z.looseObject({ allowPXE: yamlBoolean.optional(), allowWorkflow: yamlBoolean.optional() }).optional(),
});
type Interface = z.output<typeof interfaceSchema>;

const hardwareSchema = z.object({
  metadata: metadataSchema,
  spec: z.looseObject({
    interfaces: z.array(interfaceSchema),
    disks: z.array(z.strictObject({ device: z.string() })).optional(),
    bmcRef: z.object({ name: values.scalarText }).optional(),
    agentID: text,
    userData: z.string().optional(),
    metadata: z.looseObject({ instance: z.looseObject({ hostname: text }).optional() }).optional(),
  }),
});

const bmcMachineSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    connection: z.looseObject({
      host: z.string().min(1, "is empty"),
      authSecretRef: z.object({ name: text, namespace: text }).optional(),
    }),
  }),
});

const FIELD_NAMES: FieldNames = [
  [/^(name|namespace|labels|annotations)\b/, "metadata.$1"],
  [/^(interfaces\[\d+\])\./, "spec.$1.dhcp."],
  [/^bmc\b.*/, "spec.bmcRef"],
  [/^(interfaces|disks|agentID|userData)\b/, "spec.$1"],
];

function bmcOf(name: string, namespace: string | undefined, companions: Companions): JsonObject {
  const document = companions.find("Machine", name, namespace);
  if (!document) return { name };
  const { metadata, spec } = parseDocument(bmcMachineSchema, document, name);
  const { name: secret, namespace: secretNamespace } = spec.connection.authSecretRef ?? {};
  const credential = (key: string): string | undefined =>
    secret ? companions.secretText(secret, secretNamespace || namespace, [key]) : undefined;
  return {
    name,
    connection: spec.connection,
    secret: secret || undefined,
    secretNamespace: secretNamespace || undefined,
    username: credential("username"),
    password: credential("password"),
    labels: metadata.labels,
    annotations: usersAnnotations(metadata),
  };
}

/** Moves a field to its typed argument, where `overrides` can reach it, if the argument can hold it. */
function lift<T extends JsonObject, K extends keyof T>(
  from: T,
  key: K,
  fits: (value: NonNullable<T[K]>) => boolean,
): T[K] | undefined {
  const value = from[key];
  if (!value || !fits(value)) return undefined;
  delete from[key];
  return value;
}

const isHostName = (name: string): boolean => values.hostName.safeParse(name).success;
const areAddresses = (servers: string[]): boolean => servers.every((server) => isIP(server));

/** Takes the typed arguments out of `nic`, and leaves the rest. */
function liftInterface(nic: Interface, machine: { arch?: string; uefi: boolean }): JsonObject {
  const { dhcp } = nic;
  const length = isIPv4(dhcp.ip?.address ?? "") && values.prefixLengthOf(dhcp.ip?.netmask ?? "");
  const { address, netmask: _netmask, gateway, ...restOfIp } = dhcp.ip ?? {};
  if (length) dhcp.ip = restOfIp;
  if (dhcp.arch === machine.arch) delete dhcp.arch;
  dhcp.uefi = Boolean(dhcp.uefi) === machine.uefi ? undefined : false;
  delete nic.netboot?.allowPXE;
  const vlan = lift(dhcp, "vlan_id", (id) => /^[1-9]\d*$/.test(id) && Number(id) <= 4094);
  return {
    mac: lift(dhcp, "mac", () => true),
    ...(length ? { ip: `${address}/${length}`, gateway: gateway || undefined } : {}),
    vlan: vlan && Number(vlan),
    name: lift(dhcp, "iface_name", (name) => INTERFACE_NAME.test(name)),
    hostname: lift(dhcp, "hostname", isHostName),
    nameServers: lift(dhcp, "name_servers", areAddresses),
    timeServers: lift(dhcp, "time_servers", areAddresses),
  };
}

function mayNetboot(nics: Interface[], declared: string | undefined): Interface[] | undefined {
  if (declared !== undefined) return nics.filter((nic) => declared.split(",").includes(nic.dhcp.mac ?? ""));
  const choices = [nics.filter((nic) => nic.netboot?.allowPXE), nics.filter((nic) => nic.netboot)];
  return nics.length > 1 ? choices.find((choice) => choice.length > 0) : undefined;
}

/** A Tinkerbell Hardware with its BMC Machine and Secret. What has no typed argument stays in `spec`. */
export function importHardware(document: YamlDocument, companions: Companions): Entry {
  const { metadata, spec } = parseDocument(hardwareSchema, document, metadataOf(document).name);
  const { disks, bmcRef, agentID, userData, ...rest } = spec;
  const nics = spec.interfaces;
  const annotation = (key: keyof typeof ANNOTATIONS): string | undefined => metadata.annotations?.[ANNOTATIONS[key]];
  const json = (key: keyof typeof ANNOTATIONS): unknown => jsonAnnotation(document, metadata, ANNOTATIONS[key]);
  const isRecordedAsInstalled = Object.values(Object(json("record")).owners ?? {}).some(
    (entry) => Object(entry).success,
  );
  const netboot = mayNetboot(nics, annotation("netboot"));
  const machine = {
    arch: nics.map((nic) => nic.dhcp.arch).find((arch) => arch === "x86_64" || arch === "aarch64"),
    uefi: nics.some((nic) => nic.dhcp.uefi),
  };
  const interfaces = nics.map((nic) => ({ ...liftInterface(nic, machine), netboot: netboot?.includes(nic) }));
  const instance = spec.metadata?.instance;
  const hostname = isObject(instance) ? lift(instance, "hostname", isHostName) : undefined;
  const args = {
    namespace: metadata.namespace,
    labels: metadata.labels,
    annotations: usersAnnotations(metadata, {
      installed: isRecordedAsInstalled || Boolean(annotation("installed")),
      unread: annotation("unread"),
    }),
    ...machine,
    interfaces,
    hostname: hostname ?? (interfaces[0] as JsonObject | undefined)?.hostname,
    disks: disks?.map((disk) => disk.device),
    agentID: agentID || undefined,
    userData,
    bmc: bmcRef && bmcOf(bmcRef.name, metadata.namespace, companions),
    networkData: annotation("networkData"),
    description: annotation("description"),
    sshPort: json("sshPort"),
    details: json("details"),
    consumerRef: json("consumer"),
    taints: json("taints"),
    spec: plain(rest),
  };
  return { name: metadata.name, args, placeOf: placeIn(document, FIELD_NAMES) };
}
