import { isIP, isIPv4 } from "node:net";
import { isObject, JsonObject, plain } from "../../common/json";
import * as values from "../../common/values";
import { Entry, FieldNames, subjectOf } from "../../formats/entry";
import { jsonAnnotation, metadataOf, usersAnnotations } from "../../formats/manifests";
import { parseDocument, placeIn, YamlDocument } from "../../formats/yaml-documents";
import { holdsData, recordOf } from "../../record/record";
import { ANNOTATIONS } from "../../tinkerbell/kubernetes";
import { Companions } from "./companions";
import { bmcMachineSchema, hardwareSchema, Interface } from "./tinkerbell-fields";

/** Cluster API's provider for Tinkerbell sets it once its Workflow has succeeded. */
const CLUSTER_API_INSTALLED = "v1alpha1.tinkerbell.org/provisioned";

const FIELD_NAMES: FieldNames = [
  [/^(name|namespace|labels|annotations)\b/, "metadata.$1"],
  [/^(interfaces\[\d+\])\./, "spec.$1.dhcp."],
  [/^bmc\b.*/, "spec.bmcRef"],
  [/^(disks\[\d+\])$/, "spec.$1.device"],
  [/^(interfaces|disks|agentID|userData)\b/, "spec.$1"],
];

function bmcOf(name: string, namespace: string | undefined, companions: Companions): JsonObject {
  const document = companions.find("Machine", name, namespace);
  if (!document) return { name };
  const { metadata, spec } = parseDocument(bmcMachineSchema, document, subjectOf(name));
  const { name: secret, namespace: secretNamespace } = spec.connection.authSecretRef ?? {};
  const credential = (key: string): string | undefined =>
    secret ? companions.secretValue(secret, secretNamespace || namespace, [key])?.text : undefined;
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
    name: lift(dhcp, "iface_name", (name) => values.INTERFACE_NAME.test(name)),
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
  const subject = subjectOf(metadataOf(document).name);
  const { metadata, spec } = parseDocument(hardwareSchema, document, subject);
  const { disks, bmcRef, agentID, userData, ...rest } = spec;
  const nics = spec.interfaces;
  const annotation = (key: keyof typeof ANNOTATIONS): string | undefined => metadata.annotations?.[ANNOTATIONS[key]];
  const json = (key: keyof typeof ANNOTATIONS): unknown => jsonAnnotation(document, metadata, ANNOTATIONS[key]);
  const record = recordOf({ metadata: { name: "", namespace: "", annotations: metadata.annotations } });
  const isRecorded = (record.unreadable ?? holdsData(record.disk)) || annotation("installed") === "record";
  const isInstalled = annotation("installed") === "true" || metadata.annotations?.[CLUSTER_API_INSTALLED];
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
      installed: isInstalled ? true : isRecorded && "record",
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
  return { name: metadata.name, subject, isImported: true, args, placeOf: placeIn(document, FIELD_NAMES) };
}
