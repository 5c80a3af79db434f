import * as z from "zod";
import { isObject, JsonObject, overlay, parseJson, plain } from "../common/json";
import { normalMac } from "../common/values";
import { Disk, HardwareDetails, hardwareDetailsSchema, mediumOf, mergedNics, Range } from "../machine/details";
import { annotationOf, HardwareObject } from "../tinkerbell/kubernetes";

const AGENT_ATTRIBUTES = "tinkerbell.org/agent-attributes";

/** Other programs write these facts, so a malformed one is treated as unknown and the rest are kept. */
export function lenient<S extends z.ZodType>(schema: S): z.ZodCatch<z.ZodOptional<S>> {
  return schema.optional().catch(undefined);
}
export const knownText = lenient(
  z
    .string()
    .trim()
    .regex(/^(?!(unknown|n\/a|none|not (specified|available)|to be filled by o\.e\.m\.)?$)/i),
);
export const knownNumber = lenient(z.number().positive());
const section = <S extends z.ZodRawShape>(shape: S): z.ZodCatch<z.ZodOptional<z.ZodObject<S>>> =>
  lenient(z.object(shape));
const list = <S extends z.ZodRawShape>(shape: S): z.ZodCatch<z.ZodOptional<z.ZodArray<z.ZodObject<S>>>> =>
  lenient(z.array(z.object(shape)).min(1));

const inspectionSchema = z.object({
  source: knownText,
  time: knownText,
  details: lenient(hardwareDetailsSchema),
  error: lenient(z.string()),
  refused: lenient(z.boolean()),
});
export type Inspection = z.output<typeof inspectionSchema>;

const blockDevice = z.object({
  name: knownText,
  driveType: knownText,
  controllerType: knownText,
  vendor: knownText,
  model: knownText,
  serialNumber: knownText,
  wwn: knownText,
  size: knownText,
  sizeBytes: knownNumber,
});
const processors = list({ model: knownText, threads: knownNumber, clockSpeedMHz: knownNumber });

/** What the agent and Rufio record. They agree on most names. */
const attributesSchema = z.object({
  cpu: section({ totalThreads: knownNumber, processors, sockets: processors }),
  memory: section({ total: knownText, totalBytes: knownNumber }),
  blockDevices: list(blockDevice.shape),
  networkInterfaces: list({
    name: knownText,
    mac: knownText,
    speed: knownText,
    model: knownText,
    ports: list({ portID: knownText, mac: knownText, speedMbps: knownNumber }),
  }),
  bios: section({ vendor: knownText, version: knownText, firmwareVersion: knownText, releaseDate: knownText }),
  product: section({ name: knownText, model: knownText, vendor: knownText, serialNumber: knownText }),
});
type Attributes = z.output<typeof attributesSchema>;

const UNITS = ["B", "KB", "MB", "GB", "TB", "PB", "EB"];

/** The agent's sizes are in powers of 1024, rounded up: `2TB` is anything over 1 TiB and up to 2 TiB. */
function roundedSize(text: string | undefined, bytesPerResult: number = 1): Range | undefined {
  const [, count, name = ""] = /^([1-9]\d{0,3})([KMGTPE]?B)$/.exec(text ?? "") ?? [];
  if (!count) return undefined;
  const unit = 1024 ** UNITS.indexOf(name);
  const least = Math.max(unit, (Number(count) - 1) * unit + 1);
  return { min: Math.ceil(least / bytesPerResult), max: (Number(count) * unit) / bytesPerResult };
}

function diskOf(device: z.output<typeof blockDevice>, inBand: boolean): Disk {
  const { name, vendor, model, serialNumber, wwn, sizeBytes } = device;
  const facts = {
    ...mediumOf(device.controllerType, device.driveType),
    vendor,
    model,
    serialNumber,
    wwn,
    sizeBytes,
    sizeBytesRange: roundedSize(device.size),
  };
  // A BMC's name for a disk is its bay, not a device.
  return { name: name && inBand ? `/dev/${name}` : undefined, ...facts };
}

