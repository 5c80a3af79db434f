import { isIP, isIPv4 } from "node:net";
import { IPv4 } from "ipaddr.js";
import * as z from "zod";
import { check, quoted } from "./faults";
import { isPartition } from "./partitions";
import { InputError, Problem } from "./problems";

export const MAX_MACHINES = 20_000;

/** Validates a program's arguments. Throws an InputError with every fault, each located by `place`. */
export function parse<S extends z.ZodType>(schema: S, value: unknown, place: Partial<Problem> = {}): z.output<S> {
  const { data, faults } = check(schema, value);
  if (faults.length === 0) return data as z.output<S>;
  throw new InputError(faults.map((one) => ({ ...place, ...quoted(one) })));
}

/** A schema for text that `read` normalizes. Its error quotes the text, so do not use it for secrets. */
export function readAs<T>(expected: string, read: (text: string) => T | undefined): z.ZodType<T, string> {
  return z.string().transform((text, context) => {
    const value = read(text.trim());
    if (value !== undefined) return value;
    context.addIssue({ code: "custom", message: `is not ${expected}`, params: { text } });
    return z.NEVER;
  });
}

export function matching(pattern: RegExp, expected: string): z.ZodType<string, string> {
  return readAs(expected, (text) => (pattern.test(text) ? text : undefined));
}

/** Adds a fault from inside a schema's `superRefine`. */
export function fault(context: z.RefinementCtx, path: PropertyKey | PropertyKey[], message: string): void {
  context.addIssue({ code: "custom", path: [path].flat(), message });
}

export function normalMac(text: string): string | undefined {
  // An IPv4 address such as 192.168.100.200 has twelve digits too.
  if (isIPv4(text)) return undefined;
  const octets = text.split(/[:\- ]/);
  const padded = octets.length === 6 && octets.every((octet) => /^[0-9a-f]{1,2}$/i.test(octet));
  const digits = padded ? octets.map((octet) => octet.padStart(2, "0")).join("") : text.replace(/[.:\- ]/g, "");
  return /^[0-9a-f]{12}$/i.test(digits) ? digits.toLowerCase().replace(/(..)(?!$)/g, "$1:") : undefined;
}

export function netmaskOf(prefixLength: number): string {
  return IPv4.subnetMaskFromPrefixLength(prefixLength).toString();
}

export function prefixLengthOf(netmask: string): number | undefined {
  return isIPv4(netmask) ? (IPv4.parse(netmask).prefixLengthFromSubnetMask() ?? undefined) : undefined;
}

export const INTERFACE_NAME = /^[\w.-]{1,15}$/;
const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const LABEL_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

export const nonEmpty = z.string().min(1, "is empty");
export const flag = z.boolean().optional();
export const mac = readAs("a MAC address such as 52:54:00:00:00:01", normalMac);
export const ipAddress = readAs("an IP address", (text) => (isIP(text) ? text : undefined));
export const addressWithPrefix = readAs("an IPv4 address with its prefix length, such as 10.0.0.11/24", (text) => {
  const [, address = "", length] = /^([^/]+)\/(\d{1,2})$/.exec(text) ?? [];
  return isIPv4(address) && Number(length) >= 1 && Number(length) <= 32 ? `${address}/${Number(length)}` : undefined;
});
export const objectName = matching(
  new RegExp(`^(?=.{1,240}$)${DNS_NAME}$`),
  "a Kubernetes name (lower-case letters, digits, - and .)",
);
export const hostName = matching(new RegExp(`^(?=.{1,253}$)${DNS_NAME}$`, "i"), "a host name");
export const searchDomain = matching(/^(?=.{1,254}$)[\w-]+(\.[\w-]+)*\.?$/, "a domain");
export const interfaceName = matching(INTERFACE_NAME, "an interface name");
export const namespaceName = matching(new RegExp(`^${DNS_LABEL}$`), "a namespace (lower-case letters, digits and -)");
export const labelKey = matching(new RegExp(`^(${DNS_NAME}/)?${LABEL_WORD}$`), "a Kubernetes label key");
export const devicePath = matching(/^\/dev\/[\w#+.:=@/-]+$/, "a device such as /dev/sda");
export const PARTITION_AS_DISK = "is a partition; name the whole disk, such as /dev/sda or /dev/nvme0n1";
export const wholeDisk = devicePath.superRefine((text, context) => {
  if (isPartition(text)) context.addIssue({ code: "custom", message: PARTITION_AS_DISK, params: { text } });
});
/** The error does not quote the value, which may be a private key pasted by mistake. */
export const sshKey = z
  .string()
  .trim()
  .regex(/^(?!-----)\S+ [^\p{Cc}\p{Zl}\p{Zp}]+$/u, "must be one public SSH key, on one line");
export const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

export const scalarAsText = z
  .union([z.string(), z.number(), z.boolean()], { error: "must be text" })
  .transform((value) => String(value));
/** Text. A number or boolean is tolerated, as stack files turn an unquoted `2` or `true` into one. */
export const scalarText = scalarAsText.meta({ shownAs: z.string() });

/** Converts numeric text: our YAML reader keeps `2400.0` as text, and people put numbers in quotes. */
export const asNumber = (given: unknown): unknown =>
  typeof given === "string" && /^-?\d+(\.\d*)?(e[-+]?\d+)?$/i.test(given) ? Number(given) : given;

export const labelValue = scalarText.pipe(matching(new RegExp(`^(${LABEL_WORD})?$`), "a Kubernetes label value"));
export const labels = z.record(labelKey, labelValue);

const MILLISECONDS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const LONGEST = 7 * 24 * 3_600_000;

/** `90s`, `10m` or `1h30m`, as milliseconds. */
export const duration = readAs('a duration of at most a week, such as "90s", "10m" or "1h30m"', (text) => {
  if (!/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  const total = parts.reduce((sum, [, count, unit]) => sum + Number(count) * (MILLISECONDS[unit ?? ""] ?? 0), 0);
  return total > 0 && total <= LONGEST ? total : undefined;
});

export function describeDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce((text, [unit, count]) => (count > 0 ? text + count + unit : text), "") || "0s";
}

export const taint = z
  .strictObject({
    key: labelKey,
    value: labelValue.optional().describe("@default none"),
    effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
  })
  .meta({ title: "TaintArgs" });
export type Taint = z.output<typeof taint>;
