export interface Drive {
  device: string;
  model: string;
  bytes: number;
  media: "SSD" | "HDD";
  protocol: "SATA" | "SAS" | "NVMe";
  serial: string;
  /** 16 hex digits: an EUI-64 for NVMe, otherwise an NAA name. */
  identifier: string;
}

/** What one simulated machine is made of. It depends on the machine's number alone. */
export interface Facts {
  name: string;
  mac: string;
  ip: string;
  password: string;
  serial: string;
  manufacturer: string;
  model: string;
  biosVersion: string;
  cpu: { vendor: string; model: string; sockets: number; coresEach: number; threadsEach: number; megahertz: number };
  memory: { modules: number; gibibytesEach: number };
  nicMegabits: number;
  drives: Drive[];
}

type DriveType = Omit<Drive, "serial" | "identifier">;
type MachineType = Pick<Facts, "manufacturer" | "model" | "biosVersion" | "cpu" | "memory" | "nicMegabits"> & {
  drives: DriveType[];
};

export const NETWORK = { prefixLength: 16, netmask: "255.255.0.0", gateway: "127.1.0.1" };
export const BMC_USERNAME = "admin";

const BOOT_DRIVE: DriveType = { device: "/dev/sda", model: "Boot 480", bytes: 480e9, media: "SSD", protocol: "SATA" };
const BULK_DRIVE = { model: "Bulk 8000", bytes: 8000e9, media: "HDD", protocol: "SAS" } as const;

const GENERAL: MachineType = {
  manufacturer: "Acme",
  model: "General G1",
  biosVersion: "1.4.2",
  cpu: { vendor: "Intel", model: "Xeon Silver 4314", sockets: 1, coresEach: 16, threadsEach: 32, megahertz: 2400 },
  memory: { modules: 4, gibibytesEach: 16 },
  nicMegabits: 10_000,
  drives: [BOOT_DRIVE, { device: "/dev/sdb", model: "Data 960", bytes: 960e9, media: "SSD", protocol: "SATA" }],
};

const STORAGE: MachineType = {
  manufacturer: "Acme",
  model: "Storage S2",
  biosVersion: "2.1.0",
  cpu: { vendor: "Intel", model: "Xeon Silver 4310", sockets: 2, coresEach: 12, threadsEach: 24, megahertz: 2100 },
  memory: { modules: 8, gibibytesEach: 16 },
  nicMegabits: 10_000,
  drives: [BOOT_DRIVE, { device: "/dev/sdb", ...BULK_DRIVE }, { device: "/dev/sdc", ...BULK_DRIVE }],
};

const COMPUTE: MachineType = {
  manufacturer: "Globex",
  model: "Compute C3",
  biosVersion: "3.0.7",
  cpu: { vendor: "AMD", model: "EPYC 7543", sockets: 2, coresEach: 32, threadsEach: 64, megahertz: 2800 },
  memory: { modules: 8, gibibytesEach: 64 },
  nicMegabits: 25_000,
  drives: [BOOT_DRIVE, { device: "/dev/nvme0n1", model: "Fast 1920", bytes: 1920e9, media: "SSD", protocol: "NVMe" }],
};

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

/** The facts of `node-<number>`, counted from 1. */
export function factsOf(number: number): Facts {
  const type = [COMPUTE, GENERAL, STORAGE][number % 3] as MachineType;
  const padded = String(number).padStart(4, "0");
  const host = number + 10;
  return {
    ...type,
    name: `node-${number}`,
    mac: `52:54:00:00:${hex(number >> 8, 2)}:${hex(number & 255, 2)}`,
    ip: `127.1.${host >> 8}.${host & 255}`,
    password: `bmc-secret-${padded}`,
    serial: `SN${padded}`,
    drives: type.drives.map((drive, index) => ({
      ...drive,
      serial: `SN${padded}D${index}`,
      identifier: `${drive.protocol === "NVMe" ? "00253800" : "5000c500"}${hex(number, 6)}${hex(index, 2)}`,
    })),
  };
}
