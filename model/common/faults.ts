import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { Problem } from "./problems";
import { nearestTo } from "./spelling";

/** What a schema found wrong. The user's own text is kept out of `message`, since it cannot always be shown. */
export interface Fault {
  /** Such as `interfaces[0].mac`. */
  field: string;
  message: string;
  /** The text that was refused. */
  text?: string;
  /** Set if it is the field's key that was refused. */
  key?: { around: string; isUnknown: boolean; couldBeSecret: boolean; nearest?: string };
}

export const faultAt = (path: PropertyKey[], message: string): Fault => ({ field: toDotPath(path), message });

/** Matches the usual field names of file formats: `bootMACAddress`, `next-hop-address`, `ipv4`. */
const FIELD_LIKE = /^[a-z][a-zA-Z_-]{0,40}[46]?$/;

function unknownKey(path: PropertyKey[], key: string, known: string[], isEmpty: boolean): Fault {
  const nearest = nearestTo(key, known);
  // In `{ password: a,b }`, YAML takes the end of the password for a key with no value.
  const couldBeSecret = !nearest?.isClose && (isEmpty || known.includes("password") || !FIELD_LIKE.test(key));
  const about = { around: toDotPath(path), isUnknown: true, couldBeSecret, nearest: nearest?.name };
  return { ...faultAt([...path, key], ""), key: about };
}

/** zod's final issues omit their schema, so the known keys are noted while it runs, under the issue's `keys`. */
const unknownKeyFaults = new WeakMap<string[], (path: PropertyKey[]) => Fault[]>();

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
    const { keys, input } = issue;
    unknownKeyFaults.set(keys, (path) => keys.map((key) => unknownKey(path, key, known, input?.[key] === undefined)));
  }
  return issue.input === undefined && issue.code !== "custom" ? "is required" : undefined;
}

function faultsOf(issue: z.core.$ZodIssue, prefix: PropertyKey[]): Fault[] {
  const path = [...prefix, ...issue.path];
  if (issue.code === "unrecognized_keys")
    return unknownKeyFaults.get(issue.keys)?.(path) ?? [faultAt(path, "has an unknown key")];
  if (issue.code === "invalid_key") {
    const key = { around: toDotPath(path.slice(0, -1)), isUnknown: false, couldBeSecret: true };
    return issue.issues.flatMap((inner) => faultsOf(inner, path)).map((fault) => ({ ...fault, key }));
  }
  if (issue.code === "invalid_union") {
    // The branch of the right type has the useful complaint.
    const fitting = issue.errors.filter((branch) => branch.some((e) => e.path.length > 0 || e.code !== "invalid_type"));
    if (fitting.length === 1) return fitting.flat().flatMap((inner) => faultsOf(inner, path));
  }
  return [{ ...faultAt(path, issue.message), text: issue.code === "custom" ? issue.params?.text : undefined }];
}

/** The value as the schema gives it, or else every fault. */
export function check<S extends z.ZodType>(schema: S, value: unknown): { data?: z.output<S>; faults: Fault[] } {
  // Asking for our own messages takes zod off its fast path, so that is done only for a value with faults.
  const { success, data } = schema.safeParse(value);
  if (success) return { data, faults: [] };
  const issues = schema.safeParse(value, { error: wordIssue }).error?.issues ?? [];
  return { faults: issues.flatMap((issue) => faultsOf(issue, [])) };
}

type Worded = Pick<Problem, "field" | "message">;

const suggestion = (nearest: string | undefined): string => (nearest ? `; did you mean ${nearest}?` : "");

/** Words a fault in a program's arguments. It may quote them, as secrets there are marked and redacted. */
export function quoted({ field, message, text, key }: Fault): Worded {
  if (key?.isUnknown) return { field, message: `is not a known argument${suggestion(key.nearest)}` };
  return { field, message: text === undefined ? message : `${JSON.stringify(text.slice(0, 100))} ${message}` };
}

/** Words a fault in a file without quoting it: bad syntax can put a password in any value or key. */
export function unquoted(fault: Fault): Worded {
  const { field, message } = aboutKey(fault);
  // The keys of a map such as `labels` are the user's text too.
  return { field: field?.replace(/\["(?![\w./-]+"\]).*/s, ""), message };
}

function aboutKey({ field, message, key }: Fault): Worded {
  if (!key) return { field, message };
  if (!key.isUnknown) return { field: key.around, message: `has a key that ${message}` };
  if (!key.couldBeSecret) return { field, message: `is not a known field${suggestion(key.nearest)}` };
  const advice = "If it is part of a password, put that in quotes";
  return {
    field: key.around,
    message: `has a key that is not a known field${suggestion(key.nearest) || "."} ${advice}`,
  };
}
