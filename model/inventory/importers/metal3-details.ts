import * as z from "zod";
import { plain } from "../../common/json";
import * as values from "../../common/values";
import { flag, text, withoutEffect } from "../../formats/fields";
import { HardwareDetails, mediumOf, mergedNics } from "../../machine/details";

// Metal3 writes 0 or "" for what it could not find out.
const fact = text.transform((given) => given || undefined).optional();
const amount = z
  .preprocess((given) => values.asNumber(given || 0), z.number().nonnegative())
  .transform((given) => given || undefined)
  .optional();

const disk = z
  .strictObject({
    name: fact,
    alternateNames: z.array(z.string()).optional(),
    sizeBytes: amount,
    rotational: flag,
    type: fact,
    vendor: fact,
    model: fact,
    serialNumber: fact,
    wwn: fact,
    wwnWithExtension: fact,
    wwnVendorExtension: fact,
    hctl: fact,
  })
  // It leaves out `rotational: false`, which only the type can tell from unknown.
  .transform((one) => ({ ...one, rotational: one.rotational ?? mediumOf(one.type).rotational }));

const nic = z.strictObject({
  name: fact,
  mac: fact,
  model: fact,
  speedGbps: amount,
  ip: fact,
  pxe: flag,
  ...withoutEffect("vlans vlanId lldp pciAddress"),
});

export interface Inspected {
  details: HardwareDetails;
  /** The MAC of the one NIC that can netboot, if only one can. */
  bootMac: string | undefined;
}

/** What Metal3 found when it inspected a host. */
export const inspectedSchema: z.ZodType<Inspected> = z
  .strictObject({
    cpu: z
      .strictObject({ arch: fact, model: fact, count: amount, clockMegahertz: amount, ...withoutEffect("flags") })
      .optional(),
    ramMebibytes: amount,
    storage: z.array(disk).optional(),
    nics: z.array(nic).optional(),
    firmware: z
      .strictObject({ bios: z.strictObject({ vendor: fact, version: fact, date: fact }).optional() })
      .optional(),
    systemVendor: z.strictObject({ manufacturer: fact, productName: fact, serialNumber: fact }).optional(),
    ...withoutEffect("hostname"),
  })
  .transform(({ nics, ...facts }) => {
    const listed = nics?.map(({ ip, pxe: _pxe, ...rest }) => ({ ...rest, addresses: ip ? [ip] : undefined }));
    const [bootMac, another] = new Set(
      nics?.flatMap(({ pxe, mac = "" }) => (pxe ? (values.normalMac(mac) ?? mac) : [])),
    );
    return { details: plain({ ...facts, nics: listed && mergedNics(listed) }), bootMac: another ? undefined : bootMac };
  });
