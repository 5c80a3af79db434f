import { readFileSync, statSync } from "node:fs";
import { textOf } from "../../model/common/encoding";
import { messageOf, refuse } from "../../model/common/problems";

const MAX_MEBIBYTES = 64;

/** The text of a user's file. */
export function readText(file: string): string {
  let bytes: Buffer | undefined;
  let fault = `is larger than the limit of ${MAX_MEBIBYTES} MiB`;
  try {
    const stats = statSync(file);
    // A pipe or a device may never end.
    if (!stats.isFile()) fault = "is not a file";
    else if (stats.size <= MAX_MEBIBYTES * 2 ** 20) bytes = readFileSync(file);
  } catch (error) {
    fault = `cannot be read: ${messageOf(error)}`;
  }
  return bytes ? textOf(file, bytes) : refuse({ file, message: fault });
}
