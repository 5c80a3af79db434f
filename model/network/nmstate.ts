import * as z from "zod";
import { canonical, JsonObject } from "../common/json";
import * as values from "../common/values";
import { isBlank } from "../formats/fields";
import { linkFaults, NO_MEMBERS } from "./link-faults";
import { isAddressed, Link, netplanText } from "./netplan";
import { Family, NmLink, NmState, nmstateFields } from "./nmstate-fields";

export interface Network {
  links: Link[];
  nameServers?: string[];
  searchDomains?: string[];
  hostname?: string;
}

type Fault = (path: PropertyKey[], message: string) => void;

function addressesOf(config: Family | undefined): string[] {
  return config?.enabled ? config.address.filter(({ isStatic }) => isStatic).map(({ cidr }) => cidr) : [];
}

function dhcpOf(config: Family | undefined): Link["dhcp4"] {
  if (!config?.enabled || !config.dhcp) return undefined;
  const ifOff = (setting: boolean | undefined): false | undefined => (setting === false ? false : undefined);
  return {
    "use-dns": ifOff(config["auto-dns"]),
    "use-routes": ifOff(config["auto-routes"]),
    "send-hostname": ifOff(config["dhcp-send-hostname"]),
    "route-metric": config["auto-route-metric"],
    hostname: config["dhcp-custom-hostname"],
  };
}

/** DHCP and autoconf settings that cloud-init cannot express. They are harmless while those are off. */
function checkAddressing({ ipv4, ipv6 }: NmLink, fault: Fault): void {
  for (const [name, config] of Object.entries({ ipv4, ipv6 })) {
    if (!config?.enabled) continue;
    if (addressesOf(config).some((cidr) => cidr.includes(":") !== (name === "ipv6"))) {
      fault([name, "address"], "has an address of the other family");
    }
    if (config.dhcp && config["auto-gateway"] === false && config["auto-routes"] !== false) {
      fault([name, "auto-gateway"], "can be false only if auto-routes is too: cloud-init cannot tell them apart");
    }
    if (config.dhcp && config["dhcp-duid"]) fault([name, "dhcp-duid"], "is not supported: cloud-init cannot set it");
    if (config.autoconf && !/^eui64$/i.test(config["addr-gen-mode"] ?? "eui64"))
      fault([name, "addr-gen-mode"], "must be eui64");
    const ignoresRouter = [config["auto-dns"], config["auto-routes"], config["auto-gateway"]].includes(false);
    if (config.autoconf && ignoresRouter)
      fault([name, "autoconf"], "is not supported with auto-dns, auto-routes or auto-gateway off");
  }
  const [four, six] = [dhcpOf(ipv4), dhcpOf(ipv6)];
  if (four && six && canonical(four) !== canonical(six))
    fault(["ipv6"], "must have the same DHCP settings as ipv4, as netplan requires");
}

function linkOf(one: NmLink, state: NmState, fault: Fault): Link {
  const { name, vlan, ipv4, ipv6 } = one;
  const all = state.interfaces.flatMap((each) => each ?? []);
  const find = (reference: string | undefined): NmLink | undefined =>
    all.find((each) => each.name === reference) ?? all.find((each) => reference && each["profile-name"] === reference);
  const nameOf = (reference: string): string => find(reference)?.name ?? reference;
  const bond = one["link-aggregation"] ?? one.bond;
  const type = one.type ?? (bond ? "bond" : vlan ? "vlan" : "ethernet");
  const lists = [bond?.port, bond?.ports, bond?.slaves, bond?.["ports-config"]?.map((port) => port.name)];
  const given = lists.flatMap((list) => (list ? [[...new Set(list.map(nameOf))]] : []));
  const joining = all.filter((each) => find(each.controller) === one).map((each) => each.name);
  const ports = [...new Set([...given.flat(), ...joining])];
  // A NIC that is in a bond shows the bond's MAC.
  const macOf = (nic: NmLink | undefined): string | undefined => nic?.["permanent-mac-address"] ?? nic?.["mac-address"];
  const mac = one["copy-mac-from"] ? macOf(find(one["copy-mac-from"])) : macOf(one);
  const controller = find(one.controller);

  if (type === "bond" && !bond) fault([], joining.length > 0 ? "needs link-aggregation.mode" : NO_MEMBERS);
  if (type === "vlan" && !vlan) fault(["vlan"], "is required");
  if ((bond && type !== "bond") || (vlan && type !== "vlan")) fault(["type"], `must be ${vlan ? "vlan" : "bond"}`);
  if (one["link-aggregation"] && one.bond) fault(["bond"], "says link-aggregation a second time");
  if (new Set(given.map((list) => list.toSorted().join())).size > 1)
    fault([], "lists its members twice, and differently");
  if (![...ports, nameOf(vlan?.["base-iface"] ?? name)].every((lower) => values.INTERFACE_NAME.test(lower))) {
    fault([], "is built on something that is not an interface name");
  }
  if (one.controller && !(controller?.["link-aggregation"] ?? controller?.bond))
    fault(["controller"], "must name a bond that is up");
  if (one["copy-mac-from"] && !mac) fault(["copy-mac-from"], "must name an interface that has a mac-address");
  if (one.identifier === "mac-address" && !mac) fault(["mac-address"], "is required");
  checkAddressing(one, fault);

  const routes = state.routes?.config?.flatMap((each) =>
    each && find(each["next-hop-interface"]) === one ? each : [],
  );
  const dns = state["dns-resolver"]?.config;
  const primary = bond?.options?.primary;
  return {
    name,
    mac,
    mtu: one.mtu || undefined,
    dhcp4: dhcpOf(ipv4),
    dhcp6: dhcpOf(ipv6),
    dhcpByMac: ipv4?.dhcp && ipv4["dhcp-client-id"]?.toLowerCase() === "ll",
    acceptRa: ipv6 && ipv6.enabled && Boolean(ipv6.autoconf ?? ipv6.dhcp),
    addresses: [...addressesOf(ipv4), ...addressesOf(ipv6)],
    routes: routes?.map((each) => ({ to: each.destination, via: each["next-hop-address"], metric: each.metric })),
    nameServers: dns?.server,
    searchDomains: dns?.search,
    vlan: vlan && { id: vlan.id, on: nameOf(vlan["base-iface"]) },
    bond: bond && {
      ports,
      options: { mode: bond.mode, ...bond.options, primary: primary ? nameOf(primary) : undefined },
    },
  };
}

