import { FAILSAFE_SCHEMA, Type } from "js-yaml";
import { loadYaml, Source } from "./yaml";

/** A node of a YAML text, with the offset at which it starts. An alias is the node that it names. */
export interface YamlNode {
  offset: number;
  /** A scalar's value. */
  text?: string;
  /** A sequence's items. */
  items?: YamlNode[];
  /** A mapping's entries, in order, with repeated keys and `<<` as they were written. */
  pairs?: [key: YamlNode, value: YamlNode][];
}

const ANY_TAG = (["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true }));
const SCHEMA = FAILSAFE_SCHEMA.extend(ANY_TAG);
const SPACE_AND_COMMENTS = /(?:\s+|#.*)*/y;

/** Parses a text into nodes that know their offsets, so that messages can give a line. */
export function yamlTree(text: string, source: Source): YamlNode[] {
  // The parser gives only values, so each scalar is swapped for a unique key into `nodes`. That keeps repeated
  // keys apart, too.
  const nodes = new Map<unknown, YamlNode>();
  const nodeOf = (value: unknown, offset: number): YamlNode => nodes.get(value) ?? { offset };
  const starts: number[] = [];
  const documents = loadYaml(text, source, SCHEMA, (event, state) => {
    if (event === "open") return void starts.push(state.position);
    const start = starts.pop() ?? 0;
    const value: unknown = state.result;
    if (value === null || nodes.has(value)) return;
    SPACE_AND_COMMENTS.lastIndex = start;
    const offset = start + (SPACE_AND_COMMENTS.exec(text)?.[0].length ?? 0);
    if (typeof value !== "object") {
      nodes.set((state.result = `\0${nodes.size}`), { offset, text: String(value) });
    } else if (Array.isArray(value)) {
      nodes.set(value, { offset, items: value.map((item) => nodeOf(item, offset)) });
    } else {
      const pairs = Object.entries(value).map(([ticket, inner]): [YamlNode, YamlNode] => {
        const key = nodeOf(ticket, offset);
        return [key, nodeOf(inner, key.offset)];
      });
      nodes.set(value, { offset, pairs });
    }
  });
  return documents.map((document) => nodeOf(document, 0));
}

type Pairs = NonNullable<YamlNode["pairs"]>;
const indexes = new WeakMap<YamlNode, Map<string | undefined, Pairs>>();

function indexOf(map: YamlNode): Map<string | undefined, Pairs> {
  const known = indexes.get(map);
  if (known) return known;
  const index = new Map<string | undefined, Pairs>();
  for (const pair of map.pairs ?? []) {
    if (!index.get(pair[0].text)?.push(pair)) index.set(pair[0].text, [pair]);
  }
  indexes.set(map, index);
  return index;
}

/** What a mapping has under a key, or else what it merges in with `<<`. */
export function pairsNamed(map: YamlNode | undefined, name: string): Pairs {
  const index = map?.pairs && indexOf(map);
  const own = index?.get(name);
  if (own) return own;
  for (const [, merged] of index?.get("<<") ?? []) {
    for (const other of merged.items ?? [merged]) {
      const found = pairsNamed(other, name);
      if (found.length > 0) return found;
    }
  }
  return [];
}

/** Gives the line of an offset in `text`, from 1. */
export function lineFinder(text: string): (offset: number) => number {
  const ends = Array.from(text.matchAll(/\n/g), ({ index }) => index);
  return (offset) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}
