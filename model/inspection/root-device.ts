import { refuse, someNames } from "../common/problems";
import { wholeDisk } from "../common/values";
import { parseBmcAddress } from "../machine/bmc-address";
import { allHold, Disk, HardwareDetails, isWithin, Match, rangeOf, RootDeviceHints } from "../machine/details";
import { Machine } from "../machine/machine";

type Profile = NonNullable<Machine["hardwareProfile"]>;

const PROFILE_HINTS: Record<Profile, RootDeviceHints> = {
  unknown: { deviceName: "/dev/sda" },
  libvirt: { deviceName: "/dev/vda" },
  openstack: { deviceName: "/dev/vdb" },
  dell: { hctl: "0:0:0:0" },
  "dell-raid": { hctl: "0:2:0:0" },
  empty: {},
};

/** The profile that Metal3 assumes for a host that names none. */
export function defaultProfileOf(bmcAddress: string = ""): Profile {
  return parseBmcAddress(bmcAddress)?.driver === "libvirt" ? "libvirt" : "unknown";
}

/** Metal3 takes empty text and a zero size as no hint. */
function stated(hints: RootDeviceHints = {}): RootDeviceHints | undefined {
  const entries = Object.entries(hints).filter(([, value]) => value || value === false);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

const bareWwn = (wwn: string): string => wwn.toLowerCase().replace(/^(0x|naa\.|eui\.)/, "");

/** The link that udev makes for a WWN. The first half of a 128-bit one names a RAID controller, not a disk. */
function wwnPath({ wwn, wwnWithExtension, wwnVendorExtension = "" }: Disk): string | undefined {
  const id = (wwnWithExtension || (wwn ? wwn + bareWwn(wwnVendorExtension) : "")).toLowerCase();
  if (/^eui\.([0-9a-f]{16}){1,2}$/.test(id)) return `/dev/disk/by-id/nvme-${id}`;
  return /^([235][0-9a-f]{15}|6[0-9a-f]{31})$/.test(bareWwn(id)) ? `/dev/disk/by-id/wwn-0x${bareWwn(id)}` : undefined;
}

export function namesOf(disk: Disk): string[] {
  return [disk.name ?? [], disk.alternateNames ?? []].flat().filter(Boolean);
}

export function stablePath(disk: Disk): string | undefined {
  const under = (folder: string): string | undefined => namesOf(disk).find((name) => name.startsWith(folder));
  return under("/dev/disk/by-id/") ?? wwnPath(disk) ?? under("/dev/disk/by-path/");
}

function hasName(disk: Disk, name: string): Match {
  if (namesOf(disk).includes(name) || wwnPath(disk) === name) return true;
  // Sources list only some of a disk's links, but a disk has one kernel name.
  const family = (path: string): string | undefined => /^\/dev\/disk\/by-path\/|^\/dev\/(?!disk\/)/.exec(path)?.[0];
  return family(name) && namesOf(disk).some((known) => family(known) === family(name)) ? false : undefined;
}

function satisfies(disk: Disk, hints: RootDeviceHints, disks: Disk[]): Match {
  const matches: Match[] = [];
  const compare = (
    key: keyof Disk & keyof RootDeviceHints,
    trueCondition: (fact: string, hint: string) => boolean,
  ): void => {
    if (hints[key] === undefined) return;
    // Where a source gives an address or WWN for some disks, the others have none.
    const hasNone = /^(hctl|wwn)/.test(key) && disks.some((other) => other[key]);
    const fact = String(disk[key] ?? "");
    matches.push(fact ? trueCondition(fact, String(hints[key])) : hasNone ? false : undefined);
  };
  for (const key of ["hctl", "serialNumber", "rotational"] as const) compare(key, (fact, hint) => fact === hint);
  for (const key of ["model", "vendor"] as const) compare(key, (fact, hint) => fact.includes(hint));
  for (const key of ["wwn", "wwnWithExtension", "wwnVendorExtension"] as const) {
    compare(key, (fact, hint) => bareWwn(fact) === bareWwn(hint));
  }
  if (hints.deviceName) matches.push(hasName(disk, hints.deviceName));
  if (hints.minSizeGigabytes) {
    matches.push(isWithin(rangeOf(disk.sizeBytes, disk.sizeBytesRange), hints.minSizeGigabytes * 2 ** 30));
  }
  return allHold(matches);
}

/** The device path, if the only hint is one that gives it directly. */
function pathInHints(hints: RootDeviceHints): string | undefined {
  const keys = Object.keys(hints);
  if (keys.length > 1) return undefined;
  return hints.deviceName ?? wwnPath(hints);
}

function choose(hints: RootDeviceHints, disks: Disk[] | undefined, fail: (why: string) => never): string {
  const spelled = pathInHints(hints);
  if (!disks) return spelled ?? fail('the disks are not known; give `details` or `inspect: "redfish"`');
  const list = (some: Disk[]): string =>
    someNames(
      some.map(
        ({ name, serialNumber }) => [name, serialNumber].find((id) => /^[\w/.:-]+$/.test(id ?? "")) ?? "unnamed",
      ),
    );
  const judged = disks.map((disk) => satisfies(disk, hints, disks));
  const matches = disks.filter((_, index) => judged[index] === true);
  const undecided = disks.filter((_, index) => judged[index] === undefined);
  const [match] = matches;
  if (matches.length > 1) fail(`${matches.length} disks match (${list(matches)}); add a serialNumber or wwn`);
  if (!match && undecided.length === 0) fail(`no disk matches; the machine has ${list(disks) || "none"}`);
  if (spelled && (hints.deviceName || !match)) return spelled;
  const identified = hints.serialNumber ?? hints.wwn ?? hints.wwnWithExtension ?? hints.deviceName ?? hints.hctl;
  if (!match || (undecided.length > 0 && !identified)) fail(`too little is known of ${list(undecided)} to decide`);
  // Kernel names follow the order in which disks answer, so they can swap between boots unless there is one disk.
  const path = stablePath(match) ?? hints.deviceName ?? (disks.length === 1 ? match.name : undefined);
  return path ?? fail(`${list(matches)} matches, but has no WWN or /dev/disk/ path that is the same at every boot`);
}

/** The disk that the machine's hints choose. Nothing, if it has no hints and its profile does not apply. */
export function rootDeviceOf(machine: Machine, details: HardwareDetails | undefined): string | undefined {
  const own = stated(machine.rootDeviceHints);
  const profile = machine.disks?.length ? undefined : machine.hardwareProfile;
  const hints = own ?? stated(profile && PROFILE_HINTS[profile]);
  if (!hints) return undefined;
  // A syntax error may have put a password in a hint, so only hints of a known form are shown.
  const shown = JSON.stringify(hints, (_key, hint: unknown) =>
    typeof hint === "string" && !/^(\/dev\/[\w/.:-]+|\d+(:\d+){3}|0x[0-9a-f]+)$/i.test(hint) ? "…" : hint,
  );
  const fail = (why: string): never =>
    refuse({
      field: own ? "rootDeviceHints" : "hardwareProfile",
      message: `cannot resolve ${shown}: ${why}. Or name the disk in \`disks\` instead`,
    });
  const path = choose(hints, details?.storage, fail);
  const { data, error } = wholeDisk.safeParse(path);
  return data ?? fail(`the result ${error?.issues[0]?.message}`);
}
