import { gzipSync } from "node:zlib";
import { isObject, JsonObject } from "../common/json";
import { collect, Problem, refuse, refuseAny } from "../common/problems";
import { INTERFACE_NAME } from "../common/values";
import { parseDocument, parseDocuments } from "../formats/yaml-documents";
import { bootInterfaceOf, hostnameOf, interfacesOf } from "../tinkerbell/hardware";
import { annotationOf, HardwareInterface, HardwareObject } from "../tinkerbell/kubernetes";
import { NO_MEMBERS } from "./link-faults";
import { Link, netplanText, withPrefix } from "./netplan";
import { nmstateSchema } from "./nmstate";
import { openStackSchema } from "./openstack";

/** Linux allows 128 KiB for a variable, and Tinkerbell 256 KiB for a rendered template, which holds two such values. */
const MAX_PACKED_KIB = 96;
/** Each file has a slot of this size on the seed volume. */
export const MAX_SEED_FILE_BYTES = 2 ** 20;

/** Compresses and encodes text, so that Go templates, YAML and the shell pass it on unchanged. */
export function packed(text: string, field: string): string {
  if (Buffer.byteLength(text) > MAX_SEED_FILE_BYTES) refuse({ field, message: "is longer than the limit of 1 MiB" });
  const word = gzipSync(text, { level: 9 }).toString("base64");
  if (word.length <= MAX_PACKED_KIB * 1024) return word;
  const message = `is over the limit of ${MAX_PACKED_KIB} KiB once compressed and encoded; fetch large files at boot`;
  refuse({ field, message });
}

/** Items of `public-keys`, which ends the meta-data so that a template can add its own. */
export function sshKeyLines(keys: string[] = []): string {
  return keys.map((key) => `  - ${JSON.stringify(key.trim())}\n`).join("");
}

/** cloud-init would make such a bond, and the machine would have no network. */
function hasEmptyBond({ bonds, config }: JsonObject): boolean {
  const first = (Array.isArray(config) ? config : [])
    .filter((item) => item?.type === "bond")
    .map((bond) => bond.bond_interfaces);
  const second = Object.values(Object(bonds)).map((bond) => Object(bond).interfaces);
  return [...first, ...second].some((members) => !members?.length);
}

/** A network config that cloud-init reads: the user's own, or the same network as their network_data.json or NMState. */
export function networkConfigOf(networkData: string = ""): string {
  if (!networkData.trim()) return "";
  const field = "networkData";
  const [document, another] = parseDocuments(field, networkData);
  if (another) refuse({ field, message: "must be one document" });
  if (document?.value.links ?? document?.value.networks) return netplanText(parseDocument(openStackSchema, document));
  const links = document?.value.interfaces ? parseDocument(nmstateSchema, document).links : [];
  if (links.length > 0) return netplanText(links);
  const config = document?.value.network ?? document?.value;
  if (!isObject(config) || !(config.version === 1 || config.version === 2 || config.config === "disabled")) {
    refuse({
      field,
      message: "must be cloud-init's network config (version 1 or 2), OpenStack's network_data.json or NMState",
    });
  }
  return hasEmptyBond(config) ? refuse({ field, message: `has a link that ${NO_MEMBERS}` }) : networkData;
}

function linksOf({ dhcp = {} }: HardwareInterface, index: number, boots: boolean): Link[] {
  const address = withPrefix(dhcp.ip?.address ?? "", dhcp.ip?.netmask);
  if (!dhcp.mac || (!dhcp.ip?.address && !boots)) return [];
  const via = address && dhcp.ip?.gateway;
  // With equal metrics, which gateway is used would be left to chance.
  const route = { to: via?.includes(":") ? "::/0" : "0.0.0.0/0", via, metric: boots ? undefined : 200 + index };
  const settings = {
    dhcp4: address ? undefined : {},
    addresses: address ? [address] : [],
    routes: via ? [route] : [],
    nameServers: dhcp.name_servers,
  };
  const nic = {
    name: INTERFACE_NAME.test(dhcp.iface_name ?? "") ? String(dhcp.iface_name) : `nic${index}`,
    mac: dhcp.mac,
  };
  const id = Number(dhcp.vlan_id ?? 0);
  if (id === 0) return [{ ...nic, ...settings }];
  if (!Number.isInteger(id)) {
    refuse({
      field: `spec.interfaces[${index}].dhcp.vlan_id`,
      message: "names several VLANs; describe them in networkData",
    });
  }
  return [nic, { name: `nic${index}.${id}`, vlan: { id, on: nic.name }, ...settings }];
}

function interfacesConfigOf(hardware: HardwareObject): string {
  const boot = bootInterfaceOf(hardware);
  return netplanText(interfacesOf(hardware).flatMap((nic, index) => linksOf(nic, index, nic === boot)));
}

function metaDataOf(hardware: HardwareObject): string {
  const { namespace, name } = hardware.metadata;
  const keys = sshKeyLines(hardware.spec?.metadata?.instance?.ssh_keys);
  const [id, hostname] = [`${namespace}.${name}`, hostnameOf(hardware)].map((text) => JSON.stringify(text));
  return `instance-id: ${id}\nlocal-hostname: ${hostname}\npublic-keys:\n${keys}`;
}

/** What a `cloudImage` template needs in `hardwareMap` for this machine. It refuses data that cannot be delivered. */
export function cloudInitVariables(hardware: HardwareObject): Record<string, string> {
  const problems: Problem[] = [];
  const pack = (field: string, text: () => string): string =>
    collect(problems, { subject: hardware.metadata.name }, () => packed(text(), field)) ?? "";
  const networkData = annotationOf(hardware, "networkData")?.trim() && annotationOf(hardware, "networkData");
  const variables = {
    cloud_meta_data: pack("ssh_keys", () => metaDataOf(hardware)),
    cloud_user_data: pack("userData", () => hardware.spec?.userData ?? ""),
    cloud_network_data: pack("networkData", () => networkConfigOf(networkData)),
    cloud_interfaces: pack("interfaces", () => (networkData ? "" : interfacesConfigOf(hardware))),
  };
  refuseAny(problems);
  return variables;
}
