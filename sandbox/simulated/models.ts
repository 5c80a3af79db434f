import { Model } from "../rack/facts";

const BOOT_DRIVE = { device: "/dev/sda", model: "Boot 480", bytes: 480e9, media: "SSD", protocol: "SATA" } as const;
const BULK_DRIVE = { model: "Bulk 8000", bytes: 8000e9, media: "HDD", protocol: "SAS" } as const;

const GENERAL: Model = {
  manufacturer: "Acme",
  model: "General G1",
  biosVersion: "1.4.2",
  cpu: { vendor: "Intel", model: "Xeon Silver 4314", sockets: 1, coresEach: 16, threadsEach: 32, megahertz: 2400 },
  memory: { modules: 4, gibibytesEach: 16 },
  nics: 1,
  nicMegabits: 10_000,
  drives: [BOOT_DRIVE, { device: "/dev/sdb", model: "Data 960", bytes: 960e9, media: "SSD", protocol: "SATA" }],
};

const STORAGE: Model = {
  manufacturer: "Acme",
  model: "Storage S2",
  biosVersion: "2.1.0",
  cpu: { vendor: "Intel", model: "Xeon Silver 4310", sockets: 2, coresEach: 12, threadsEach: 24, megahertz: 2100 },
  memory: { modules: 8, gibibytesEach: 16 },
  nics: 1,
  nicMegabits: 10_000,
  drives: [BOOT_DRIVE, { device: "/dev/sdb", ...BULK_DRIVE }, { device: "/dev/sdc", ...BULK_DRIVE }],
};

const COMPUTE: Model = {
  manufacturer: "Globex",
  model: "Compute C3",
  biosVersion: "3.0.7",
  cpu: { vendor: "AMD", model: "EPYC 7543", sockets: 2, coresEach: 32, threadsEach: 64, megahertz: 2800 },
  memory: { modules: 8, gibibytesEach: 64 },
  nics: 1,
  nicMegabits: 25_000,
  drives: [BOOT_DRIVE, { device: "/dev/nvme0n1", model: "Fast 1920", bytes: 1920e9, media: "SSD", protocol: "NVMe" }],
};

/** The three models take turns, starting with GENERAL for machine 1. */
export function modelOf(number: number): Model {
  return [COMPUTE, GENERAL, STORAGE][number % 3] as Model;
}
