import { Folder, writePrivate } from "../folder";
import { LOOPBACK } from "../ports";
import { BMC_USERNAME, Facts, NETWORK } from "./facts";

/** A machine as the arguments of a `Hardware`. */
export interface MachineEntry {
  interfaces: { mac: string; ip: string; gateway: string }[];
  sshPort: number;
  disks: string[];
  labels: Record<string, string>;
  bmc: { address: string; username: string; password: string };
}

type Racked = Facts & { bmcPort: number; sshPort: number };

const bmcAddress = ({ bmcPort }: Racked): string => `redfish://${LOOPBACK}:${bmcPort}`;

/** EKS Anywhere's columns, and `ssh_port`. */
const COLUMNS: Record<string, (machine: Racked) => string | undefined> = {
  hostname: ({ name }) => name,
  bmc_ip: bmcAddress,
  bmc_username: () => BMC_USERNAME,
  bmc_password: ({ password }) => password,
  mac: ({ mac }) => mac,
  ip_address: ({ ip }) => ip,
  netmask: () => NETWORK.netmask,
  gateway: () => NETWORK.gateway,
  nameservers: () => NETWORK.gateway,
  ssh_port: ({ sshPort }) => String(sshPort),
  labels: () => "type=worker",
  disk: ({ drives }) => drives[0]?.device,
};

function entryOf(machine: Racked): MachineEntry {
  return {
    interfaces: [{ mac: machine.mac, ip: `${machine.ip}/${NETWORK.prefixLength}`, gateway: NETWORK.gateway }],
    sshPort: machine.sshPort,
    disks: machine.drives.map(({ device }) => device),
    labels: { type: "worker" },
    bmc: { address: bmcAddress(machine), username: BMC_USERNAME, password: machine.password },
  };
}

/** Writes `machines.json` and `hardware.csv`, and returns the former's content. */
export function writeInventory(folder: Folder, machines: Racked[]): Record<string, MachineEntry> {
  const entries = Object.fromEntries(machines.map((machine) => [machine.name, entryOf(machine)]));
  const rows = machines.map((machine) => Object.values(COLUMNS).map((cell) => cell(machine)));
  writePrivate(folder.path("machines.json"), `${JSON.stringify(entries, null, 2)}\n`);
  writePrivate(folder.path("hardware.csv"), [Object.keys(COLUMNS), ...rows].map((row) => `${row.join()}\n`).join(""));
  return entries;
}
