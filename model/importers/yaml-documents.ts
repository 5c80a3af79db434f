import * as yaml from "yaml";
import * as z from "zod";
import { isObject, JsonObject } from "../json";
import { collect, InputError, Problem, refuse, refuseAny } from "../problems";
import * as values from "../values";
import { Entry, FieldNames, pathOf, renameField } from "./entry";

/** A YAML mapping that knows where its fields were written. Empty fields are left out, as Kubernetes does. */
export interface YamlDocument {
  file: string;
  value: JsonObject;
  /** The line of a field such as `spec.disks[0]`, or of the nearest one around it. */
  lineOf: (field: string) => number;
}

const MOST_ALIAS_USES = 100_000;

function offsetOf(root: unknown, field: string): number {
  const { isMap, isNode, isSeq } = yaml;
  let node = root;
  let start = root;
  for (const step of pathOf(field)) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    start = pair?.key ?? node ?? start;
  }
  return (isNode(start) && start.range?.[0]) || 0;
}

function tidy(document: yaml.Document, fault: (offset: number, message: string) => void): void {
  const { isScalar, visit } = yaml;
  visit(document, {
    // The library's own check for repeated keys takes quadratic time.
    Map(_key, map) {
      const seen = new Set<unknown>();
      for (const { key } of map.items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) fault(key.range?.[0] ?? 0, "repeats a key; is a --- or a - missing above it?");
        seen.add(key.value);
      }
      map.items = map.items.filter(({ value }) => value !== null && !(isScalar(value) && value.value === null));
    },
    // A password 0123, a version 1.10 or a WWN 0x5000… would lose digits as a number.
    Scalar(_key, scalar) {
      if (typeof scalar.value === "number" && String(scalar.value) !== scalar.source) scalar.value = scalar.source;
    },
  });
}

/** The documents of a YAML or JSON text. `lineAt` turns its line numbers into the file's. */
export function parseDocuments(file: string, text: string, lineAt: (line: number) => number = Number): YamlDocument[] {
  const lineCounter = new yaml.LineCounter();
  const lineOf = (offset: number): number => lineAt(lineCounter.linePos(offset).line);
  const problems: Problem[] = [];
  const fault = (offset: number, message: string): [] => (problems.push({ file, line: lineOf(offset), message }), []);
  const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  const documents = yaml.parseAllDocuments(text.replace(/\r\n?/g, "\n"), options).flatMap((document) => {
    // The library's messages quote the text, which may hold a password.
    const [syntax] = document.errors;
    if (syntax) return fault(syntax.pos[0], `is not valid YAML (${syntax.code})`);
    tidy(document, fault);
    const start = offsetOf(document.contents, "");
    let value: unknown;
    try {
      value = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MOST_ALIAS_USES }) ?? null));
    } catch {
      return fault(start, "has an alias (*name) that is undefined, circular or used too often");
    }
    if (value === null) return [];
    const whole = {
      file,
      value: { items: value },
      lineOf: (field: string) => lineOf(offsetOf(document.contents, field)),
    };
    if (Array.isArray(value) && value.every(isObject)) return value.map((item, at) => partOf(whole, `[${at}]`, item));
    return isObject(value) ? { ...whole, value } : fault(start, "is not a YAML mapping");
  });
  refuseAny(problems);
  return documents;
}

/** The mapping at `field`, as a document of its own. */
export function partOf(document: YamlDocument, field: string, value: unknown): YamlDocument {
  if (!isObject(value)) refuse({ ...placeIn(document)(field), message: "must be a mapping" });
  return { file: document.file, value, lineOf: (inner) => document.lineOf(`${field}.${inner}`) };
}

export function placeIn(document: YamlDocument, names: FieldNames = []): Entry["placeOf"] {
  return (argument) => {
    const field = renameField(argument, names);
    return { file: document.file, line: document.lineOf(field), field };
  };
}

/** Checks a document, and refuses it with the line of every fault. */
export function parseDocument<S extends z.ZodType>(schema: S, document: YamlDocument, subject?: string): z.output<S> {
  const problems: Problem[] = [];
  const value = collect(problems, { subject }, () => values.parse(schema, document.value));
  if (problems.length === 0) return value as z.output<S>;
  throw new InputError(problems.map((problem) => ({ ...problem, ...placeIn(document)(problem.field ?? "") })));
}

/** Kubernetes reads YAML 1.1, where `yes` and `off` are booleans too. */
export const yamlBoolean = z.union([z.boolean(), z.stringbool()], { error: "must be true or false" });
