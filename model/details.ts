import * as z from "zod";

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
const nic = z.strictObject({ name: text, mac: text, model: text, speedGbps: count });
const bios = z.strictObject({ vendor: text, version: text, date: text });
const systemVendor = z.strictObject({ manufacturer: text, productName: text, serialNumber: text });

/** What is known of a machine's hardware, in Metal3's shape and units. An absent fact is unknown. */
export const hardwareDetailsSchema = z.strictObject({
  cpu: cpu.optional(),
  ramMebibytes: count,
  ramMebibytesRange: range.optional(),
  storage: z.array(disk).optional(),
  nics: z.array(nic).optional(),
  firmware: z.strictObject({ bios: bios.optional() }).optional(),
  systemVendor: systemVendor.optional(),
});
export type HardwareDetails = z.output<typeof hardwareDetailsSchema>;

/** Metal3's own details, less the facts that we have no use for. Metal3 leaves out `rotational: false`. */
export const metal3DetailsSchema = z.object({
  cpu: z.object({ ...cpu.shape, clockMegahertz: z.coerce.number().optional() }).optional(),
  ramMebibytes: count,
  storage: z
    .array(z.object(disk.shape).transform((one) => ({ ...one, rotational: one.rotational ?? one.type === "HDD" })))
    .optional(),
  nics: z.array(z.object(nic.shape)).optional(),
  firmware: z.object({ bios: z.object(bios.shape).optional() }).optional(),
  systemVendor: z.object(systemVendor.shape).optional(),
});

/** What a number may be. Sources write 0 for what they could not measure. */
export function rangeOf(exact: number | undefined, rounded?: Range): Range | undefined {
  return exact ? { min: exact, max: exact } : rounded;
}

/** Whether a rule holds; undefined if the facts cannot decide it. */
export type Verdict = boolean | undefined;

export function isWithin(value: Range | undefined, min: number = 0, max: number = Infinity): Verdict {
  if (!value) return undefined;
  if (value.max < min || value.min > max) return false;
  return value.min >= min && value.max <= max ? true : undefined;
}

export function allHold(verdicts: Verdict[]): Verdict {
  if (verdicts.includes(false)) return false;
  return verdicts.includes(undefined) ? undefined : true;
}

export const rootDeviceHintsSchema = z.strictObject({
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
});
export type RootDeviceHints = z.output<typeof rootDeviceHintsSchema>;

export const hardwareProfileSchema = z.enum(["unknown", "libvirt", "openstack", "dell", "dell-raid", "empty"]);
