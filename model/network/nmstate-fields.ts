import * as z from "zod";
import { isObject } from "../common/json";
import * as values from "../common/values";
import { flag, refused, refusedField, skipped, text, whole, withoutEffect } from "../formats/fields";
import { bondMode, bondOptions } from "./bond";
import { withPrefix } from "./netplan";

const CANNOT = "cloud-init cannot set it";
const mainTable = refusedField("routes go in the main table, 254", 0, 254);
/** -1 stands for the default. */
const metric = whole(-1)
  .transform((given) => (given < 0 ? undefined : given))
  .optional();
const names = z.array(values.scalarText).max(256).optional();

const address = z
  .strictObject({
    ip: values.ipAddress,
    "prefix-length": whole(0, 128),
    "valid-life-time": text,
    "valid-left": text,
    "valid-lft": text,
    ...withoutEffect("preferred-life-time preferred-left preferred-lft protocol"),
    ...refused("mptcp-flags", CANNOT),
  })
  .transform(({ ip, "prefix-length": length, ...lives }) => ({
    cidr: withPrefix(ip, String(length)) ?? "",
    // NMState prints leases and link-local addresses too, and ignores them when it reads.
    isStatic: Object.values(lives).every((life) => !life || life === "forever") && !/^fe80:/i.test(ip),
  }))
  .refine(({ cidr }) => cidr, { path: ["prefix-length"], error: "must be at most 32" });

const family = z.strictObject({
  enabled: flag.default(true),
  dhcp: flag,
  autoconf: flag,
  address: z.array(address).max(256).default([]),
  "auto-dns": flag,
  "auto-routes": flag,
  "auto-gateway": flag,
  "auto-route-metric": metric,
  "auto-route-table-id": mainTable,
  "dhcp-send-hostname": flag,
  "dhcp-custom-hostname": values.hostName.optional(),
  "dhcp-client-id": z.enum(["ll", "LL", "iaid+duid", "IAID+DUID"]).optional(),
  "dhcp-duid": text,
  "addr-gen-mode": text,
  "allow-extra-address": skipped,
  token: refusedField(CANNOT, "", "::"),
  ...refused("forwarding prefix-route-metric", CANNOT),
});
export type Family = z.output<typeof family>;

const bond = z.strictObject({
  mode: bondMode,
  port: names,
  ports: names,
  slaves: names,
  "ports-config": z
    .array(z.strictObject({ name: values.scalarText, ...refused("priority queue-id", CANNOT) }))
    .max(256)
    .optional(),
  options: z.strictObject({ ...bondOptions, ...refused("balance-slb balance_slb", CANNOT) }).optional(),
});

const ethernet = z
  .strictObject({
    "auto-negotiation": flag,
    speed: text,
    duplex: text,
    ...refused("sr-iov", CANNOT),
  })
  .refine(
    (given) => given["auto-negotiation"] ?? !(given.speed ?? given.duplex),
    "is not supported: cloud-init cannot fix a link's speed",
  );

const link = z.strictObject({
  name: values.interfaceName,
  "profile-name": text,
  type: z.enum(["ethernet", "bond", "vlan", "loopback"], "must be ethernet, bond or vlan").optional(),
  state: z.enum(["up"], "must be up, down, absent or ignore").optional(),
  identifier: z.enum(["name", "mac-address"]).optional(),
  "mac-address": values.mac.optional(),
  "permanent-mac-address": values.mac.optional(),
  "copy-mac-from": text,
  mtu: whole(0, 65_536).optional(),
  ipv4: family.optional(),
  ipv6: family.optional(),
  controller: text,
  "link-aggregation": bond.optional(),
  bond: bond.optional(),
  ethernet: ethernet.optional(),
  vlan: z
    .strictObject({
      "base-iface": values.scalarText,
      id: whole(0, 4094),
      protocol: refusedField(CANNOT, "802.1q"),
      "registration-protocol": refusedField(CANNOT, "none"),
      "reorder-headers": refusedField(CANNOT, true),
      ...refused("loose-binding ingress-qos-map egress-qos-map", CANNOT),
    })
    .optional(),
  ...withoutEffect("description driver pci-address min-mtu max-mtu wait-ip lldp"),
  ...refused("802.1x accept-all-mac-addresses alt-names dispatch ethtool mptcp ovs-db veth", CANNOT),
});
export type NmLink = z.output<typeof link>;

const route = z.strictObject({
  destination: values.readAs("a network such as 0.0.0.0/0", (given) =>
    withPrefix(given, given.includes(":") ? "128" : "32"),
  ),
  "next-hop-address": z.union([z.literal(""), values.ipAddress], { error: "must be an IP address" }).optional(),
  "next-hop-interface": values.scalarText,
  metric,
  "table-id": mainTable,
  state: refusedField("a route's state can only be absent"),
  ...refused("weight route-type source cwnd initcwnd initrwnd mtu lock-mtu quickack advmss vrf-name", CANNOT),
});

/** Entries that are not to be brought up become `undefined`, so that the others keep their indexes in messages. */
function unless<S extends z.ZodType>(states: string[], item: S): z.ZodType<z.output<S> | undefined> {
  return z.preprocess(
    (given) => (isObject(given) && states.includes(given.state as string) ? undefined : given),
    item.optional(),
  );
}

const resolver = z.strictObject({
  server: z.array(values.ipAddress).max(64).optional(),
  search: z.array(values.searchDomain).max(64).optional(),
  ...refused("options", CANNOT),
});

/** All of NMState's fields for NICs, bonds and VLANs. `running` is what `nmstatectl show` adds. */
export const nmstateFields = z.strictObject({
  interfaces: z
    .array(unless(["down", "absent", "ignore"], link))
    .max(256)
    .default([]),
  routes: z
    .strictObject({
      config: z
        .array(unless(["absent"], route))
        .max(1024)
        .optional(),
      running: skipped,
    })
    .optional(),
  "dns-resolver": z.strictObject({ config: resolver.optional(), running: skipped }).optional(),
  hostname: z
    .strictObject({ config: z.union([z.literal(""), values.hostName]).optional(), running: skipped })
    .optional(),
  description: skipped,
  ...refused("route-rules ovs-db ovn", CANNOT),
});
export type NmState = z.output<typeof nmstateFields>;
