import { hash } from "node:crypto";
import type { output, ZodType } from "zod";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A deep copy without `undefined`, which neither Pulumi nor Kubernetes can store. */
export function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

/** Deep-merges `over` into `base`: objects merge key by key, and anything else is replaced. */
export function overlay<T>(base: T, over: unknown): T {
  if (over === undefined) return base;
  if (!isObject(base) || !isObject(over)) return over as T;
  const merged = Object.entries(over).map(([key, value]) => [key, overlay(base[key], value)]);
  return { ...base, ...Object.fromEntries(merged) } as T;
}

export function mapValues<A, B>(map: Record<string, A>, change: (value: A, key: string) => B): Record<string, B> {
  return Object.fromEntries(Object.keys(map).map((key) => [key, change(map[key] as A, key)]));
}

export function pick<T, K extends keyof T>(object: T, keys: readonly K[]): Pick<T, K> {
  return Object.fromEntries(keys.map((key) => [key, object[key]])) as Pick<T, K>;
}

/** JSON that does not depend on the order of keys. */
export function canonical(value: unknown): string {
  return JSON.stringify(value ?? null, (_key, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

export function digest(value: unknown): string {
  return hash("sha256", typeof value === "string" ? JSON.stringify(value) : canonical(value)).slice(0, 24);
}

const padNumbers = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

/** Sorts node-2 before node-10, the same in every locale. */
export function sortedByName<T>(items: Iterable<T>, nameOf: (item: T) => string = String): T[] {
  return Array.from(items, (item) => ({ item, key: `${padNumbers(nameOf(item))} ${nameOf(item)}` }))
    .sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0))
    .map(({ item }) => item);
}

/** The value that `text` stands for, if it is JSON that fits `schema`. */
export function parseJson<S extends ZodType>(text: string, schema: S): output<S> | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
