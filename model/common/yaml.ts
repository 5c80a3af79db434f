import * as yaml from "js-yaml";
import { refuse } from "./problems";

// Kubernetes and Tinkerbell read YAML with Go's library, which lets quoted text and [lists] run on at any indentation.
// js-yaml 4 does too, where parsers that keep to YAML 1.2 give up.

const MAX_DEPTH = 64;
const MAX_ENTRIES = 3_000_000;
const MAX_REPEATED_VALUES = 1_000_000;
const MAX_REPEATED_MEBIBYTES = 16;

const TOO_DEEP = `is nested deeper than the limit of ${MAX_DEPTH} levels`;
const TOO_REPEATED =
  `has aliases (*name) that repeat more than the limit of ${MAX_REPEATED_VALUES} values ` +
  `or ${MAX_REPEATED_MEBIBYTES} MiB of text`;
export const BROKEN_LIST = "is not valid YAML: a comma or bracket is missing or out of place";
const QUOTE_IT = "put quotes around a value that starts with";

/** The library's own messages quote the text, which may hold a password. */
const CAUSES: [RegExp, string][] = [
  [/^nesting/, TOO_DEEP],
  [/^merge keys|^abnormal merge/, TOO_REPEATED],
  [/^duplicated/, "repeats a key; is a --- or a - missing above it?"],
  [/alias|anchor/, `is not valid YAML: an alias or anchor is wrong; ${QUOTE_IT} * or &`],
  [/\btag\b/, `is not valid YAML: a tag is unknown; ${QUOTE_IT} !`],
  [/^tab /, "is not valid YAML: it is indented with a tab"],
  [/quoted scalar/, "is not valid YAML: a quote above is never closed"],
  [/flow collection|found ','/, BROKEN_LIST],
  [/escape|hexadecimal/, "is not valid YAML: a \\ in double quotes must be written \\\\"],
  [/non-printable|null byte|JSON character/, "is not valid YAML: it has a control character"],
  [/^cannot merge/, "is not valid YAML: << needs a mapping"],
  [/^/, "is not valid YAML: check the indentation, and put quotes around a value with : # @ or % in it"],
];

/** Characters left by copying YAML from a web page. The parser fails on their line, or on the next. */
const PASTED: [RegExp, string][] = [
  [/^```/m, "is not valid YAML: remove the ``` lines around it"],
  [/(^ *|:)\u00a0/m, "is not valid YAML: it has a no-break space where a plain one is needed"],
  [/^\s*\/\//m, "is not valid YAML: a comment starts with #, not //"],
];

/** Where a text comes from. `lineAt` turns its line numbers into the file's. */
export interface Source {
  file?: string;
  lineAt?: (line: number) => number;
}

interface Size {
  values: number;
  characters: number;
}

type Listener = (event: yaml.EventType, state: yaml.State) => void;

/** Counts what aliases would expand to while parsing, so that an alias bomb is refused before it is expanded. */
function aliasCounter(stop: (line: number, message: string) => never): Listener {
  const sizes = new Map<object, Size>();
  const total: Size = { values: 0, characters: 0 };
  const add = (to: Size, value: unknown, depth: number, line: number): void => {
    const size = sizeOf(value, depth, line);
    to.values += size.values;
    to.characters += size.characters;
  };
  const sizeOf = (value: unknown, depth: number, line: number): Size => {
    if (typeof value !== "object" || value === null) return { values: 1, characters: String(value).length };
    const known = sizes.get(value);
    if (known) return known;
    if (depth > MAX_DEPTH) stop(line, TOO_DEEP);
    const size = { values: 1, characters: Array.isArray(value) ? 0 : Object.keys(value).join("").length };
    for (const inner of Object.values(value)) add(size, inner, depth + 1, line);
    sizes.set(value, size);
    return size;
  };
  let previous: yaml.EventType = "open";
  return (event, { kind, result, line }) => {
    // An alias is the one node with a value and no kind. The parser may close a node twice.
    if (event === "close" && previous === "open" && kind === null && result !== null) {
      add(total, result, 0, line + 1);
      if (total.values > MAX_REPEATED_VALUES || total.characters > MAX_REPEATED_MEBIBYTES * 2 ** 20) {
        stop(line + 1, TOO_REPEATED);
      }
    }
    previous = event;
  };
}

/** Refuses a text with too many lines and list items, before the parser allocates memory for each. */
export function limitEntries(text: string, file: string): void {
  const starts = /\r\n?|[\n,[{]|- /g;
  for (let count = 1; starts.test(text); count++) {
    if (count > MAX_ENTRIES)
      refuse({ file, message: `has more than the limit of ${MAX_ENTRIES} lines and list items` });
  }
}

/** The documents of a text, within the limits. `listener` sees the parser open and close each node. */
export function loadYaml(text: string, source: Source, schema: yaml.Schema, listener?: Listener): unknown[] {
  const { file, lineAt = Number } = source;
  const stop = (line: number, message: string): never => refuse({ file, line: lineAt(line), message });
  const countAliases = aliasCounter(stop);
  const options = {
    schema,
    maxDepth: MAX_DEPTH,
    maxTotalMergeKeys: MAX_REPEATED_VALUES,
    listener: (event: yaml.EventType, state: yaml.State) => (countAliases(event, state), listener?.(event, state)),
  };
  try {
    return yaml.loadAll(text, null, options);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    // A quote or bracket that is never closed is noticed after the last line.
    const lines = text.trimEnd().split("\n", error.mark.line + 1);
    const pasted = PASTED.find(([pattern]) => pattern.test(lines.slice(-2).join("\n")));
    const [, message = ""] = pasted ?? CAUSES.find(([pattern]) => pattern.test(error.reason)) ?? [];
    return stop(lines.length, message);
  }
}

function scalarType(name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): yaml.Type {
  return new yaml.Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

const anyText = (): boolean => true;
const NUMBER_START = /^-?\d/;

const VALUE_SCHEMA = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [
    scalarType(
      "null",
      (text) => /^(~|null|Null|NULL)$/.test(text),
      () => null,
    ),
    // A password 0123 or True, a version 1.10 or a WWN 0x5000… would change if it were not kept as text.
    scalarType(
      "bool",
      (text) => text === "true" || text === "false",
      (text) => text === "true",
    ),
    scalarType("float", (text) => NUMBER_START.test(text) && String(Number(text)) === text, Number),
    scalarType("merge", (text) => text === "<<", String),
  ],
  explicit: ["int", "binary", "timestamp"].map((name) => scalarType(name, anyText, String)),
});

/** The values of a YAML or JSON text, with each alias expanded. An empty field is `undefined`. */
export function yamlValues(text: string, source: Source): unknown[] {
  const around: object[] = [];
  const expand = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (around.includes(value)) refuse({ file: source.file, message: "has an alias (*name) that contains itself" });
    if (around.push(value) > MAX_DEPTH) refuse({ file: source.file, message: TOO_DEEP });
    const copy = Array.isArray(value)
      ? value.map(expand)
      : Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, expand(inner) ?? undefined]));
    around.pop();
    return copy;
  };
  return loadYaml(text, source, VALUE_SCHEMA).map(expand);
}
