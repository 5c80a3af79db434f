import { CsvError, parse } from "csv-parse/sync";
import { NOT_UTF8, UNREADABLE } from "../../common/encoding";
import { Problem, refuse, refuseAny } from "../../common/problems";
import { nearestTo } from "../../common/spelling";
import { limitMachines } from "../../formats/entry";

export interface Columns<C extends string> {
  /** The column that a heading stands for, if any. */
  named: (heading: string) => C | undefined;
  required: C[];
  /** The column that names a row in messages. */
  subject: C;
  /** Whether a cell can only belong to this column, which shows that no stray separator has shifted it. */
  isAnchor: (column: C, cell: string) => boolean;
}

export interface Row<C extends string> {
  line: number;
  /** Only those that are not empty. */
  cells: Partial<Record<C, string>>;
  /** Whether shifted cells may have put a password in the `subject` column. */
  hidesSubject: boolean;
}

export interface Table<C extends string> {
  headerLine: number;
  /** The headings that stand for no column. */
  unknown: string[];
  rows: Row<C>[];
}

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 50;
const MAX_LINES = 2 ** 20;
const MAX_COLUMNS = 16_384;
const SECRET_HEADING = /pass|pwd|\bpw\b|_pw|secret|token/i;
const QUOTE_IT = "put quotes around a cell with a separator in it";

function findHeader<C extends string>(lines: string[], columns: Columns<C>): [number, string] | undefined {
  let best: [number, string] | undefined;
  let most = 1;
  lines.slice(0, MAX_TITLE_LINES).forEach((line, index) => {
    for (const delimiter of DELIMITERS) {
      const known = new Set(line.split(delimiter, 1000).flatMap((heading) => columns.named(heading) ?? [])).size;
      if (known > most) [best, most] = [[index, delimiter], known];
    }
  });
  return best;
}

function parseRecords(file: string, lines: string[], start: number, delimiter: string): [number, string[]][] {
  const wide = lines.findIndex(
    (line) => line.length > MAX_COLUMNS && line.split(delimiter, MAX_COLUMNS + 1).length > MAX_COLUMNS,
  );
  if (wide >= 0) refuse({ file, line: wide + 1, message: `has more than the limit of ${MAX_COLUMNS} columns` });
  let next = start + 1;
  const records: [number, string[]][] = [];
  const keep = (cells: string[], { lines: read }: { lines: number }): null => {
    if (cells.some((cell) => cell.trim())) records.push([next, cells]);
    next = start + read + 1;
    return null;
  };
  try {
    const options = { delimiter, record_delimiter: "\n", trim: true, relax_column_count: true, relax_quotes: true };
    parse(lines.slice(start).join("\n"), { ...options, on_record: keep });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The library's own message quotes the cell, which may be a password.
    const cause = error.code === "CSV_QUOTE_NOT_CLOSED" ? "a quote is never closed" : "a quote is out of place";
    refuse({ file, line: next, message: `is not valid CSV: ${cause}` });
  }
  return records;
}

function headerFaults<C extends string>(header: (C | undefined)[], unknown: string[], required: C[]): Problem[] {
  const missing = (field: C): Problem => {
    const nearest = nearestTo(field, unknown);
    return { field, message: `this column is missing${nearest?.isClose ? `; is "${nearest.name}" meant?` : ""}` };
  };
  const repeated = new Set(header.filter((column, index): column is C => !!column && header.indexOf(column) < index));
  return [
    ...required.filter((column) => !header.includes(column)).map(missing),
    ...[...repeated].map((field) => ({ field, message: "this column appears twice" })),
  ];
}

/** The rows under the header of a table that a spreadsheet saved. Rows that cannot be read go to `problems`. */
export function readTable<C extends string>(
  file: string,
  text: string,
  columns: Columns<C>,
  problems: Problem[],
): Table<C> {
  const lines = text.split(/\r{0,2}\n|\r/, MAX_LINES + 2);
  if (lines.length > MAX_LINES + 1) refuse({ file, message: `has more than the limit of ${MAX_LINES} lines` });
  const [start, delimiter] =
    findHeader(lines, columns) ?? refuse({ file, message: `has no header row naming ${columns.required.join(", ")}` });
  limitMachines(lines.slice(start + 1).filter((line) => /\w/.test(line)).length, file);
  const [[, headings] = [0, []], ...records] = parseRecords(file, lines, start, delimiter);
  const header = headings.map(columns.named);
  const unknown = headings.filter((heading, index) => heading && !header[index]);
  refuseAny(headerFaults(header, unknown, columns.required).map((fault) => ({ file, line: start + 1, ...fault })));

  const width = headings.findLastIndex(Boolean) + 1;
  const secrets = headings.flatMap((heading, index) => (SECRET_HEADING.test(heading) ? index : []));
  const lastColumnFilled = header[width - 1] && records.slice(0, -1).every(([, cells]) => cells[width - 1]);
  const rows = records.flatMap(([line, values]) => {
    const fault = (message: string, field?: C): [] => (problems.push({ file, line, field, message }), []);
    const counts = `has ${values.length} cells where the header has ${width}`;
    if (values.length < width) return fault(`${counts}; the row is cut off or is not a machine`);
    const anchor = header.findLastIndex((column, index) => column && columns.isAnchor(column, values[index] ?? ""));
    // A separator in a password shifts the later cells to the right, so even an empty extra cell is suspect.
    const hasSlid = values.length > headings.length && secrets.some((at) => anchor < at && values[at + 1]);
    if (hasSlid || values.slice(width).some(Boolean)) return fault(`${counts}; ${QUOTE_IT}`);
    if (line === lines.length && records.length > 1 && lastColumnFilled && !values[width - 1]) {
      return fault("seems cut off before its last cell; if that is meant to be empty, add a line break");
    }
    if (header.every((column, index) => !column || columns.named(values[index] ?? "") === column)) return [];
    const garbled = header.find((column, index) => column && values[index]?.includes(UNREADABLE));
    if (garbled) return fault(`${NOT_UTF8} (in a spreadsheet, "CSV UTF-8")`, garbled);
    const cells: Row<C>["cells"] = {};
    header.forEach((column, index) => {
      if (column && values[index]?.trim()) cells[column] = values[index];
    });
    // A cell after a password is never trusted: a second mistake can shift the later cells back into place.
    const subject = header.indexOf(columns.subject);
    const hidesSubject = anchor < 0 || secrets.some((at) => at < subject || anchor < subject);
    return { line, cells, hidesSubject };
  });
  return { headerLine: start + 1, unknown, rows };
}
