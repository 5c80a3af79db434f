import { isObject, JsonObject } from "../common/json";

/** Some or all of an Ignition 3.3 config. */
export interface IgnitionPart {
  storage?: {
    files?: JsonObject[];
    directories?: JsonObject[];
    links?: JsonObject[];
    disks?: JsonObject[];
    filesystems?: JsonObject[];
  };
  systemd?: { units?: JsonObject[] };
  passwd?: { users?: JsonObject[]; groups?: JsonObject[] };
  kernelArguments?: { shouldExist?: string[]; shouldNotExist?: string[] };
}

export function dataUrl(text: string): string {
  return `data:;base64,${Buffer.from(text).toString("base64")}`;
}

export function file(path: string, text: string, mode: number = 0o644): JsonObject {
  return { path, mode, overwrite: true, contents: { source: dataUrl(text) } };
}

const keyOf = (item: unknown): unknown =>
  isObject(item) ? (item.path ?? item.device ?? item.name ?? item.label ?? item) : item;

function merge(base: unknown, over: unknown, key?: string): unknown {
  if (over === undefined) return base;
  if (Array.isArray(over) && key !== "options") {
    const items = new Map<unknown, unknown>();
    for (const item of [...(Array.isArray(base) ? base : []), ...over])
      items.set(keyOf(item), merge(items.get(keyOf(item)), item));
    return [...items.values()];
  }
  // New contents must not keep the old ones' hash or compression.
  if (!isObject(over) || key === "contents") return over;
  const earlier = isObject(base) ? base : {};
  return {
    ...earlier,
    ...Object.fromEntries(Object.entries(over).map(([name, value]) => [name, merge(earlier[name], value, name)])),
  };
}

const NODE_KINDS = ["files", "directories", "links"] as const;

/** One config of the parts. Ignition refuses two entries for one path or name, so they merge, and the later part wins. */
export function mergeIgnition(parts: IgnitionPart[]): JsonObject {
  let config: IgnitionPart = {};
  for (const part of parts) {
    config = merge(config, part) as IgnitionPart;
    for (const kind of NODE_KINDS) {
      const paths = new Set(
        NODE_KINDS.filter((other) => other !== kind)
          .flatMap((other) => part.storage?.[other] ?? [])
          .map(keyOf),
      );
      if (config.storage?.[kind]) config.storage[kind] = config.storage[kind].filter((node) => !paths.has(keyOf(node)));
    }
  }
  return { ignition: { version: "3.3.0" }, ...config };
}
