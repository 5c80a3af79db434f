import { Facts } from "./facts";
import { Machine } from "./machine";

export const ROOT = "/redfish/v1";
export const SESSIONS = `${ROOT}/SessionService/Sessions`;
export const SYSTEM = `${ROOT}/Systems/1`;
export const RESET = `${SYSTEM}/Actions/ComputerSystem.Reset`;
const MANAGER = `${ROOT}/Managers/1`;
const CD = `${MANAGER}/VirtualMedia/1`;
export const INSERT_MEDIA = `${CD}/Actions/VirtualMedia.InsertMedia`;
export const EJECT_MEDIA = `${CD}/Actions/VirtualMedia.EjectMedia`;

export const RESET_TYPES = {
  On: "on",
  ForceOn: "on",
  ForceOff: "off",
  GracefulShutdown: "off",
  ForceRestart: "restart",
  GracefulRestart: "restart",
  PowerCycle: "restart",
} as const;
export const BOOT_TARGETS = ["None", "Pxe", "Hdd", "Cd", "BiosSetup"];

const MEMORY_PAGE_SIZE = 3;

type Entry = [path: string, resource: object];

function link(path: string): { "@odata.id": string } {
  return { "@odata.id": path };
}

function members(path: string, resources: object[]): Entry[] {
  return resources.map((resource, index) => [`${path}/${index + 1}`, { Id: String(index + 1), ...resource }]);
}

/** A collection, page by page, and its members. */
function collection(path: string, resources: object[], pageSize = resources.length): Entry[] {
  const entries = members(path, resources);
  const pages: Entry[] = [];
  for (let skip = 0; skip < entries.length; skip += pageSize) {
    const next = skip + pageSize;
    const page = {
      Members: entries.slice(skip, next).map(([member]) => link(member)),
      "Members@odata.count": entries.length,
      "Members@odata.nextLink": next < entries.length ? `${path}?$skip=${next}` : undefined,
    };
    pages.push([skip === 0 ? path : `${path}?$skip=${skip}`, page]);
  }
  return [...pages, ...entries];
}

function components({ cpu, memory, drives, ...facts }: Facts): Entry[] {
  const Status = { State: "Enabled", Health: "OK" };
  const processor = {
    ProcessorType: "CPU",
    ProcessorArchitecture: "x86",
    InstructionSet: "x86-64",
    Manufacturer: cpu.vendor,
    Model: cpu.model,
    MaxSpeedMHz: cpu.megahertz,
    TotalCores: cpu.coresEach,
    TotalThreads: cpu.threadsEach,
    Status,
  };
  const module = { MemoryType: "DRAM", CapacityMiB: memory.gibibytesEach * 1024, Status };
  const nics = facts.macs.map((MACAddress, index) => ({
    Name: `eth${index}`,
    MACAddress,
    SpeedMbps: facts.nicMegabits,
    LinkStatus: "LinkUp",
    Status,
  }));
  const driveEntries = members(
    `${SYSTEM}/Storage/1/Drives`,
    drives.map((drive) => ({
      Name: drive.model,
      Manufacturer: facts.manufacturer,
      Model: drive.model,
      SerialNumber: drive.serial,
      CapacityBytes: drive.bytes,
      MediaType: drive.media,
      Protocol: drive.protocol,
      Identifiers: [
        { DurableNameFormat: drive.protocol === "NVMe" ? "EUI" : "NAA", DurableName: drive.identifier.toUpperCase() },
      ],
      Status,
    })),
  );
  return [
    ...collection(`${SYSTEM}/Processors`, Array(cpu.sockets).fill(processor)),
    ...collection(`${SYSTEM}/Memory`, Array(memory.modules).fill(module), MEMORY_PAGE_SIZE),
    ...collection(`${SYSTEM}/EthernetInterfaces`, nics),
    ...collection(`${SYSTEM}/Storage`, [{ Drives: driveEntries.map(([path]) => link(path)), Status }]),
    ...driveEntries,
  ];
}

function system({ facts, power, bootOverride }: Machine, isPoweringOff: boolean): object {
  const { cpu, memory } = facts;
  const parts = ["Processors", "Memory", "EthernetInterfaces", "Storage"];
  return {
    "@odata.type": "#ComputerSystem.v1_13_0.ComputerSystem",
    Name: facts.name,
    Manufacturer: facts.manufacturer,
    Model: facts.model,
    SerialNumber: facts.serial,
    BiosVersion: facts.biosVersion,
    PowerState: isPoweringOff ? "PoweringOff" : power === "on" ? "On" : "Off",
    ProcessorSummary: { Count: cpu.sockets, LogicalProcessorCount: cpu.sockets * cpu.threadsEach, Model: cpu.model },
    MemorySummary: { TotalSystemMemoryGiB: memory.modules * memory.gibibytesEach },
    ...Object.fromEntries(parts.map((part) => [part, link(`${SYSTEM}/${part}`)])),
    Boot: {
      BootSourceOverrideTarget: bootOverride.target,
      BootSourceOverrideEnabled: bootOverride.enabled,
      BootSourceOverrideMode: bootOverride.mode,
      "BootSourceOverrideTarget@Redfish.AllowableValues": BOOT_TARGETS,
    },
    Actions: {
      "#ComputerSystem.Reset": { target: RESET, "ResetType@Redfish.AllowableValues": Object.keys(RESET_TYPES) },
    },
    Links: { ManagedBy: [link(MANAGER)] },
  };
}

/** The Redfish resource at a path, which includes the query for a later page. */
export function resourceAt(path: string, machine: Machine, isPoweringOff: boolean): object | undefined {
  const root = {
    Id: "RootService",
    RedfishVersion: "1.11.0",
    Systems: link(`${ROOT}/Systems`),
    Managers: link(`${ROOT}/Managers`),
    Links: { Sessions: link(SESSIONS) },
  };
  const manager = {
    ManagerType: "BMC",
    VirtualMedia: link(`${MANAGER}/VirtualMedia`),
    Links: { ManagerForServers: [link(SYSTEM)] },
  };
  const cd = {
    MediaTypes: ["CD", "DVD"],
    Inserted: machine.media !== undefined,
    Image: machine.media ?? null,
    Actions: {
      "#VirtualMedia.InsertMedia": { target: INSERT_MEDIA },
      "#VirtualMedia.EjectMedia": { target: EJECT_MEDIA },
    },
  };
  const resource = new Map<string, object>([
    [ROOT, root],
    ...collection(`${ROOT}/Systems`, [system(machine, isPoweringOff)]),
    ...collection(`${ROOT}/Managers`, [manager]),
    ...collection(`${MANAGER}/VirtualMedia`, [cd]),
    ...components(machine.facts),
  ]).get(path);
  return resource && { ...link(path), ...resource };
}
