import * as z from "zod";
import { overlay } from "../common/json";
import { normalMac } from "../common/values";

// YAML turns an unquoted serial number or version into a number.
const text = z
  .preprocess((value: string) => (typeof value === "number" ? String(value) : value), z.string())
  .optional();
const count = z.number().nonnegative().optional();

const range = z.strictObject({ min: z.number().nonnegative(), max: z.number().nonnegative() });
/** The inclusive bounds of a size that its source rounded. */
export type Range = z.output<typeof range>;

const cpu = z.strictObject({ arch: text, model: text, count, clockMegahertz: count });
const disk = z.strictObject({
  name: text,
  alternateNames: z.array(z.string()).optional(),
  sizeBytes: count,
  sizeBytesRange: range.optional(),
  rotational: z.boolean().optional(),
  type: text,
  vendor: text,
  model: text,
  serialNumber: text,
  wwn: text,
  wwnWithExtension: text,
  wwnVendorExtension: text,
  hctl: text,
});
export type Disk = z.output<typeof disk>;
const nic = z.strictObject({
  name: text,
  mac: text,
  model: text,
  speedGbps: count,
  addresses: z.array(z.string()).optional(),
});
export type Nic = z.output<typeof nic>;
const bios = z.strictObject({ vendor: text, version: text, date: text });
const systemVendor = z.strictObject({ manufacturer: text, productName: text, serialNumber: text });

export const hardwareDetailsSchema = z
  .strictObject({
    cpu: cpu.optional(),
    ramMebibytes: count,
    ramMebibytesRange: range.optional(),
    storage: z.array(disk).optional(),
    nics: z.array(nic).optional(),
    firmware: z.strictObject({ bios: bios.optional() }).optional(),
    systemVendor: systemVendor.optional(),
  })
  .meta({
    title: "HardwareDetails",
    summary: "What is known of a machine's hardware, in Metal3's shape and units. An absent fact is unknown.",
    data: true,
  });
export type HardwareDetails = z.output<typeof hardwareDetailsSchema>;

/** Sources list a NIC once for each address. The members of a bond may share a MAC, but have names of their own. */
export function mergedNics(listed: Nic[]): Nic[] {
  const nics = new Map<unknown, Nic>();
  for (const one of listed) {
    const key = one.name || one.mac ? `${one.name} ${normalMac(one.mac ?? "")}` : one;
    const known = nics.get(key);
    const addresses = [...new Set([...(known?.addresses ?? []), ...(one.addresses ?? [])])];
    nics.set(key, { ...overlay(one, known), ...(addresses.length > 0 && { addresses }) });
  }
  return [...nics.values()];
}

/** Derives a disk's type from labels such as `SAS HDD` or `NVMe`. Unclear labels leave it unknown. */
export function mediumOf(...words: (string | undefined)[]): Pick<Disk, "type" | "rotational"> {
  const said = words.join(" ");
  const [spins, isFlash] = [/hdd|smr|hard ?d/i.test(said), /ssd|solid|flash/i.test(said)];
  if (spins) return isFlash ? {} : { type: "HDD", rotational: true };
  if (/nvme/i.test(said)) return { type: "NVME", rotational: false };
  return isFlash ? { type: "SSD", rotational: false } : {};
}

/** The range of a measured value. Sources write 0 for what they could not measure. */
export function rangeOf(exact: number | undefined, rounded?: Range): Range | undefined {
  return exact ? { min: exact, max: exact } : rounded;
}

/** Whether a rule holds; undefined if the facts cannot decide it. */
export type Match = boolean | undefined;

export function isWithin(value: Range | undefined, min: number = 0, max: number = Infinity): Match {
  if (!value) return undefined;
  if (value.max < min || value.min > max) return false;
  return value.min >= min && value.max <= max ? true : undefined;
}

export function allHold(matches: Match[]): Match {
  if (matches.includes(false)) return false;
  return matches.includes(undefined) ? undefined : true;
}

export const rootDeviceHintsSchema = z
  .strictObject({
    deviceName: text,
    hctl: text,
    serialNumber: text,
    wwn: text,
    wwnWithExtension: text,
    wwnVendorExtension: text,
    model: text,
    vendor: text,
    minSizeGigabytes: count,
    rotational: z.boolean().optional(),
  })
  .meta({ title: "RootDeviceHints", data: true });
export type RootDeviceHints = z.output<typeof rootDeviceHintsSchema>;

export const hardwareProfileSchema = z.enum(["unknown", "libvirt", "openstack", "dell", "dell-raid", "empty"]);
