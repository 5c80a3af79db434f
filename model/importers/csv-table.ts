import { CsvError, parse } from "csv-parse/sync";
import { Problem, refuse, refuseAny } from "../problems";
import { limitMachines } from "./entry";

export interface Columns<C extends string> {
  /** The column that a heading stands for, if any. */
  named: (heading: string) => C | undefined;
  required: C[];
}

export interface Row<C extends string> {
  line: number;
  /** Only those that are not empty. */
  cells: Partial<Record<C, string>>;
}

const DELIMITERS = [",", ";", "\t", "|"];
const MOST_TITLE_LINES = 50;
const MOST_LINES = 2 ** 20;

function findHeader<C extends string>(lines: string[], columns: Columns<C>): [number, string] | undefined {
  let best: [number, string] | undefined;
  let most = 1;
  lines.slice(0, MOST_TITLE_LINES).forEach((line, index) => {
    for (const delimiter of DELIMITERS) {
      const known = new Set(line.split(delimiter, 1000).flatMap((heading) => columns.named(heading) ?? [])).size;
      if (known > most) [best, most] = [[index, delimiter], known];
    }
  });
  return best;
}

function parseRecords(file: string, lines: string[], start: number, delimiter: string): [number, string[]][] {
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

/** The rows under the header of a table that a spreadsheet saved. Rows of the wrong length go to `problems`. */
export function readTable<C extends string>(
  file: string,
  text: string,
  columns: Columns<C>,
  problems: Problem[],
): Row<C>[] {
  const lines = text.split(/\r*\n|\r/, MOST_LINES + 2);
  if (lines.length > MOST_LINES + 1) refuse({ file, message: `has more than the limit of ${MOST_LINES} lines` });
  const [start, delimiter] =
    findHeader(lines, columns) ?? refuse({ file, message: `has no header row naming ${columns.required.join(", ")}` });
  limitMachines(lines.slice(start + 1).filter((line) => /\w/.test(line)).length, file);
  const [[, headings] = [0, []], ...records] = parseRecords(file, lines, start, delimiter);
  const header = headings.map(columns.named);
  const inHeader = (message: string) => (field: C) => ({ file, line: start + 1, field, message });
  const repeated = new Set(header.filter((column, index): column is C => !!column && header.indexOf(column) < index));
  refuseAny([
    ...columns.required.filter((column) => !header.includes(column)).map(inHeader("this column is missing")),
    ...[...repeated].map(inHeader("this column appears twice")),
  ]);

  const width = headings.findLastIndex(Boolean) + 1;
  const lastColumnFilled = records.slice(0, -1).every(([, cells]) => cells[width - 1]);
  return records.flatMap(([line, values]) => {
    const fault = (message: string): [] => (problems.push({ file, line, message }), []);
    const counts = `has ${values.length} cells where the header has ${width}`;
    if (values.length < width) return fault(`${counts}; the row is cut off or is not a machine`);
    if (values.slice(width).some(Boolean)) return fault(`${counts}; put quotes around a cell with a separator in it`);
    if (line === lines.length && records.length > 1 && lastColumnFilled && !values[width - 1]) {
      return fault("seems cut off before its last cell; if that is meant to be empty, end the line");
    }
    if (header.every((column, index) => !column || columns.named(values[index] ?? "") === column)) return [];
    const cells: Row<C>["cells"] = {};
    header.forEach((column, index) => {
      if (column && values[index]?.trim()) cells[column] = values[index];
    });
    return { line, cells };
  });
}
