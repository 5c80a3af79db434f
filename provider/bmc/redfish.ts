import * as z from "zod";
import { JsonObject, overlay } from "../../model/common/json";
import { someNames } from "../../model/common/problems";
import { normalMac } from "../../model/common/values";
import { knownNumber, knownText, lenient, withoutBlanks } from "../../model/inspection/recorded-details";
import { Disk, HardwareDetails, mediumOf, Nic } from "../../model/machine/details";
import { RedfishBmc, RedfishError, RedfishSession } from "./redfish-session";

export { RedfishError };
export type { RedfishBmc };

const ARCHITECTURES = new Map([
  ["x86-64", "x86_64"],
  ["ARM-A64", "aarch64"],
]);

const systemSchema = z.object({
  Manufacturer: knownText,
  Model: knownText,
  SerialNumber: knownText,
  BiosVersion: knownText,
  ProcessorSummary: lenient(z.object({ LogicalProcessorCount: knownNumber, Model: knownText })),
  MemorySummary: lenient(z.object({ TotalSystemMemoryGiB: knownNumber })),
});
const processorSchema = z.object({
  ProcessorType: knownText,
  InstructionSet: knownText,
  Model: knownText,
  TotalThreads: knownNumber,
  MaxSpeedMHz: knownNumber,
});
const nicSchema = z.object({
  Id: knownText,
  MACAddress: knownText,
  PermanentMACAddress: knownText,
  SpeedMbps: knownNumber,
});
const driveSchema = z.object({
  CapacityBytes: knownNumber,
  MediaType: knownText,
  Protocol: knownText,
  Manufacturer: knownText,
  Model: knownText,
  SerialNumber: knownText,
  Identifiers: lenient(z.array(z.object({ DurableName: knownText, DurableNameFormat: knownText }))),
});

/** BMCs list empty sockets and bays too. */
const isPresent = (part: JsonObject): boolean => Object(part.Status).State !== "Absent";

async function findSystem(session: RedfishSession, { address, systemName }: RedfishBmc): Promise<JsonObject> {
  if (address.systemPath) {
    const system = await session.get(address.systemPath);
    if (!system || system.Members) throw session.error(`has no system at ${address.systemPath}`);
    return system;
  }
  const systems = await session.members({ "@odata.id": "/redfish/v1/Systems" });
  if (!systems?.length) throw session.error("lists no systems; is it a Redfish service?");
  const [system, another] = systems.filter(({ Name }) => systemName === undefined || Name === systemName);
  if (system && !another) return system;
  const choices = someNames(systems.map((one) => `${one["@odata.id"]} (${one.Name})`));
  const which = system ? "several systems" : `no system named ${JSON.stringify(systemName)}`;
  throw session.error(`has ${which}; choose one of ${choices} by its path in bmc.address, or by bmc.systemName`);
}

function diskOf(resource: JsonObject): Disk {
  const drive = driveSchema.parse(resource);
  const id = (format: string, prefix: string): string | undefined => {
    const name = drive.Identifiers?.find((one) => one.DurableNameFormat === format)?.DurableName;
    const digits = name?.toLowerCase().replace(/^(0x|naa\.|eui\.)|[:-]/g, "");
    return digits && /[^0]/.test(digits) ? prefix + digits : undefined;
  };
  return {
    sizeBytes: drive.CapacityBytes,
    ...mediumOf(drive.MediaType, drive.Protocol),
    vendor: drive.Manufacturer,
    model: drive.Model,
    serialNumber: drive.SerialNumber,
    wwn: id("NAA", "0x") ?? id("EUI", "eui."),
  };
}

function isArray({ RAIDType, VolumeType }: JsonObject): boolean {
  return RAIDType ? RAIDType !== "None" : Boolean(VolumeType) && VolumeType !== "RawDevice";
}

