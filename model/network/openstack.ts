import { isIP } from "node:net";
import * as z from "zod";
import { isObject } from "../common/json";
import * as values from "../common/values";
import { flag, refused, text, whole, withoutEffect } from "../formats/fields";
import { bondMode, bondOptions } from "./bond";
import { linkFaults } from "./link-faults";
import { Link, withPrefix } from "./netplan";

/** cloud-init takes a list, or one text with spaces in it. */
const words = (word: z.ZodType<string, string>): z.ZodType<string[]> =>
  z.preprocess(
    (given) => (typeof given === "string" ? given.split(/\s+/).filter(Boolean) : (given ?? [])),
    z.array(word).max(64),
  );

const gateway = z.union([z.literal(""), values.ipAddress], { error: "must be an IP address" }).optional();
const metric = whole(0).optional();
const service = { address: words(values.ipAddress), search: words(values.searchDomain) };
const services = z
  .array(z.strictObject({ ...service, type: z.string() }))
  .max(64)
  .default([]);

const NIC_TYPES = "phy ethernet bridge bgpovs cascading dvs hw_veb hyperv ovs tap vhostuser vif".split(" ");

const link = z.preprocess(
  // cloud-init takes bond-mode for bond_mode.
  (given) =>
    isObject(given)
      ? Object.fromEntries(
          Object.entries(given).map(([key, value]) => [
            key.startsWith("bond-") ? key.replaceAll("-", "_") : key,
            value,
          ]),
        )
      : given,
  z.strictObject({
    id: values.scalarText,
    name: values.interfaceName.optional(),
    type: z.enum([...NIC_TYPES, "bond", "vlan"], "must be phy, bond or vlan").default("phy"),
    ethernet_mac_address: values.mac.optional(),
    mac_address: values.mac.optional(),
    mtu: whole(0, 65_535).optional(),
    bond_links: z.array(values.scalarText).max(256).optional(),
    bond_mode: bondMode.optional(),
    ...Object.fromEntries(Object.entries(bondOptions).map(([name, schema]) => [`bond_${name}`, schema])),
    vlan_link: text,
    vlan_id: whole(1, 4094).optional(),
    vlan_mac_address: values.mac.optional(),
    "accept-ra": flag,
    ...withoutEffect("vif_id neutron_port_id"),
    ...refused("params subnets", "use bond_ fields and `networks`"),
  }),
);

const route = z
  .strictObject({ network: text, destination: text, netmask: text, gateway, metric, services })
  .transform(({ network = "", destination = network, netmask, ...rest }) => ({
    ...rest,
    to: withPrefix(destination, netmask) ?? "",
  }))
  .refine(({ to }) => to, "needs a valid network and netmask");

const STATIC_TYPES = ["ipv4", "ipv6", "static", "static6"];
const AUTOMATIC_TYPES = ["ipv4_dhcp", "ipv6_dhcp", "ipv6_slaac", "ipv6_dhcpv6-stateful", "ipv6_dhcpv6-stateless"];

const network = z
  .strictObject({
    link: values.scalarText,
    type: z.enum([...STATIC_TYPES, ...AUTOMATIC_TYPES]),
    ip_address: z.string().default(""),
    netmask: text,
    gateway,
    metric,
    routes: z.array(route).max(1024).default([]),
    services,
    dns_nameservers: words(values.ipAddress),
    dns_search: words(values.searchDomain),
    ...withoutEffect("id network_id broadcast"),
    ...refused("pointopoint scope", "cloud-init cannot set it on every distribution"),
  })
  .refine(
    (one) => AUTOMATIC_TYPES.includes(one.type) || withPrefix(one.ip_address, one.netmask),
    "needs a valid ip_address and netmask",
  );

const networkData = z.strictObject({
  links: z.array(link).min(1).max(256),
  networks: z.array(network).max(256).default([]),
  // cloud-init would take a service of any other type for a name server too.
  services: z
    .array(z.strictObject({ ...service, type: z.enum(["dns", "nameserver"], "must be dns").default("dns") }))
    .max(64)
    .default([]),
});
type NetworkData = z.output<typeof networkData>;

