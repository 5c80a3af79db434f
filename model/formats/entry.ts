import { JsonObject } from "../common/json";
import { Problem, refuse } from "../common/problems";
import { hostName, MAX_MACHINES } from "../common/values";

/** One machine as its source gives it, not yet checked. */
export interface Entry {
  name: string;
  args: JsonObject;
  /** The machine's name in messages. Absent if a syntax error may have put a password where the name belongs. */
  subject: string | undefined;
  /** Whether it comes from a file. No message quotes what a file says. */
  isImported: boolean;
  /** Where an argument, such as `interfaces[0].mac`, was written, and what it is called there. */
  placeOf: (field: string) => Pick<Problem, "file" | "line" | "field">;
  /** Its format requires a disk, which `defaults` or `overrides` may still supply. */
  needsDisk?: boolean;
}

export type Warn = (warning: Problem) => void;

/** A name from a file, if it has the form of one. In YAML, a line that is indented too far joins the value above it. */
export function subjectOf(name: unknown): string | undefined {
  return hostName.safeParse(typeof name === "number" ? String(name) : name).data;
}

export function limitMachines(count: number, file?: string): void {
  if (count <= MAX_MACHINES) return;
  refuse({ file, message: `has more than the limit of ${MAX_MACHINES} machines; split it between stacks` });
}

/** The steps of a field such as `a[0]["b.c"]`. */
export function pathOf(field: string): string[] {
  return [...field.matchAll(/\["((?:\\.|[^"\\])*)"\]|[^.[\]]+/g)].map(([step, quoted]) => quoted ?? step);
}

/** Translates argument names into a format's field names: the first pattern that matches is replaced. */
export type FieldNames = [RegExp, string][];

export function renameField(field: string, names: FieldNames): string {
  const name = names.find(([pattern]) => pattern.test(field));
  return name ? field.replace(...name) : field;
}