/** The network that an NMState document describes. It refuses what cloud-init cannot express. */
export const nmstateSchema: z.ZodType<Network> = nmstateFields.transform((state, context) => {
  const positions: number[] = [];
  const links = state.interfaces.flatMap((one, index) => {
    if (!one) return [];
    const fault: Fault = (path, message) => values.fault(context, ["interfaces", index, ...path], message);
    const link = linkOf(one, state, fault);
    if (one.type !== "loopback") return (positions.push(index), link);
    const isUsual = link.addresses?.every((cidr) => cidr === "127.0.0.1/8" || cidr === "::1/128");
    if (!isUsual || link.routes?.length) fault([], "is not supported: cloud-init cannot add to the loopback interface");
    return [];
  });
  for (const [index, message] of linkFaults(links))
    values.fault(context, ["interfaces", positions[index] ?? 0], message);
  const known = new Set(state.interfaces.flatMap((one) => (one ? [one.name, one["profile-name"]] : [])));
  state.routes?.config?.forEach((route, index) => {
    if (!route || known.has(route["next-hop-interface"])) return;
    values.fault(
      context,
      ["routes", "config", index, "next-hop-interface"],
      "must name one of `interfaces` that is up",
    );
  });
  const dns = state["dns-resolver"]?.config;
  return { links, nameServers: dns?.server, searchDomains: dns?.search, hostname: state.hostname?.config || undefined };
});

/** What is known of the boot NIC from the file that declares the host. */
export interface BootNic {
  mac: string | undefined;
  name?: string;
  /** There is no provisioning network, so a host with one NIC to configure boots from that. */
  sharesNetwork?: boolean;
}

/** Whether the link fits in a Hardware interface, which holds only one address and one gateway. */
function isSimple({
  mtu,
  dhcp4,
  dhcp6,
  dhcpByMac,
  acceptRa,
  addresses = [],
  routes = [],
  searchDomains,
}: Link): boolean {
  const [address, ...more] = addresses;
  const isStatic =
    !dhcp4 && address?.includes(".") && routes.length <= 1 && routes.every(({ to, via }) => to === "0.0.0.0/0" && via);
  const isLeased =
    dhcp4 && Object.values(dhcp4).every((value) => value === undefined) && !address && routes.length === 0;
  return Boolean(isStatic || isLeased) && isBlank([mtu, Boolean(dhcp6), dhcpByMac, acceptRa, more, searchDomains]);
}

/** The boot interface with its static address, plus `networkData` if the interface cannot hold the whole network. */
export function networkArgs(boot: BootNic, network: Network | undefined): JsonObject {
  const { nameServers, searchDomains, hostname } = network ?? {};
  const mac = values.normalMac(boot.mac ?? "");
  const unnamed = searchDomains?.length
    ? [{ name: boot.name ?? "nic0", mac, dhcp4: {}, nameServers, searchDomains }]
    : [];
  const links: Link[] = network?.links.length ? network.links : unnamed;
  const nics = links.filter((one) => !one.bond && !one.vlan);
  const known = nics.find((one) => mac && one.mac === mac) ?? nics.find((one) => !one.mac && one.name === boot.name);
  const likely = boot.sharesNetwork && links.length === 1 && !nics[0]?.mac ? nics[0] : undefined;
  const name = (known ?? likely)?.name ?? (nics.some((one) => one.name === boot.name) ? undefined : boot.name);
  const bond = links.find((one) => one.bond && (one.bond.ports.includes(name ?? "") || (mac && one.mac === mac)));
  const carrier = bond ?? known ?? likely;
  const ip = carrier?.addresses?.find((address) => !address.includes(":"));
  const gateway = ip && carrier?.routes?.find(({ to }) => to === "0.0.0.0/0")?.via;
  const saysMore = links.length > 1 || links.some((one) => one !== known || (isAddressed(one) && !isSimple(one)));
  return {
    interfaces: [{ mac: boot.mac, ip, gateway: gateway || undefined }],
    hostname,
    nameServers,
    networkData: saysMore ? netplanText(links) : undefined,
  };
}