/** Virtual interfaces that the installer OS creates. */
const VIRTUAL_LINK = /^(lo$|docker|veth|br-|bond|dummy|nerdctl|cni)|\.\d+$/;

function nicsOf(adapters: Attributes["networkInterfaces"], inBand: boolean): HardwareDetails["nics"] {
  if (inBand) {
    const real = adapters?.filter(({ name = "", mac = "" }) => normalMac(mac) && !VIRTUAL_LINK.test(name));
    return real?.map(({ name, mac = "", speed = "" }) => {
      const speedGbps = Number(/^(\d+) ?(Mb\/s)?$/.exec(speed)?.[1]) / 1000 || undefined;
      return { name, mac: normalMac(mac), speedGbps };
    });
  }
  if (!adapters?.every((adapter) => adapter.ports)) return undefined;
  return adapters.flatMap(({ model, ports = [] }) =>
    ports.map(({ portID, mac = "", speedMbps }) => {
      return { name: portID, mac: normalMac(mac), model, speedGbps: speedMbps && speedMbps / 1000 };
    }),
  );
}

function fromAttributes(value: unknown, inBand: boolean): HardwareDetails {
  const { cpu, memory, blockDevices, networkInterfaces, bios, product } = attributesSchema.safeParse(value).data ?? {};
  const sockets = cpu?.sockets ?? cpu?.processors ?? [];
  const threads = sockets.reduce((sum, socket) => sum + (socket.threads ?? NaN), 0) || undefined;
  const isDisk = ({ driveType = "", size }: z.output<typeof blockDevice>): boolean =>
    !/^(odd|fdd)$/i.test(driveType) && (!inBand || size !== undefined);
  const disks = blockDevices?.filter(isDisk).map((device) => diskOf(device, inBand));
  return {
    cpu: { count: cpu?.totalThreads ?? threads, model: sockets[0]?.model, clockMegahertz: sockets[0]?.clockSpeedMHz },
    ramMebibytes: memory?.totalBytes && memory.totalBytes / 2 ** 20,
    ramMebibytesRange: roundedSize(memory?.total, 2 ** 20),
    storage: disks?.length ? disks : undefined,
    nics: nicsOf(networkInterfaces, inBand),
    firmware: {
      bios: { vendor: bios?.vendor, version: bios?.version ?? bios?.firmwareVersion, date: bios?.releaseDate },
    },
    systemVendor: {
      manufacturer: product?.vendor,
      productName: product?.name ?? product?.model,
      serialNumber: product?.serialNumber,
    },
  };
}

/** Drops empty sections, and returns undefined if none is left. */
export function withoutBlanks<T extends JsonObject>(facts: T): T | undefined {
  const entries = Object.entries(plain(facts))
    .map(([key, value]) => [key, isObject(value) ? withoutBlanks(value) : value])
    .filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

export function inspectionOf(hardware: HardwareObject): Inspection | undefined {
  return parseJson(annotationOf(hardware, "inspection") ?? "", inspectionSchema);
}

/** All that is known of a machine. Each fact, and each whole list, comes from the best source that has it. */
export function detailsOf(hardware: HardwareObject): HardwareDetails | undefined {
  const worstFirst = [
    fromAttributes(parseJson(hardware.metadata.annotations?.[AGENT_ATTRIBUTES] ?? "", z.unknown()), true),
    fromAttributes((hardware.status?.attributes as JsonObject | undefined)?.outOfBand, false),
    inspectionOf(hardware)?.details,
    parseJson(annotationOf(hardware, "details") ?? "", hardwareDetailsSchema),
  ];
  const details = worstFirst.reduce<HardwareDetails>(overlay, {});
  return withoutBlanks({
    ...details,
    nics: details.nics && mergedNics(details.nics),
    ramMebibytesRange: details.ramMebibytes ? undefined : details.ramMebibytesRange,
  });
}
