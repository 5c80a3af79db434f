import { z } from "zod";

const text = z.string().optional();
const count = z.number().nonnegative().optional();

/** What is known of a machine's hardware, in Metal3's shape and units. An absent fact is unknown. */
export const hardwareDetailsSchema = z.strictObject({
  cpu: z.strictObject({ arch: text, model: text, count, clockMegahertz: count }).optional(),
  ramMebibytes: count,
  storage: z
    .array(
      z.strictObject({
        name: text,
        alternateNames: z.array(z.string()).optional(),
        sizeBytes: count,
        rotational: z.boolean().optional(),
        type: text,
        vendor: text,
        model: text,
        serialNumber: text,
        wwn: text,
        wwnWithExtension: text,
        wwnVendorExtension: text,
        hctl: text,
      }),
    )
    .optional(),
  nics: z.array(z.strictObject({ name: text, mac: text, model: text, speedGbps: count })).optional(),
  firmware: z.strictObject({ bios: z.strictObject({ vendor: text, version: text, date: text }).optional() }).optional(),
  systemVendor: z.strictObject({ manufacturer: text, productName: text, serialNumber: text }).optional(),
});
export type HardwareDetails = z.output<typeof hardwareDetailsSchema>;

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
