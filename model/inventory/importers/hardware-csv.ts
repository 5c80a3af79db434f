import { isIP, isIPv6 } from "node:net";
import { Problem } from "../../common/problems";
import { nearestTo, squeeze } from "../../common/spelling";
import { normalMac, prefixLengthOf } from "../../common/values";
import { Entry, FieldNames, renameField, subjectOf, Warn } from "../../formats/entry";
import { parseBmcAddress } from "../../machine/bmc-address";
import { Columns, readTable, Row } from "./csv-table";

const REQUIRED = ["hostname", "mac", "ip_address", "netmask", "gateway", "nameservers", "labels", "disk"] as const;
const OPTIONAL = ["bmc_ip", "bmc_port", "bmc_username", "bmc_password", "vlan_id", "ssh_port"] as const;
type Column = (typeof REQUIRED | typeof OPTIONAL)[number];

const HEADINGS = new Map<string, Column>([
  ...[...REQUIRED, ...OPTIONAL].map((column): [string, Column] => [squeeze(column), column]),
  ["macaddress", "mac"],
  ["ip", "ip_address"],
  ["bmcaddress", "bmc_ip"],
  ["bmcuser", "bmc_username"],
  ["vlan", "vlan_id"],
]);

const COLUMNS: Columns<Column> = {
  named: (heading) => HEADINGS.get(squeeze(heading.slice(0, 200))),
  required: [...REQUIRED],
  subject: "hostname",
  isAnchor: (column, cell) =>
    (column === "mac" && normalMac(cell) !== undefined) || (column === "disk" && cell.startsWith("/dev/")),
};

/** Words in a heading that suggest data about a BMC, a disk or a network. */
const TELLING_WORDS = new RegExp(
  "^((bmc|ipmi|idrac|redfish|pass(w|$)|disk|raid|nvme|vlan|bond|subnet|netmask|gateway|nameserver|interface|network|ipv[46])\\w*" +
    "|ilo|drac|imm|xcc|cimc|oob|mgmt|pwd?|user(name)?|login|drives?|devices?|ssd|hdd|storage|partition|boot|root" +
    "|ip|addr(ess)?|mac|nic|eth|lacp|mtu|dns|ntp|dhcp|gw|mask|prefix|cidr|routes?|port)s?\\d*$",
);

const FIELD_NAMES: FieldNames = [
  [/^name$/, "hostname"],
  [/^interfaces\[0\]\.ip$/, "ip_address"],
  [/^interfaces\[0\]\.vlan$/, "vlan_id"],
  [/^interfaces\[0\]\./, ""],
  [/^nameServers.*/, "nameservers"],
  [/^labels.*/, "labels"],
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
  if (!length || length > 32) return fault("netmask", "is not a netmask such as 255.255.255.0");
  if (inline && Number(inline) !== length) return fault("netmask", "disagrees with the prefix length in ip_address");
  return inline ? address : `${host}/${length}`;
}

function labelsOf(cell: string, fault: Fault): Record<string, string> {
  const pairs = cell
    .split(/[|,;\n]/)
    .filter((pair) => pair.trim())
    .map((pair) => pair.split("=").map((part) => part.trim()));
  if (pairs.some((pair) => pair.length !== 2)) fault("labels", "must be key=value pairs separated by |");
  else if (new Set(pairs.map(([key]) => key)).size < new Set(pairs.map(String)).size) {
    fault("labels", "gives one key two values");
  }
  return Object.fromEntries(pairs.filter((pair) => pair.length === 2));
}

/** Spreadsheets may write 40 as 40.0. Other text is passed on, to be refused. */
function numberIn(cell: string | undefined): number | string | undefined {
  return cell && /^\d+(\.0+|,00?)?$/.test(cell) ? parseInt(cell) : cell;
}

const IPMI_PORT = 623;

/** EKS Anywhere tries Redfish first on a bare IP; Rufio still falls back to IPMI. */
function bmcAddressOf({ bmc_ip: cell, bmc_port: portCell }: Row<Column>["cells"], fault: Fault): string | undefined {
  if (!cell) return undefined;
  const host = isIPv6(cell) ? `[${cell}]` : cell;
  const plain = isIP(cell) ? `redfish://${host}` : cell;
  if (!portCell) return plain;
  const port = numberIn(portCell);
  if (typeof port !== "number" || port < 1 || port > 65_535)
    return fault("bmc_port", "must be a number from 1 to 65535") ?? plain;
  if (!parseBmcAddress(plain)) return plain;
  const [, scheme, name, own, path] = /^(.+?:\/\/)?(\[.*?\]|[^:/]*)(?::(\d+))?(.*)$/s.exec(host) ?? [];
  if (own) return Number(own) === port ? plain : (fault("bmc_port", "disagrees with the port in bmc_ip") ?? plain);
  return `${scheme ?? (port === IPMI_PORT ? "ipmi://" : "redfish://")}${name}:${port}${path}`;
}

function entryOf(file: string, { line, cells, hidesSubject }: Row<Column>, problems: Problem[]): Entry {
  const password = cells.bmc_password;
  for (const column of Object.keys(cells) as Column[]) cells[column] = cells[column]?.trim();
  const name = cells.hostname?.toLowerCase() ?? "";
  const subject = hidesSubject ? undefined : subjectOf(name);
  const fault: Fault = (field, message) => void problems.push({ file, line, subject, field, message });
  if (CUT_OFF_DISK.test(cells.disk ?? "")) fault("disk", `${JSON.stringify(cells.disk)} seems cut off`);
  const ip = addressOf(cells, fault);
  const vlan = numberIn(cells.vlan_id);
  const bmc = { address: bmcAddressOf(cells, fault), username: cells.bmc_username, password };
  return {
    name,
    subject,
    isImported: true,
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

/** Why an unknown column deserves a warning. One such as `notes` does not. */
function doubtAbout(heading: string): string | undefined {
  const nearest = nearestTo(heading, [...HEADINGS.keys()]);
  if (nearest?.isClose) return `did you mean ${HEADINGS.get(nearest.name)}?`;
  const words = heading.replace(/([a-z]{2})(?=[A-Z])/g, "$1 ").split(/[^a-z0-9]+/i);
  if (!words.some((word) => TELLING_WORDS.test(word.toLowerCase()))) return undefined;
  return "it looks like BMC, disk or network data, which `overrides` can give";
}

/** The machines in EKS Anywhere's hardware.csv. */
export function importHardwareCsv(file: string, text: string, problems: Problem[], warn: Warn): Entry[] {
  const { headerLine, unknown, rows } = readTable(file, text, COLUMNS, problems);
  // If no row is valid, the header may include the first row and its password, so no heading is quoted.
  for (const heading of rows.length > 0 ? new Set(unknown) : []) {
    const doubt = doubtAbout(heading);
    const shown = /^[\p{L}\w ()#./:-]{1,60}$/u.test(heading)
      ? `the column "${heading}"`
      : "a column with symbols in its heading";
    const message = `${shown} is not read; ${doubt}`;
    if (doubt) warn({ file, line: headerLine, message });
  }
  return rows.map((row) => entryOf(file, row, problems));
}
