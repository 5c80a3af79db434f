import * as z from "zod";
import * as values from "../common/values";
import { flag, text } from "../formats/fields";
import { allHold, Disk, HardwareDetails, isWithin, Match, Range, rangeOf } from "../machine/details";

const bound = z.int().min(0).optional();
const counts = { minimumCount: bound, maximumCount: bound };

const fields = z.strictObject({
  cpu: z.strictObject({ ...counts, minimumSpeedMHz: bound, maximumSpeedMHz: bound, architecture: text }).optional(),
  ram: z.strictObject({ minimumSizeGB: bound, maximumSizeGB: bound }).optional(),
  disk: z
    .strictObject({
      ...counts,
      minimumIndividualSizeGB: bound,
      maximumIndividualSizeGB: bound,
      diskSelector: z
        .array(z.strictObject({ hctl: text, rotational: flag }))
        .max(256)
        .optional(),
    })
    .optional(),
  nic: z
    .strictObject({
      ...counts,
      nicSelector: z.strictObject({ vendor: z.array(z.string()).max(256).optional() }).optional(),
    })
    .optional(),
  systemVendor: z.strictObject({ manufacturer: text, productName: text }).optional(),
  firmware: z
    .strictObject({ bios: z.strictObject({ vendor: text, minorVersion: text, majorVersion: text }).optional() })
    .optional(),
});
export type HardwareCharacteristics = z.output<typeof fields>;
type DiskSelector = NonNullable<NonNullable<HardwareCharacteristics["disk"]>["diskSelector"]>[number];

/** One rule of a profile, applied to one machine. */
export interface Check {
  rule: string;
  wanted: string | number;
  found: string | undefined;
  verdict: Match;
}

type Section = Record<string, unknown> | undefined;

function describeRange({ min, max }: Range, unit: number): string {
  const ends = [min, max].map((value) => Number((value / unit).toFixed(3)));
  return min === max ? String(ends[0]) : `between ${ends.join(" and ")}`;
}

/** The rules `minimum<what>` and `maximum<what>` of a section, in `unit`s of the fact. */
function bounds(name: string, section: Section, what: string, facts: (Range | undefined)[], unit: number = 1): Check[] {
  return ["minimum", "maximum"].flatMap((side) => {
    const wanted = section?.[side + what] as number | undefined;
    if (!wanted) return [];
    const limits = side === "minimum" ? [wanted * unit] : [0, wanted * unit];
    const verdicts = facts.map((fact) => isWithin(fact, ...limits));
    const verdict = allHold(verdicts);
    const culprit = facts[verdicts.indexOf(verdict)];
    return { rule: `${name}.${side}${what}`, wanted, found: culprit && describeRange(culprit, unit), verdict };
  });
}

const equals = (found: string, wanted: string): boolean => found === wanted;

function textRule(
  rule: string,
  wanted: string | undefined,
  found: string | undefined,
  trueCondition: typeof equals = equals,
): Check[] {
  return wanted
    ? [{ rule, wanted, found: found || undefined, verdict: found ? trueCondition(found, wanted) : undefined }]
    : [];
}

const lengthOf = (list: unknown[] | undefined): Range | undefined => list && { min: list.length, max: list.length };
const sortable = (version: string): string =>
  version
    .split(".")
    .map((part) => part.padStart(4, "0"))
    .join("");
const firstTarget = (hctl: string): string => (hctl === "0:0:0:0" ? "0:0:N:0" : hctl);

function hits({ hctl = "", rotational = false }: DiskSelector, disk: Disk, disks: Disk[]): Match {
  // A disk without an HCTL may have one that its source does not report.
  const hasNone =
    disks.some((other) => other.hctl) || disk.type === "NVME" || /^\/dev\/(nvme|vd)/.test(disk.name ?? "");
  const pattern = firstTarget((disk.hctl ?? "").replace(/[1-9]\d*/g, "N"));
  return allHold([
    disk.hctl || hasNone ? pattern === firstTarget(hctl) : undefined,
    disk.rotational === undefined ? undefined : disk.rotational === rotational,
  ]);
}