/** The disks that an operating system sees on one controller: its RAID volumes, and the drives that are in none. */
async function disksOn(session: RedfishSession, controller: JsonObject): Promise<Disk[] | undefined> {
  const drives = await session.followAll(controller.Drives ?? []);
  const listed = await session.members(controller.Volumes);
  if (!drives) return undefined;
  // Some services link to volumes that they do not implement, so a list that fails is a hole only if there are some.
  const hasVolumes = async (): Promise<boolean> =>
    drives.some(({ Links }) => Object(Links).Volumes?.length) ||
    (await session.follow(controller.Volumes)) !== undefined;
  if (!listed && (await hasVolumes())) return undefined;
  const arrays = listed?.filter(isArray) ?? [];
  const drivesOf = (volume: JsonObject): JsonObject[] => {
    const ids = [Object(volume.Links).Drives].flat().map((link) => Object(link)["@odata.id"]);
    return drives.filter((drive) => ids.includes(drive["@odata.id"]));
  };
  const inArrays = new Set(arrays.flatMap(drivesOf));
  const volumes = arrays.map((volume) => {
    const media = drivesOf(volume).map((drive) => diskOf(drive).rotational);
    const isUniform = new Set(media).size === 1 && media[0] !== undefined;
    return { MediaType: isUniform ? (media[0] ? "HDD" : "SSD") : undefined, ...volume };
  });
  return [...volumes, ...drives.filter((drive) => !inArrays.has(drive))].filter(isPresent).map(diskOf);
}

async function readDisks(session: RedfishSession, system: JsonObject): Promise<Disk[] | undefined> {
  const disks: Disk[] = [];
  for (const controller of (await session.members(system.Storage)) ?? []) {
    const own = await disksOn(session, controller);
    if (!own) return undefined;
    disks.push(...own);
  }
  if (disks.length > 0) return disks;
  const controllers = (await session.members(system.SimpleStorage)) ?? [];
  const devices = controllers.flatMap(({ Devices }) => (Array.isArray(Devices) ? Devices.map(Object) : []));
  // Many BMCs list no disks while the machine is off, so none means unknown.
  return devices.some(isPresent) ? devices.filter(isPresent).map(diskOf) : undefined;
}

/** Some BMCs list a port again for each of its addresses or VLANs, and write zeros for a MAC that they do not know. */
function nicsOf(resources: JsonObject[]): Nic[] {
  const macOf = (given: string = ""): string | undefined => (/[1-9a-f]/i.test(given) ? normalMac(given) : undefined);
  const nics = new Map<unknown, Nic>();
  for (const resource of resources.filter(isPresent)) {
    const { Id, MACAddress, PermanentMACAddress, SpeedMbps } = nicSchema.parse(resource);
    const mac = macOf(MACAddress) ?? macOf(PermanentMACAddress);
    const port = macOf(PermanentMACAddress) ?? mac ?? resource;
    nics.set(port, overlay<Nic>({ name: Id, mac, speedGbps: SpeedMbps && SpeedMbps / 1000 }, nics.get(port)));
  }
  return [...nics.values()];
}

async function readDetails(session: RedfishSession, system: JsonObject): Promise<HardwareDetails> {
  const facts = systemSchema.parse(system);
  const cpus = ((await session.members(system.Processors)) ?? [])
    .filter(isPresent)
    .map((processor) => processorSchema.parse(processor))
    .filter(({ ProcessorType = "CPU" }) => ProcessorType === "CPU");
  const threads = cpus.reduce((sum, cpu) => sum + (cpu.TotalThreads ?? NaN), 0);
  const nics = nicsOf((await session.members(system.EthernetInterfaces)) ?? []);
  const gibibytes = facts.MemorySummary?.TotalSystemMemoryGiB;
  return {
    cpu: {
      arch: ARCHITECTURES.get(cpus[0]?.InstructionSet ?? ""),
      model: cpus[0]?.Model ?? facts.ProcessorSummary?.Model,
      count: threads || facts.ProcessorSummary?.LogicalProcessorCount,
      clockMegahertz: cpus[0]?.MaxSpeedMHz,
    },
    ramMebibytes: gibibytes && gibibytes * 1024,
    storage: await readDisks(session, system),
    nics: nics.length > 0 ? nics : undefined,
    firmware: { bios: { version: facts.BiosVersion } },
    systemVendor: { manufacturer: facts.Manufacturer, productName: facts.Model, serialNumber: facts.SerialNumber },
  };
}

/** What a BMC knows of its machine. It sends only GET requests, and fails with a `RedfishError`. */
export async function inspectRedfish(bmc: RedfishBmc, timeoutMs: number): Promise<HardwareDetails> {
  const session = new RedfishSession(bmc, timeoutMs);
  try {
    const system = await findSystem(session, bmc);
    session.skipBrokenParts();
    return withoutBlanks(await readDetails(session, system)) ?? {};
  } finally {
    session.close();
  }
}
