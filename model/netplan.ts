import ipaddr from "ipaddr.js";
import { JsonObject } from "./json";

/** One link of a machine's network, whichever format it came from. */
export interface Link {
  name: string;
  mac?: string;
  mtu?: number;
  dhcp4?: boolean;
  dhcp6?: boolean;
  slaac?: boolean;
  /** With their prefix lengths. */
  addresses?: string[];
  routes?: { to: string; via?: string; metric?: number }[];
  nameServers?: string[];
  searchDomains?: string[];
  vlan?: { id: number; on: string };
  /** The options go by the kernel's names. */
  bond?: { ports: string[]; options: JsonObject };
}

export const INTERFACE_NAME = /^[\w.-]{1,15}$/;

const BOND_PARAMETERS: Record<string, string> = {
  miimon: "mii-monitor-interval",
  lacp_rate: "lacp-rate",
  xmit_hash_policy: "transmit-hash-policy",
  updelay: "up-delay",
  downdelay: "down-delay",
};

/** `address/length` for a netmask of either family, or a prefix length. Nothing, if it is neither. */
export function withPrefix(address: string, netmask: string = ""): string | undefined {
  const masked = ipaddr.isValid(netmask) && /[.:]/.test(netmask) && ipaddr.parse(netmask).prefixLengthFromSubnetMask();
  const cidr = address.includes("/") ? address : `${address}/${masked === false ? netmask : masked}`;
  return ipaddr.isValidCIDR(cidr) ? cidr : undefined;
}

/** Linux refuses a gateway outside the link's subnets unless it is declared to be on the link. */
function isOutside(gateway: string | undefined, addresses: string[] = []): boolean {
  if (!gateway || !ipaddr.IPv4.isValid(gateway)) return false;
  const subnets = addresses.filter((address) => ipaddr.IPv4.isValidCIDR(address));
  return (
    subnets.length > 0 && !subnets.some((subnet) => ipaddr.IPv4.parse(gateway).match(ipaddr.IPv4.parseCIDR(subnet)))
  );
}

const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

function definitionOf(link: Link): JsonObject {
  const { name, mac: macaddress, vlan, bond } = link;
  const nameservers = { addresses: unlessEmpty(link.nameServers), search: unlessEmpty(link.searchDomains) };
  const isUsed = link.dhcp4 || link.dhcp6 || link.slaac || link.addresses?.length;
  const parameters = Object.entries(bond?.options ?? {}).map(([key, value]) => [BOND_PARAMETERS[key] ?? key, value]);
  return {
    // Without set-name, distributions that do not use netplan look for a NIC that already has the name.
    ...(macaddress && !vlan && !bond ? { match: { macaddress }, "set-name": name } : { macaddress }),
    mtu: link.mtu,
    dhcp4: link.dhcp4 || undefined,
    dhcp6: link.dhcp6 || undefined,
    "accept-ra": link.slaac || undefined,
    addresses: unlessEmpty(link.addresses),
    routes: unlessEmpty(link.routes)?.map((route) => ({
      ...route,
      "on-link": isOutside(route.via, link.addresses) || undefined,
    })),
    nameservers: isUsed && (nameservers.addresses ?? nameservers.search) ? nameservers : undefined,
    ...(vlan && { id: vlan.id, link: vlan.on }),
    ...(bond && { interfaces: bond.ports, parameters: Object.fromEntries(parameters) }),
  };
}

/** cloud-init's network config, version 2. */
export function netplanText(declared: Link[]): string {
  const names = new Set(declared.map((link) => link.name));
  const implied = declared
    .flatMap(({ bond, vlan }) => bond?.ports ?? vlan?.on ?? [])
    .filter((name) => !names.has(name))
    .map((name): Link => ({ name }));
  const group = (belongs: (link: Link) => unknown): JsonObject | undefined => {
    const links = unlessEmpty([...declared, ...implied].filter(belongs));
    return links && Object.fromEntries(links.map((link) => [link.name, definitionOf(link)]));
  };
  return JSON.stringify({
    version: 2,
    ethernets: group((link) => !link.bond && !link.vlan),
    bonds: group((link) => link.bond),
    vlans: group((link) => link.vlan),
  });
}
