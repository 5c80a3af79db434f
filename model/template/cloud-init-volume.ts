import { MAX_SEED_FILE_BYTES } from "../network/cloud-init";

/**
 * cloud-init's NoCloud seed is an ISO 9660 volume labelled `cidata`. Every file has a fixed slot on it, so the machine
 * only fills in contents and sizes: it needs no mkfs and mounts nothing.
 */
const SECTOR = 2048;
const [DESCRIPTOR, TERMINATOR, LITTLE_PATH_TABLE, BIG_PATH_TABLE, ROOT] = [16, 17, 18, 19, 20];
/** ISO 9660 wants them in order. */
const FILES = ["meta-data", "network-config", "user-data", "vendor-data"];

export const SEED_BYTES = (FILES.length + 1) * MAX_SEED_FILE_BYTES;

export interface SeedVolume {
  /** Everything up to the end of the root directory. */
  header: Buffer;
  /** For each file, the offsets of its size field and of its contents. */
  files: { name: string; sizeAt: number; contentsAt: number }[];
}

/** ISO 9660 stores numbers in both byte orders. */
function writeBoth(buffer: Buffer, offset: number, width: number, value: number): void {
  buffer.writeUIntLE(value, offset, width);
  buffer.writeUIntBE(value, offset + width, width);
}

function directoryRecord(name: string, sector: number, isDirectory: boolean): Buffer {
  const record = Buffer.alloc(33 + (name.length | 1));
  record[0] = record.length;
  writeBoth(record, 2, 4, sector);
  writeBoth(record, 10, 4, isDirectory ? SECTOR : 0);
  record.set([100, 1, 1], 18); // 1 January 2000
  record[25] = isDirectory ? 2 : 0;
  writeBoth(record, 28, 2, 1);
  record[32] = name.length;
  record.write(name, 33);
  return record;
}

export function seedVolume(): SeedVolume {
  const header = Buffer.alloc((ROOT + 1) * SECTOR);
  const sector = (index: number): Buffer => header.subarray(index * SECTOR);
  const descriptor = sector(DESCRIPTOR);
  descriptor.write("\x01CD001\x01\0" + "LINUX".padEnd(32) + "cidata".padEnd(32), "latin1");
  writeBoth(descriptor, 80, 4, SEED_BYTES / SECTOR);
  writeBoth(descriptor, 120, 2, 1); // volumes in the set
  writeBoth(descriptor, 124, 2, 1); // this one's number
  writeBoth(descriptor, 128, 2, SECTOR);
  writeBoth(descriptor, 132, 4, 10); // the path table's size
  descriptor.writeUInt32LE(LITTLE_PATH_TABLE, 140);
  descriptor.writeUInt32BE(BIG_PATH_TABLE, 148);
  directoryRecord("\0", ROOT, true).copy(descriptor, 156);
  descriptor.write(" ".repeat(623) + "2000010100000000\0".repeat(2) + "0000000000000000\0".repeat(2) + "\x01", 190);
  sector(TERMINATOR).write("\xffCD001\x01", "latin1");
  sector(LITTLE_PATH_TABLE).set([1, 0, ROOT, 0, 0, 0, 1, 0]);
  sector(BIG_PATH_TABLE).set([1, 0, 0, 0, 0, ROOT, 0, 1]);

  let next = ROOT * SECTOR;
  for (const selfOrParent of ["\0", "\x01"]) next += directoryRecord(selfOrParent, ROOT, true).copy(header, next);
  const files = FILES.map((name, index) => {
    const file = { name, sizeAt: next + 10, contentsAt: (index + 1) * MAX_SEED_FILE_BYTES };
    // Linux shows NAME.;1 as name.
    next += directoryRecord(`${name.toUpperCase()}.;1`, file.contentsAt / SECTOR, false).copy(header, next);
    return file;
  });
  return { header, files };
}
