import { readFileSync, statSync } from "node:fs";
import { messageOf, refuse } from "./problems";

const MOST_MEBIBYTES = 64;

/** The text of a user's UTF-8 file, without a byte order mark. */
export function readText(file: string): string {
  let bytes: Buffer | undefined;
  try {
    if (statSync(file).size <= MOST_MEBIBYTES * 2 ** 20) bytes = readFileSync(file);
  } catch (error) {
    refuse({ file, message: `cannot be read: ${messageOf(error)}` });
  }
  if (!bytes) refuse({ file, message: `is larger than the limit of ${MOST_MEBIBYTES} MiB` });
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    refuse({ file, message: "is not UTF-8 text; save it as UTF-8" });
  }
}
