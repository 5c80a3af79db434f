import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { JsonObject } from "../common/json";
import { bondParameters } from "./bond";

/** One link of a machine's network, whichever format it came from. */
export interface Link {
  name: string;
  mac?: string;
  mtu?: number;
  /** Present if DHCP is on, with netplan's overrides. */
  dhcp4?: JsonObject;
  dhcp6?: JsonObject;
  /** Whether its DHCP client ID is its MAC. */
  dhcpByMac?: boolean;
  /** Whether it listens to IPv6 routers. */
  acceptRa?: boolean;
  /** With their prefix lengths. */
  addresses?: string[];
  routes?: { to: string; via?: string; metric?: number }[];
  nameServers?: string[];
  searchDomains?: string[];
  vlan?: { id: number; on: string };
  /** The options go by the kernel's names. */
  bond?: { ports: string[]; options: JsonObject };
}

export function isAddressed({ dhcp4, dhcp6, acceptRa, addresses }: Link): boolean {
  return Boolean(dhcp4 || dhcp6 || acceptRa || addresses?.length);
}

/** `address/length` for a netmask of either family, or a prefix length. Nothing, if it is neither. */
export function withPrefix(address: string, netmask: string = ""): string | undefined {
  const [host = "", mask = netmask, ...rest] = address.split("/");
  // ipaddr.js would also take 10.1 or 0x0a.0.0.1 for an address.
  if (!isIP(host) || host.includes("%") || rest.length > 0) return undefined;
  const length =
    isIP(mask) === isIP(host) && ipaddr.isValid(mask) ? ipaddr.parse(mask).prefixLengthFromSubnetMask() : mask;
  return ipaddr.isValidCIDR(`${host}/${length}`) ? `${host}/${length}` : undefined;
}

/** Linux refuses a gateway outside the link's subnets unless it is declared to be on the link. */
function isOutside(gateway: string, addresses: string[] = []): boolean {
  if (!ipaddr.isValid(gateway)) return false;
  const hop = ipaddr.parse(gateway);
  const subnets = addresses.map((address) => ipaddr.parseCIDR(address)).filter(([one]) => one.kind() === hop.kind());
  const isLinkLocal = hop.kind() === "ipv6" && hop.range() === "linkLocal";
  return !isLinkLocal && subnets.length > 0 && !subnets.some((subnet) => hop.match(subnet));
}

function routesOf({ routes = [], addresses }: Link): JsonObject[] {
  const all = routes.map(({ to, via = "", metric }) =>
    // Both formats write an address of zeros for "no gateway".
    /^[0.:]*$/.test(via)
      ? { to, metric, scope: "link" }
      : { to, via, metric, "on-link": isOutside(via, addresses) || undefined },
  );
  return [...new Map(all.map((route) => [JSON.stringify(route), route])).values()];
}

const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

/** Except through netplan, cloud-init 22 turns a route to ::/0 into one to ::/64. It reads `gateway6` rightly. */
function routingOf(link: Link): JsonObject {
  const routes = routesOf(link);
  const [way, another] = routes.filter(({ to }) => to === "::/0");
  const isPlain = way?.via && !another && way.metric === undefined && !way["on-link"];
  if (!isPlain || !link.addresses?.some((address) => address.includes(":"))) return { routes: unlessEmpty(routes) };
  return { gateway6: way.via, routes: unlessEmpty(routes.filter((route) => route !== way)) };
}

function definitionOf(link: Link): JsonObject {
  const { name, mac: macaddress, vlan, bond } = link;
  const nameservers = { addresses: unlessEmpty(link.nameServers), search: unlessEmpty(link.searchDomains) };
  const overrides = (dhcp: JsonObject = {}): JsonObject | undefined =>
    Object.values(dhcp).some((value) => value !== undefined) ? dhcp : undefined;
  // netplan requires the same DHCP overrides for IPv4 and IPv6.
  const shared = overrides(link.dhcp4) ?? overrides(link.dhcp6);
  return {
    // Without set-name, distributions that do not use netplan look for a NIC that already has the name.
    ...(macaddress && !vlan && !bond ? { match: { macaddress }, "set-name": name } : { macaddress }),
    mtu: link.mtu,
    dhcp4: link.dhcp4 && true,
    dhcp6: link.dhcp6 && true,
    "dhcp4-overrides": link.dhcp4 && shared,
    "dhcp6-overrides": link.dhcp6 && shared,
    "dhcp-identifier": link.dhcpByMac ? "mac" : undefined,
    "accept-ra": link.acceptRa,
    addresses: unlessEmpty(link.addresses),
    ...routingOf(link),
    nameservers: isAddressed(link) && (nameservers.addresses ?? nameservers.search) ? nameservers : undefined,
    ...(vlan && { id: vlan.id, link: vlan.on }),
    ...(bond && { interfaces: bond.ports, parameters: bondParameters(bond.options) }),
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
