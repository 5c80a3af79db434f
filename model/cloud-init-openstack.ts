import * as z from "zod";
import { INTERFACE_NAME, Link, withPrefix } from "./netplan";
import * as values from "./values";

const text = values.scalarText.optional();
const services = z.array(z.object({ type: z.string(), address: values.ipAddress })).default([]);

const link = z.object({
  id: z.string(),
  name: text,
  type: z.string(),
  ethernet_mac_address: values.mac.optional(),
  mtu: z.int().optional(),
  bond_links: z.array(z.string()).optional(),
  bond_mode: text,
  bond_miimon: z.coerce.number().optional(),
  bond_xmit_hash_policy: text,
  bond_lacp_rate: text,
  vlan_link: text,
  vlan_id: z.int().min(1).max(4094).optional(),
  vlan_mac_address: values.mac.optional(),
});

const route = z
  .object({ network: z.string(), netmask: text, gateway: values.ipAddress, metric: z.int().optional(), services })
  .refine((one) => withPrefix(one.network, one.netmask), "needs a valid network and netmask");

const network = z
  .object({
    link: z.string(),
    type: z.enum([
      "ipv4",
      "ipv6",
      "ipv4_dhcp",
      "ipv6_dhcp",
      "ipv6_slaac",
      "ipv6_dhcpv6-stateful",
      "ipv6_dhcpv6-stateless",
    ]),
    ip_address: z.string().default(""),
    netmask: text,
    routes: z.array(route).default([]),
    services,
  })
  .refine(
    (one) => one.type.includes("_") || withPrefix(one.ip_address, one.netmask),
    "needs a valid ip_address and netmask",
  );

/** OpenStack's network_data.json, which is what Metal3 takes as `networkData`. */
export const openStackSchema = z
  .object({ links: z.array(link).min(1).max(256), networks: z.array(network).max(256).default([]), services })
  .superRefine(({ links, networks }, context) => {
    const need = (path: PropertyKey[], ids: (string | undefined)[]): void => {
      if (!ids.every((id) => links.some((one) => one.id === id)))
        values.fault(context, path, "must name one of `links`");
    };
    networks.forEach((one, index) => need(["networks", index, "link"], [one.link]));
    links.forEach((one, index) => {
      if (one.type === "bond") need(["links", index, "bond_links"], one.bond_links ?? [undefined]);
      if (one.type !== "vlan") return;
      need(["links", index, "vlan_link"], [one.vlan_link]);
      if (!one.vlan_id) values.fault(context, ["links", index, "vlan_id"], "is required");
    });
  });

export function openStackLinks(data: z.output<typeof openStackSchema>): Link[] {
  const nameOf = (id: string | undefined): string => {
    const index = data.links.findIndex((one) => one.id === id);
    const name = data.links[index]?.name ?? id ?? "";
    return INTERFACE_NAME.test(name) ? name : `link${index}`;
  };
  return data.links.map((one) => {
    const networks = data.networks.filter((each) => each.link === one.id);
    const has = (type: RegExp): boolean => networks.some((each) => type.test(each.type));
    const routes = networks.flatMap((each) => each.routes);
    const dns = [...networks, ...routes, data].flatMap((each) => each.services).filter(({ type }) => type === "dns");
    const options = {
      mode: one.bond_mode,
      miimon: one.bond_miimon,
      xmit_hash_policy: one.bond_xmit_hash_policy,
      lacp_rate: one.bond_lacp_rate,
    };
    return {
      name: nameOf(one.id),
      mac: one.vlan_mac_address ?? one.ethernet_mac_address,
      mtu: one.mtu,
      dhcp4: has(/^ipv4_dhcp/),
      dhcp6: has(/^ipv6_dhcp/),
      slaac: has(/slaac|stateless/),
      addresses: networks.flatMap((each) => withPrefix(each.ip_address, each.netmask) ?? []),
      routes: routes.map(({ network: to, netmask, gateway: via, metric }) => ({
        to: withPrefix(to, netmask) ?? to,
        via,
        metric,
      })),
      nameServers: [...new Set(dns.map(({ address }) => address))],
      bond: one.type === "bond" ? { ports: one.bond_links?.map(nameOf) ?? [], options } : undefined,
      vlan: one.type === "vlan" ? { id: one.vlan_id ?? 0, on: nameOf(one.vlan_link) } : undefined,
    };
  });
}
