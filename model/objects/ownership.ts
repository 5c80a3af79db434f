import * as z from "zod";
import { digest, isObject, JsonObject, parseJson } from "../common/json";
import { annotated, annotationOf, ANNOTATIONS, HardwareInterface, KubeObject } from "../tinkerbell/kubernetes";

/** The declared fields of an object, without their values. */
interface Shape {
  [key: string]: Shape | 1;
}

const shapeSchema: z.ZodType<Shape> = z.custom<Shape>(isObject);
const flag = z.literal(true).optional();

const ownershipSchema = z.object({
  owner: z.string(),
  /** The id of the Objects resource, so that the late delete of one that it replaces spares the object. */
  instance: z.string(),
  /** The ids of the states of this name that it was taken back from. They may not take it again. */
  displaced: z.array(z.string()).optional(),
  /** It was there before us, and stays after us. */
  adopted: flag,
  /** No longer declared, but a rollout still holds the machine. */
  retired: flag,
  /** The last declared `allowPXE`: the live one follows only a change of it. */
  allowPXE: flag,
  fields: shapeSchema,
  /** A digest of the declared fields' values as we left them, to tell drift by. */
  sum: z.string(),
});

/** Kept on each object that we declare. It outranks the Pulumi state. */
export type Ownership = z.output<typeof ownershipSchema>;

/** An annotation that cannot be read makes the object somebody else's. */
const UNREADABLE: Ownership = { owner: "unknown/unknown/resource/unknown", instance: "", fields: {}, sum: "" };

const parsed = new WeakMap<KubeObject, Ownership>();

export function ownershipOf(object: KubeObject | undefined): Ownership | undefined {
  const text = annotationOf(object, "ownership");
  if (!object || text === undefined) return undefined;
  const ownership = parsed.get(object) ?? parseJson(text, ownershipSchema) ?? UNREADABLE;
  parsed.set(object, ownership);
  return ownership;
}

export function withOwnership<T extends KubeObject>(object: T, ownership: Ownership): T {
  return annotated(object, "ownership", JSON.stringify(ownership));
}

/** The object as we leave it behind. */
export function disowned<T extends KubeObject>(object: T): T {
  return annotated(object, "ownership");
}

const isZero = (value: unknown): boolean =>
  !value ||
  (typeof value === "object" && Object.values(value).every((inner) => !Array.isArray(value) && isZero(inner)));

/** Tinkerbell's controllers drop `false`, `0` and empty values when they rewrite an object, which is no change. */
export function equivalent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, i) => equivalent(item, b[i]));
  if (!isObject(a) || !isObject(b)) return isZero(a) && isZero(b);
  for (const key in a) if (!equivalent(a[key], b[key])) return false;
  for (const key in b) if (!(key in a) && !isZero(b[key])) return false;
  return true;
}

function shapeOf(value: JsonObject): Shape {
  const shape: Shape = {};
  for (const [key, inner] of Object.entries(value)) {
    if (inner !== undefined) shape[key] = isObject(inner) ? shapeOf(inner) : 1;
  }
  return shape;
}

/** The values at `shape` as text that depends neither on the order of keys nor on zero values. */
function valuesAt(value: unknown, shape: Shape | 1): string {
  if (!value) return "";
  if (typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return value.map((item) => `${valuesAt(item, 1)};`).join("");
  let text = "";
  for (const key of shape === 1 ? Object.keys(value).sort() : Object.keys(shape)) {
    const inner = valuesAt((value as JsonObject)[key], shape === 1 ? 1 : (shape[key] ?? 1));
    if (inner) text += `${key}(${inner})`;
  }
  return text;
}

/** Three ways: `desired` wins, what was declared `before` and no longer is goes, and the rest of `live` stays. */
function merge(live: unknown, desired: JsonObject, before: Shape | 1 | undefined): JsonObject {
  const result: JsonObject = isObject(live) ? { ...live } : {};
  const earlier = isObject(before) ? before : {};
  for (const [key, shape] of Object.entries(earlier)) {
    if (desired[key] !== undefined) continue;
    const rest = shape === 1 ? {} : merge(result[key], {}, shape);
    if (Object.keys(rest).length > 0) result[key] = rest;
    else delete result[key];
  }
  for (const [key, value] of Object.entries(desired)) {
    if (value !== undefined) result[key] = isObject(value) ? merge(result[key], value, earlier[key]) : value;
  }
  return result;
}

/** `spec.interfaces` is one atomic list to Kubernetes. Keyed by MAC, it merges like everything else. */
function keyed(object: object): JsonObject {
  const { spec } = object as { spec?: { interfaces?: HardwareInterface[] } };
  if (!spec?.interfaces) return object as JsonObject;
  const interfaces = Object.fromEntries(spec.interfaces.map((nic, index) => [nic.dhcp?.mac ?? `#${index}`, nic]));
  return { ...object, spec: { ...spec, interfaces } };
}

const sumOf = (object: JsonObject, fields: Shape): string => digest(valuesAt(object, fields));

export function hasDrifted(object: KubeObject, { fields, sum }: Ownership): boolean {
  return sumOf(keyed(object), fields) !== sum;
}

/** `live` with `desired` declared on it. */
export function declareOn<T extends KubeObject>(
  live: T,
  desired: KubeObject,
  claim: Omit<Ownership, "fields" | "sum">,
): T {
  const { labels, annotations } = desired.metadata;
  const { [ANNOTATIONS.ownership]: _ownership, [ANNOTATIONS.record]: _record, ...own } = annotations ?? {};
  const wanted = keyed({ ...desired, metadata: { labels, annotations: own } });
  const before = ownershipOf(live)?.fields;
  const fields = shapeOf(wanted);
  const merged = merge(keyed(live), wanted, before);
  const ownership = { ...claim, fields, sum: sumOf(merged, fields) };
  const macsIn = (shape: Shape | undefined): string[] =>
    Object.keys((shape?.spec as Shape | undefined)?.interfaces ?? {});
  const spec = merged.spec as JsonObject | undefined;
  if (isObject(spec?.interfaces)) {
    const { interfaces } = spec;
    const undeclared = Object.keys(interfaces).filter((mac) => ![...macsIn(before), ...macsIn(fields)].includes(mac));
    merged.spec = { ...spec, interfaces: [...macsIn(fields), ...undeclared].map((mac) => interfaces[mac]) };
  }
  return withOwnership(merged as unknown as T, ownership);
}
