/** Folders in which udev, and multipath's rules for it, name a partition `<disk>-part<n>`. */
export const LINK_FOLDERS = ["/dev/disk/", "/dev/mapper/"];

const PARTITIONS = [
  /^\/dev\/(sd|vd|xvd|hd|dasd)[a-z]+\d+$/,
  // NVMe, MMC, md, loop and multipath by WWID.
  /^\/dev\/(?!disk\/).*\dp\d+$/,
  /^\/dev\/(disk|mapper)\/.*[-_]part(\d+$|\/)/,
  // Red Hat's names for multipath.
  /^\/dev\/mapper\/mpath[a-z]+\d+$/,
  /^\/dev\/disk\/by-id\/(dm-uuid-part\d+-|dm-name-mpath[a-z]+\d+$)/,
  /^\/dev\/disk\/by-(partuuid|partlabel|uuid|label)\//,
];

export function isPartition(device: string): boolean {
  return PARTITIONS.some((pattern) => pattern.test(device));
}

/** The kernel and mdadm put a `p` after a name that ends in a digit. */
export function partitionOf(disk: string, number: number): string {
  const isLink = LINK_FOLDERS.some((folder) => disk.startsWith(folder));
  return `${disk}${isLink ? "-part" : /\d$/.test(disk) ? "p" : ""}${number}`;
}
