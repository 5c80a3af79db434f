import * as z from "zod";
import { NOT_UTF8, UNREADABLE } from "../common/encoding";
import { check, faultAt, unquoted } from "../common/faults";
import { isObject, JsonObject } from "../common/json";
import { refuse, refuseAny } from "../common/problems";
import { limitEntries, yamlValues } from "../common/yaml";
import { lineFinder, pairsNamed, YamlNode, yamlTree } from "../common/yaml-tree";
import { Entry, FieldNames, pathOf, renameField } from "./entry";

/** A YAML mapping that knows where its fields were written. Empty fields are `undefined`, as Kubernetes drops them. */
export interface YamlDocument {
  file: string;
  value: JsonObject;
  /** The line of a field such as `spec.disks[0]`, or of the nearest one around it; or that of `part` of its text. */
  lineOf: (field: string, part?: string) => number;
  /** Whether its file has a byte that is not UTF-8. */
  isGarbled: boolean;
}

function offsetOf(root: YamlNode | undefined, field: string): number {
  let node = root;
  let start = root;
  for (const step of pathOf(field)) {
    const [key, value] = pairsNamed(node, step)[0] ?? [];
    node = value ?? node?.items?.[Number(step)];
    start = key ?? node ?? start;
  }
  return start?.offset ?? 0;
}

/** The documents of a YAML or JSON text. `lineAt` turns its line numbers into the file's. */
export function parseDocuments(file: string, given: string, lineAt: (line: number) => number = Number): YamlDocument[] {
  limitEntries(given, file);
  // Files that were joined with `cat` keep their byte order marks.
  const text = given.replace(/\r{1,2}\n|\r/g, "\n").replace(/^\ufeff/gm, "");
  const isGarbled = text.includes(UNREADABLE);
  // Line numbers are needed only for errors, so they are worked out on first use.
  let places: { roots: YamlNode[]; lineOf: (offset: number) => number } | undefined;
  return yamlValues(text, { file, lineAt }).flatMap((value, index) => {
    const lineOf = (field: string, part: string = ""): number => {
      places ??= { roots: yamlTree(text, { file, lineAt }), lineOf: lineFinder(text) };
      const offset = offsetOf(places.roots[index], field);
      return lineAt(places.lineOf(Math.max(offset, text.indexOf(part, offset))));
    };
    const whole = { file, value: {}, lineOf, isGarbled };
    if (value === null) return [];
    if (Array.isArray(value) && value.every(isObject)) return value.map((item, at) => partOf(whole, `[${at}]`, item));
    return isObject(value) ? { ...whole, value } : refuse({ file, line: lineOf(""), message: "is not a YAML mapping" });
  });
}

export function valueAt(whole: unknown, field: string): unknown {
  return pathOf(field).reduce(
    (value, step) => (Object.hasOwn(Object(value), step) ? Object(value)[step] : undefined),
    whole,
  );
}

/** The mapping at `field`, as a document of its own. */
export function partOf(document: YamlDocument, field: string, value: unknown): YamlDocument {
  if (!isObject(value)) refuse({ ...placeIn(document)(field), message: "must be a mapping" });
  return { ...document, value, lineOf: (inner, part) => document.lineOf(`${field}.${inner}`, part) };
}

export function placeIn(document: YamlDocument, names: FieldNames = []): Entry["placeOf"] {
  return (argument) => {
    const field = renameField(argument, names);
    return { file: document.file, line: document.lineOf(field), field };
  };
}

/** The paths of the texts that have a byte that is not UTF-8. */
function garbledIn(value: unknown, path: PropertyKey[] = []): PropertyKey[][] {
  if (typeof value === "string") return value.includes(UNREADABLE) ? [path] : [];
  if (Array.isArray(value)) return value.flatMap((item, index) => garbledIn(item, [...path, index]));
  return Object.entries(isObject(value) ? value : {}).flatMap(([key, inner]) => garbledIn(inner, [...path, key]));
}

/** Validates a document, and reports each fault with its line. A field counts as used if the schema keeps it. */
export function parseDocument<S extends z.ZodType>(schema: S, document: YamlDocument, subject?: string): z.output<S> {
  const { file, lineOf, isGarbled } = document;
  const { data, faults } = check(schema, document.value);
  const garbled = (field: string): boolean => {
    const value = valueAt(document.value, field);
    return isGarbled && typeof value === "string" && value.includes(UNREADABLE);
  };
  const kept = isGarbled ? garbledIn(data).map((path) => faultAt(path, NOT_UTF8)) : [];
  refuseAny(
    [...faults, ...kept].map((fault) => ({
      file,
      subject,
      ...unquoted(fault),
      line: lineOf(fault.field, garbled(fault.field) ? UNREADABLE : ""),
      ...(garbled(fault.field) && !fault.key && { message: NOT_UTF8 }),
    })),
  );
  return data as z.output<S>;
}
