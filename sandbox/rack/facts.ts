export const BMC_USERNAME = "admin";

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

/** A make of server. */
export interface Model {
  manufacturer: string;
  model: string;
  biosVersion: string;
  cpu: { vendor: string; model: string; sockets: number; coresEach: number; threadsEach: number; megahertz: number };
  memory: { modules: number; gibibytesEach: number };
  nics: number;
  nicMegabits: number;
  drives: Omit<Drive, "serial" | "identifier">[];
}

/** The IPv4 network of the machines' first NICs. */
export interface Network {
  cidr: string;
  gateway: string;
  nameServers?: string[];
  /** Left out for port 22. */
  sshPort?: number;
}

/** One machine's hardware, addresses and BMC password. */
export interface Facts extends Model {
  name: string;
  /** One for each NIC. */
  macs: [string, ...string[]];
  ip: string;
  network: Network;
  password: string;
  serial: string;
  drives: Drive[];
}

const FIRST_HOST = 11;

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

/** The facts of `node-<number>`, counted from 1. They are the same in every sandbox. */
export function factsOf(number: number, model: Model, network: Network): Facts {
  const padded = String(number).padStart(4, "0");
  const host = FIRST_HOST + number - 1;
  const [first, second, third] = network.cidr.split(".");
  const macOf = (nic: number): string => `52:54:00:${hex(nic, 2)}:${hex(number >> 8, 2)}:${hex(number & 255, 2)}`;
  return {
    ...model,
    name: `node-${number}`,
    macs: [macOf(0), ...Array.from({ length: model.nics - 1 }, (_, index) => macOf(index + 1))],
    ip: [first, second, Number(third) + (host >> 8), host & 255].join("."),
    network,
    password: `bmc-secret-${padded}`,
    serial: `SN${padded}`,
    drives: model.drives.map((drive, index) => ({
      ...drive,
      serial: `SN${padded}D${index}`,
      identifier: `${drive.protocol === "NVMe" ? "00253800" : "5000c500"}${hex(number, 6)}${hex(index, 2)}`,
    })),
  };
}
