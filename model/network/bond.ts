import * as z from "zod";
import { JsonObject } from "../common/json";
import * as values from "../common/values";
import { refusedField, text, whole } from "../formats/fields";

/** The kernel takes each of these by its name, or by its position as a number. */
function choice(names: string[], aliases: Record<string, string> = {}): z.ZodType<string> {
  const spellings = new Map([
    ...names.flatMap((name, index): [string, string][] => [
      [name, name],
      [String(index), name],
    ]),
    ...Object.entries(aliases),
  ]);
  return values.scalarText.pipe(
    values.readAs(`one of ${names.join(", ")}`, (given) => spellings.get(given.toLowerCase())),
  );
}

/** NMState also says `lacp`, and OpenStack's schema `802.1ad`. */
export const bondMode = choice(
  ["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"],
  { lacp: "802.3ad", "802.1ad": "802.3ad" },
);

const onlyDefault = (...usual: (string | number | boolean)[]): z.ZodType<undefined> =>
  refusedField("cloud-init cannot set it on every distribution", ...usual);

/** Every option of Linux's bonding driver but the mode. */
export const bondOptions = {
  miimon: whole(0).optional(),
  updelay: whole(0).optional(),
  downdelay: whole(0).optional(),
  min_links: whole(0).optional(),
  num_grat_arp: whole(1, 255).optional(),
  primary: text,
  lacp_rate: choice(["slow", "fast"]).optional(),
  ad_select: choice(["stable", "bandwidth", "count"]).optional(),
  fail_over_mac: choice(["none", "active", "follow"]).optional(),
  primary_reselect: choice(["always", "better", "failure"]).optional(),
  xmit_hash_policy: choice(["layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4"]).optional(),
  ad_actor_sys_prio: onlyDefault(65_535),
  ad_actor_system: onlyDefault("00:00:00:00:00:00"),
  ad_user_port_key: onlyDefault(0),
  all_slaves_active: onlyDefault(0, "dropped"),
  arp_all_targets: onlyDefault(0, "any"),
  arp_interval: onlyDefault(0),
  arp_ip_target: onlyDefault(),
  arp_missed_max: onlyDefault(2),
  arp_validate: onlyDefault(0, "none"),
  lacp_active: onlyDefault(1, true),
  lp_interval: onlyDefault(1),
  ns_ip6_target: onlyDefault(),
  num_unsol_na: onlyDefault(1),
  packets_per_slave: onlyDefault(1),
  resend_igmp: onlyDefault(1),
  tlb_dynamic_lb: onlyDefault(1, true),
  use_carrier: onlyDefault(1, true),
};

const NETPLAN_NAMES: Record<string, string> = {
  miimon: "mii-monitor-interval",
  updelay: "up-delay",
  downdelay: "down-delay",
  num_grat_arp: "gratuitous-arp",
  fail_over_mac: "fail-over-mac-policy",
  primary_reselect: "primary-reselect-policy",
  xmit_hash_policy: "transmit-hash-policy",
};

/** Options by the kernel's names, as netplan's `parameters`. */
export function bondParameters(options: JsonObject): JsonObject {
  const renamed = Object.entries(options).map(([key, value]) => [
    NETPLAN_NAMES[key] ?? key.replaceAll("_", "-"),
    value,
  ]);
  return Object.fromEntries(renamed);
}
