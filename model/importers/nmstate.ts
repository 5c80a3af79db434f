import * as z from "zod";
import { JsonObject } from "../json";
import { Link, netplanText } from "../netplan";
import * as values from "../values";
import { yamlBoolean } from "./yaml-documents";

const family = z.object({
  enabled: yamlBoolean.default(true),
  dhcp: yamlBoolean.optional(),
  address: z.array(z.object({ ip: values.ipAddress, "prefix-length": z.coerce.number().int().max(128) })).default([]),
});

const link = z.object({
  name: z.string(),
  type: z.enum(["ethernet", "bond", "vlan"], "must be ethernet, bond or vlan").default("ethernet"),
  state: z.string().default("up"),
  "mac-address": values.mac.optional(),
  mtu: z.int().optional(),
  ipv4: family.optional(),
  ipv6: family.optional(),
  vlan: z.object({ "base-iface": z.string(), id: z.coerce.number().int() }).optional(),
  "link-aggregation": z
    .object({
      mode: z.string(),
      port: z.array(z.string()).optional(),
      slaves: z.array(z.string()).optional(),
      options: z
        .strictObject({
          miimon: z.coerce.number().optional(),
          lacp_rate: z.string().optional(),
          xmit_hash_policy: z.string().optional(),
          primary: z.string().optional(),
          updelay: z.coerce.number().optional(),
          downdelay: z.coerce.number().optional(),
        })
        .default({}),
    })
    .optional(),
});
type NmLink = z.output<typeof link>;

const route = z.object({
  destination: z.string(),
  "next-hop-address": values.ipAddress.optional(),
  "next-hop-interface": z.string(),
  metric: z.int().optional(),
  "table-id": z.literal([0, 254], "must be the main table, 254").optional(),
});

const resolver = z.object({ server: z.array(values.ipAddress).optional(), search: z.array(z.string()).optional() });

/** The part of NMState that cloud-init can express too. */
export const nmstateSchema = z.object({
  interfaces: z.array(link).max(256).default([]),
  routes: z.object({ config: z.array(route).max(1024).optional() }).optional(),
  "dns-resolver": z.object({ config: resolver.optional() }).optional(),
});
type NmState = z.output<typeof nmstateSchema>;

function addressesOf(config: NmLink["ipv4"]): string[] {
  return config?.enabled ? config.address.map((address) => `${address.ip}/${address["prefix-length"]}`) : [];
}

const portsOf = ({ "link-aggregation": bond }: NmLink): string[] => bond?.port ?? bond?.slaves ?? [];

function linkOf(one: NmLink, state: NmState): Link {
  const { "link-aggregation": bond, vlan, ipv4, ipv6 } = one;
  const routes = state.routes?.config?.filter((each) => each["next-hop-interface"] === one.name);
  const dns = state["dns-resolver"]?.config;
  return {
    name: one.name,
    mac: one["mac-address"],
    mtu: one.mtu,
    dhcp4: ipv4?.enabled && ipv4.dhcp,
    dhcp6: ipv6?.enabled && ipv6.dhcp,
    addresses: [...addressesOf(ipv4), ...addressesOf(ipv6)],
    routes: routes?.map((each) => ({ to: each.destination, via: each["next-hop-address"], metric: each.metric })),
    nameServers: dns?.server,
    searchDomains: dns?.search,
    vlan: vlan && { id: vlan.id, on: vlan["base-iface"] },
    bond: bond && { ports: portsOf(one), options: { mode: bond.mode, ...bond.options } },
  };
}

/** The boot interface with its static address, and `networkData` if there is more to say than that. */
export function networkArgs(bootMac: string | undefined, state: NmState | undefined): JsonObject {
  const links = state?.interfaces.filter((one) => one.state === "up") ?? [];
  if (!state || links.length === 0) return { interfaces: [{ mac: bootMac }] };
  const onlyOne = links.length === 1 && !links[0]?.["mac-address"];
  const mac = values.normalMac(bootMac ?? "");
  const nic = links.find((one) => one.type === "ethernet" && (onlyOne || one["mac-address"] === mac));
  const carrier = links.find((one) => nic && portsOf(one).includes(nic.name)) ?? nic;
  const [ip, ...moreAddresses] = addressesOf(carrier?.ipv4);
  const routes = state.routes?.config ?? [];
  const way = routes.find((each) => each.destination === "0.0.0.0/0" && each["next-hop-interface"] === carrier?.name);
  const dns = state["dns-resolver"]?.config;
  const saysMore =
    links.length > 1 ||
    !nic ||
    Boolean(nic.mtu || dns?.search || (nic.ipv6?.enabled && (nic.ipv6.dhcp || nic.ipv6.address.length > 0))) ||
    moreAddresses.length > 0 ||
    routes.some((each) => each !== way);
  return {
    interfaces: [{ mac: bootMac, ip, gateway: ip && way?.["next-hop-address"] }],
    nameServers: dns?.server,
    networkData: saysMore ? netplanText(links.map((one) => linkOf(one, state))) : undefined,
  };
}