function checkReferences({ links, networks }: NetworkData, context: z.RefinementCtx): void {
  const ids = links.map(({ id }) => id);
  const need = (path: PropertyKey[], named: (string | undefined)[]): void => {
    if (!named.every((id) => id && ids.includes(id))) values.fault(context, path, "must name one of `links`");
  };
  networks.forEach((one, index) => need(["networks", index, "link"], [one.link]));
  links.forEach((one, index) => {
    const fault = (key: string, message: string): void => values.fault(context, ["links", index, key], message);
    if (ids.indexOf(one.id) < index) fault("id", "is that of an earlier link");
    for (const [key, value] of Object.entries(one)) {
      const [, type = one.type] = /^(bond|vlan)_/.exec(key) ?? [];
      if (value !== undefined && type !== one.type) fault(key, `is only for a link of type ${type}`);
    }
    if (one.type === "bond") return need(["links", index, "bond_links"], one.bond_links ?? []);
    if (one.type === "vlan") {
      need(["links", index, "vlan_link"], [one.vlan_link]);
      if (!one.vlan_id) fault("vlan_id", "is required");
    } else if (!(one.ethernet_mac_address ?? one.mac_address) && !values.INTERFACE_NAME.test(one.name ?? one.id)) {
      fault("ethernet_mac_address", "is required to find the NIC");
    }
  });
}

function addressingOf(networks: NetworkData["networks"], shared: NetworkData["services"]): Partial<Link> {
  const ofType = (type: RegExp): NetworkData["networks"] => networks.filter((each) => type.test(each.type));
  const dhcp = (type: RegExp): Link["dhcp4"] => ofType(type).map((each) => ({ "route-metric": each.metric }))[0];
  const dns = networks.flatMap((each) => [
    ...[...each.routes, each].flatMap((part) => part.services).filter(({ type }) => type === "dns"),
    { address: each.dns_nameservers, search: each.dns_search },
  ]);
  const advertised = ofType(/^ipv6_/).length > 0;
  return {
    dhcp4: dhcp(/^ipv4_dhcp/),
    dhcp6: dhcp(/^ipv6_dhcp/),
    acceptRa: advertised || (ofType(/^(ipv6|static6)$/).length > 0 ? false : undefined),
    addresses: ofType(/^[^_]+$/).flatMap((each) => withPrefix(each.ip_address, each.netmask) ?? []),
    routes: networks.flatMap((each) => [
      ...(each.gateway
        ? [{ to: isIP(each.gateway) === 4 ? "0.0.0.0/0" : "::/0", via: each.gateway, metric: each.metric }]
        : []),
      ...each.routes.map((one) => ({ to: one.to, via: one.gateway, metric: one.metric ?? each.metric })),
    ]),
    nameServers: [...new Set([...dns, ...shared].flatMap(({ address }) => address))],
    searchDomains: [...new Set([...dns, ...shared].flatMap(({ search }) => search))],
  };
}

function linksOf(data: NetworkData): Link[] {
  const names = new Map(
    data.links.map(({ id, name = id }, index) => [id, values.INTERFACE_NAME.test(name) ? name : `link${index}`]),
  );
  const nameOf = (id: string = ""): string => names.get(id) ?? id;
  return data.links.map(({ bond_links: ports = [], ...one }) => {
    const addressing = addressingOf(
      data.networks.filter((each) => each.link === one.id),
      data.services,
    );
    const options = Object.entries(one)
      .filter(([key]) => key.startsWith("bond_"))
      .map(([key, value]) => [
        key.slice("bond_".length),
        key === "bond_primary" && value ? nameOf(String(value)) : value,
      ]);
    return {
      name: nameOf(one.id),
      mac: one.vlan_mac_address ?? one.ethernet_mac_address ?? one.mac_address,
      mtu: one.mtu || undefined,
      ...addressing,
      acceptRa: addressing.acceptRa ?? one["accept-ra"],
      bond: one.type === "bond" ? { ports: ports.map(nameOf), options: Object.fromEntries(options) } : undefined,
      vlan: one.type === "vlan" ? { id: one.vlan_id ?? 0, on: nameOf(one.vlan_link) } : undefined,
    };
  });
}

/** OpenStack's network_data.json, which is what Metal3 takes as `networkData`, as the links that cloud-init sees in it. */
export const openStackSchema = networkData.superRefine(checkReferences).transform((data, context) => {
  const links = linksOf(data);
  for (const [index, message] of linkFaults(links)) values.fault(context, ["links", index], message);
  return links;
});
