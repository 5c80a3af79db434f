import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { refuse } from "./problems";

/** What a byte that is not UTF-8 becomes. Readers refuse it in the values that they use, and nowhere else. */
export const UNREADABLE = "\ufffd";
export const NOT_UTF8 = "has a character that is not UTF-8; save the file as UTF-8";

/** `.xlsx` and `.ods` are ZIP archives, and `.xls` is a compound file. */
const WORKBOOK_SIGNATURES = ["504b0304", "d0cf11e0"];

/** The text of a file: UTF-8, unless a byte order mark names another encoding. */
export function textOf(file: string, bytes: Buffer): string {
  if (WORKBOOK_SIGNATURES.includes(bytes.toString("hex", 0, 4))) {
    refuse({ file, message: "is a workbook or an archive, not text; in the spreadsheet, save as CSV UTF-8" });
  }
  const text = legacyHookDecode(bytes);
  if (text.includes("\0")) refuse({ file, message: "has NUL bytes, so it is not UTF-8 text; save it as UTF-8" });
  return text;
}

/** Gives the text of a user's file, or refuses it. */
export type ReadText = (file: string) => string;
