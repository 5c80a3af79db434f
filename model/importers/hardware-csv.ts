import { isIP, isIPv6 } from "node:net";
import { Problem } from "../problems";
import { prefixLengthOf } from "../values";
import { readTable, Row } from "./csv-table";
import { Entry, FieldNames, renameField } from "./entry";

const REQUIRED = ["hostname", "mac", "ip_address", "netmask", "gateway", "nameservers", "labels", "disk"] as const;
const OPTIONAL = ["bmc_ip", "bmc_username", "bmc_password", "vlan_id", "ssh_port"] as const;
type Column = (typeof REQUIRED | typeof OPTIONAL)[number];

const squeeze = (heading: string): string => heading.toLowerCase().replace(/[^a-z0-9]/g, "");

const HEADINGS = new Map<string, Column>([
  ...[...REQUIRED, ...OPTIONAL].map((column): [string, Column] => [squeeze(column), column]),
  ["macaddress", "mac"],
  ["ip", "ip_address"],
  ["bmcaddress", "bmc_ip"],
  ["bmcuser", "bmc_username"],
  ["vlan", "vlan_id"],
]);

const FIELD_NAMES: FieldNames = [
  [/^name$/, "hostname"],
  [/^interfaces\[0\]\.ip$/, "ip_address"],
  [/^interfaces\[0\]\.vlan$/, "vlan_id"],
  [/^interfaces\[0\]\./, ""],
  [/^nameServers.*/, "nameservers"],
  [/^disks.*/, "disk"],
  [/^sshPort$/, "ssh_port"],
  [/^bmc\.address$/, "bmc_ip"],
  [/^bmc\./, "bmc_"],
];

/** What is left of a disk's path when a file ends in the middle of it. */
const CUT_OFF_DISK = /^\/dev\/(s|sd|v|vd|x|xv|xvd|n|nv|nvm|nvme(\d+n?)?|d|di|dis|disk(\/[^/]*\/?)?)$/;

type Fault = (field: Column, message: string) => undefined;

function addressOf({ ip_address: address, netmask }: Row<Column>["cells"], fault: Fault): string | undefined {
  if (!address) return fault("ip_address", "is empty");
  const [host, inline] = address.split("/");
  if (!netmask) return inline ? address : fault("netmask", "is empty");
  const length = /^\/?\d{1,2}$/.test(netmask) ? Number(netmask.replace("/", "")) : prefixLengthOf(netmask);
  if (!length || length > 32) {
    return fault("netmask", `${JSON.stringify(netmask.slice(0, 100))} is not a netmask such as 255.255.255.0`);
  }
  if (inline && Number(inline) !== length) return fault("netmask", "disagrees with the prefix length in ip_address");
  return inline ? address : `${host}/${length}`;
}

function labelsOf(cell: string, fault: Fault): Record<string, string> {
  const pairs = cell
    .split(/[|,;\n]/)
    .filter((pair) => pair.trim())
    .map((pair) => pair.split("=").map((part) => part.trim()));
  if (pairs.some((pair) => pair.length !== 2)) fault("labels", "must be key=value pairs separated by |");
  return Object.fromEntries(pairs.filter((pair) => pair.length === 2));
}

/** EKS Anywhere tries Redfish first on a bare IP; Rufio still falls back to IPMI. */
function bmcAddressOf(cell: string | undefined): string | undefined {
  return cell && isIP(cell) ? `redfish://${isIPv6(cell) ? `[${cell}]` : cell}` : cell;
}

/** Other text is passed on, for the machine's schema to refuse. */
function numberIn(cell: string | undefined): number | string | undefined {
  return cell && /^\d+(\.0+)?$/.test(cell) ? Number(cell) : cell;
}

function entryOf(file: string, { line, cells }: Row<Column>, problems: Problem[]): Entry {
  const password = cells.bmc_password;
  for (const column of Object.keys(cells) as Column[]) cells[column] = cells[column]?.trim();
  const name = cells.hostname?.toLowerCase() ?? "";
  const fault: Fault = (field, message) => void problems.push({ file, line, subject: name, field, message });
  if (CUT_OFF_DISK.test(cells.disk ?? "")) fault("disk", `${JSON.stringify(cells.disk)} seems cut off`);
  const ip = addressOf(cells, fault);
  const vlan = numberIn(cells.vlan_id);
  const bmc = { address: bmcAddressOf(cells.bmc_ip), username: cells.bmc_username, password };
  return {
    name,
    args: {
      interfaces: [{ mac: cells.mac, ip, gateway: ip && cells.gateway, vlan }],
      sshPort: numberIn(cells.ssh_port),
      nameServers: cells.nameservers?.split(/[|,;\s]+/).filter(Boolean),
      labels: cells.labels && labelsOf(cells.labels, fault),
      disks: cells.disk && [cells.disk],
      bmc: Object.values(bmc).some(Boolean) ? bmc : undefined,
    },
    placeOf: (field) => ({ file, line, field: renameField(field, FIELD_NAMES) }),
    needsDisk: true,
  };
}

/** The machines in EKS Anywhere's hardware.csv. */
export function importHardwareCsv(file: string, text: string, problems: Problem[]): Entry[] {
  const columns = { named: (heading: string) => HEADINGS.get(squeeze(heading)), required: [...REQUIRED] };
  return readTable<Column>(file, text, columns, problems).map((row) => entryOf(file, row, problems));
}