function diskChecks(rules: HardwareCharacteristics["disk"], all: Disk[] | undefined): Check[] {
  const selectors = rules?.diskSelector ?? [];
  const verdicts = selectors.map((selector) => all?.map((disk) => hits(selector, disk, all)) ?? [undefined]);
  const selected = selectors.map((selector, index): Check => {
    const own = verdicts[index] ?? [];
    const verdict = own.includes(undefined) ? undefined : own.includes(true);
    const found = verdict === false ? "no such disk" : undefined;
    return { rule: `disk.diskSelector[${index}]`, wanted: JSON.stringify(selector), found, verdict };
  });
  if (selected.some((check) => !check.verdict)) return selected;
  const disks = selectors.length > 0 ? verdicts.flatMap((own) => all?.filter((_, index) => own[index]) ?? []) : all;
  const sizes = disks?.map((disk) => rangeOf(disk.sizeBytes, disk.sizeBytesRange)) ?? [undefined];
  return [
    ...bounds("disk", rules, "Count", [lengthOf(disks)]),
    ...bounds("disk", rules, "IndividualSizeGB", sizes, 1e9),
  ];
}

function nicVendorChecks(wanted: string[] = [], nics: HardwareDetails["nics"]): Check[] {
  if (wanted.length === 0) return [];
  const vendors = nics?.map((nic) => nic.model?.split(" ")[0]) ?? [undefined];
  const present = wanted.every((vendor) => vendors.includes(vendor)) && wanted.length <= vendors.length;
  const verdict = present || (vendors.every(Boolean) ? false : undefined);
  const found = verdict === undefined ? undefined : vendors.join(", ") || "no NIC";
  return [{ rule: "nic.nicSelector.vendor", wanted: wanted.join(", "), found, verdict }];
}

/** Metal3's rules, in its units: RAM in GiB and disks in decimal GB. */
export function checksOf(rules: HardwareCharacteristics, details: HardwareDetails): Check[] {
  const { cpu, ram, disk, nic, systemVendor } = rules;
  const { vendor, minorVersion, majorVersion } = rules.firmware?.bios ?? {};
  const bios = details.firmware?.bios;
  const product = details.systemVendor?.productName;
  // Despite their names these are a lower and an upper bound, and Metal3 applies them only if both are given.
  const versions = [
    ...textRule("firmware.bios.minorVersion", minorVersion, bios?.version, (a, b) => sortable(a) >= sortable(b)),
    ...textRule("firmware.bios.majorVersion", majorVersion, bios?.version, (a, b) => sortable(a) <= sortable(b)),
  ];
  return [
    ...textRule("cpu.architecture", cpu?.architecture, details.cpu?.arch),
    ...bounds("cpu", cpu, "Count", [rangeOf(details.cpu?.count)]),
    ...bounds("cpu", cpu, "SpeedMHz", [rangeOf(details.cpu?.clockMegahertz)]),
    ...bounds("ram", ram, "SizeGB", [rangeOf(details.ramMebibytes, details.ramMebibytesRange)], 1024),
    ...diskChecks(disk, details.storage),
    ...bounds("nic", nic, "Count", [lengthOf(details.nics)]),
    ...nicVendorChecks(nic?.nicSelector?.vendor, details.nics),
    ...textRule("systemVendor.manufacturer", systemVendor?.manufacturer, details.systemVendor?.manufacturer),
    ...textRule("systemVendor.productName", systemVendor?.productName, product, (a, b) => a.includes(b)),
    ...textRule("firmware.bios.vendor", vendor, bios?.vendor),
    ...(versions.length === 2 ? versions : []),
  ];
}

export const characteristicsSchema = fields.superRefine((rules, context) => {
  if (checksOf(rules, {}).length === 0) values.fault(context, [], "has no rule, so every machine would match");
  for (const [name, section] of Object.entries(rules) as [string, Record<string, number> | undefined][]) {
    for (const [key, least] of Object.entries(section ?? {}).filter(([one]) => one.startsWith("minimum"))) {
      const upper = key.replace("minimum", "maximum");
      const most = section?.[upper];
      if (most && least > most) values.fault(context, [name, key], `${least} is above ${upper}, ${most}`);
    }
  }
  const { minorVersion, majorVersion } = rules.firmware?.bios ?? {};
  if (minorVersion && majorVersion && sortable(minorVersion) > sortable(majorVersion)) {
    values.fault(context, ["firmware", "bios", "minorVersion"], "is the lower bound, and is above majorVersion");
  }
});
