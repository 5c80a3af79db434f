import { Problem, refuse } from "../common/problems";
import { detailsOf } from "../inspection/recorded-details";
import { namesOf, stablePath } from "../inspection/root-device";
import { Disk } from "../machine/details";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { IgnitionPart } from "./ignition";
import { DiskSetup, PoolArgs } from "./schema";

type Disks = Pick<PoolArgs, "diskSetup" | "disks">;

interface DataDisk {
  id: string;
  label: string;
  /** Absent for swap. */
  mountPath?: string;
}

const SWAP_TYPE = "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F";

function dataDiskOf(setup: DiskSetup): DataDisk {
  if (setup.type === "etcd") return { id: setup.etcd.platformDiskID, label: "etcd", mountPath: "/var/lib/etcd" };
  if (setup.type === "swap") return { id: setup.swap.platformDiskID, label: "swap" };
  const { platformDiskID, mountPath } = setup.userDefined;
  return { id: platformDiskID, label: platformDiskID.replace(/[^A-Za-z0-9]/g, ""), mountPath };
}

export function diskSetupProblems(role: string, { diskSetup, disks }: Disks): Problem[] {
  const seen = new Set<string>(["label root", "label oem", "label state", "label efi-system"]);
  return diskSetup.flatMap((setup, index) => {
    const { id, label, mountPath } = dataDiskOf(setup);
    const marks = [
      `platformDiskID ${id}`,
      `label ${label.toLowerCase()}`,
      `disk ${disks[id] ?? id}`,
      `mountPath ${mountPath}`,
    ];
    const repeated = marks.find((mark) => seen.has(mark));
    for (const mark of marks) seen.add(mark);
    const messages = [
      setup.type === "etcd" && role !== "master" && "an etcd disk is only for the control plane",
      setup.type === "swap" && role === "master" && "a swap disk is not for the control plane",
      !label && "its platformDiskID needs a letter or digit",
      repeated && `its ${repeated} is taken`,
      !Object.hasOwn(disks, id) && `the pool's \`disks\` must say which device "${id}" is`,
      disks[id] === 0 && "disk 0 is the OS disk",
    ];
    return messages.flatMap((message) => (message ? [{ field: `diskSetup[${index}]`, message }] : []));
  });
}

/** A path's naming scheme. Different paths of one scheme are different disks; across schemes they may be the same. */
const familyOf = (device: string): string => /^\/dev\/disk\/(by-id\/[a-z]+-|[^/]+\/)/.exec(device)?.[0] ?? "/dev/";

function deviceOf(hardware: HardwareObject, id: string, disk: number | string | undefined): string {
  const devices = (hardware.spec?.disks ?? []).map(({ device }) => device);
  const [os = "", device] = [devices[0], typeof disk === "number" ? devices[disk] : disk];
  const fail = (message: string): never => refuse({ field: `disks.${id}`, message });
  if (!device) return fail(`the Hardware has no disk ${disk}`);
  const known = (name: string): Disk | undefined =>
    detailsOf(hardware)?.storage?.find((each) => namesOf(each).includes(name));
  const isPartition =
    device.startsWith(os) && (/\d$/.test(os) ? /^(p|-part)\d+$/ : /^(-part)?\d+$/).test(device.slice(os.length));
  if (device === os || isPartition || (known(os) && known(os) === known(device))) fail(`${device} is the OS disk`);
  if (familyOf(device) !== familyOf(os) && !(known(os) && known(device))) {
    fail(`${device} could be another name of the OS disk ${os}. Name both the same way, or give the machine's details`);
  }
  // Flatcar's kernel may number the disks differently from the installer's.
  const details = known(device);
  return (details && stablePath(details)) ?? device;
}

/** As systemd-escape --path does, for the characters that a mount path may have here. */
const unitNameOf = (path: string): string =>
  path.slice(1).replaceAll("-", "\\x2d").replace(/^\./, "\\x2e").replaceAll("/", "-");

/** Wipes, formats and mounts a machine's data disks. It refuses one that is, or could be, the OS disk. */
export function dataDisks({ diskSetup, disks }: Disks, hardware: HardwareObject): IgnitionPart[] {
  const devices = new Set<string>();
  return diskSetup.map(dataDiskOf).map(({ id, label, mountPath }) => {
    const device = deviceOf(hardware, id, disks[id]);
    if (devices.has(device)) refuse({ field: `disks.${id}`, message: `${device} is used twice` });
    devices.add(device);
    const partition = `/dev/disk/by-partlabel/${label}`;
    const check = `systemd-fsck@${unitNameOf(partition)}.service`;
    const unit = mountPath
      ? {
          name: `${unitNameOf(mountPath)}.mount`,
          contents: `[Unit]\nRequires=${check}\nAfter=${check}\n\n[Mount]\nWhat=${partition}\nWhere=${mountPath}\nType=xfs\nOptions=defaults,prjquota\n\n[Install]\nRequiredBy=local-fs.target\n`,
        }
      : {
          name: `${unitNameOf(partition)}.swap`,
          contents: `[Swap]\nWhat=${partition}\n\n[Install]\nWantedBy=swap.target\n`,
        };
    return {
      storage: {
        disks: [
          { device, wipeTable: true, partitions: [{ label, number: 1, typeGuid: mountPath ? undefined : SWAP_TYPE }] },
        ],
        filesystems: [{ device: partition, format: mountPath ? "xfs" : "swap", label, wipeFilesystem: true }],
      },
      systemd: { units: [{ ...unit, enabled: true }] },
    };
  });
}
