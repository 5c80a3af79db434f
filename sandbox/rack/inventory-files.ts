import { IPv4 } from "ipaddr.js";
import { Folder, writePrivate } from "../folder";
import { LOOPBACK } from "../ports";
import { BMC_USERNAME, Facts, Network } from "./facts";

/** A machine as the arguments of a `Hardware`. */
export interface MachineEntry {
  interfaces: [{ mac: string; ip: string; gateway: string }, ...{ mac: string }[]];
  nameServers?: string[];
  sshPort?: number;
  disks: string[];
  labels: Record<string, string>;
  bmc: { address: string; username: string; password: string };
}

type Racked = Facts & { bmcPort: number };

const prefixLengthOf = ({ cidr }: Network): number => IPv4.parseCIDR(cidr)[1];
const bmcAddress = ({ bmcPort }: Racked): string => `redfish://${LOOPBACK}:${bmcPort}`;

/** EKS Anywhere's columns, and `ssh_port`. */
const COLUMNS: Record<string, (machine: Racked) => string | undefined> = {
  hostname: ({ name }) => name,
  bmc_ip: bmcAddress,
  bmc_username: () => BMC_USERNAME,
  bmc_password: ({ password }) => password,
  mac: ({ macs }) => macs[0],
  ip_address: ({ ip }) => ip,
  netmask: ({ network }) => IPv4.subnetMaskFromPrefixLength(prefixLengthOf(network)).toString(),
  gateway: ({ network }) => network.gateway,
  nameservers: ({ network }) => network.gateway,
  ssh_port: ({ network }) => network.sshPort?.toString(),
  labels: () => "type=worker",
  disk: ({ drives }) => drives[0]?.device,
};

function entryOf(machine: Racked): MachineEntry {
  const {
    macs: [mac, ...otherMacs],
    ip,
    network,
  } = machine;
  return {
    interfaces: [
      { mac, ip: `${ip}/${prefixLengthOf(network)}`, gateway: network.gateway },
      ...otherMacs.map((mac) => ({ mac })),
    ],
    ...(network.nameServers && { nameServers: network.nameServers }),
    ...(network.sshPort && { sshPort: network.sshPort }),
    disks: machine.drives.map(({ device }) => device),
    labels: { type: "worker" },
    bmc: { address: bmcAddress(machine), username: BMC_USERNAME, password: machine.password },
  };
}

/** Writes `machines.json` and `hardware.csv`, and returns the content of `machines.json`. */
export function writeInventory(folder: Folder, machines: Racked[]): Record<string, MachineEntry> {
  const entries = Object.fromEntries(machines.map((machine) => [machine.name, entryOf(machine)]));
  const rows = machines.map((machine) => Object.values(COLUMNS).map((cell) => cell(machine)));
  writePrivate(folder.path("machines.json"), `${JSON.stringify(entries, null, 2)}\n`);
  writePrivate(folder.path("hardware.csv"), [Object.keys(COLUMNS), ...rows].map((row) => `${row.join()}\n`).join(""));
  return entries;
}
