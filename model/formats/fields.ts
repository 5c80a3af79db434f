import * as z from "zod";
import { isObject } from "../common/json";
import * as values from "../common/values";

// Every field that a format has is in its schema, as one of three: used, `withoutEffect`, or `refused`. Any other key
// is then an error.

export const text = values.scalarAsText.optional();

/** Kubernetes reads YAML 1.1, where `yes` and `off` are booleans too. */
export const flag = z.union([z.boolean(), z.stringbool()], { error: "must be true or false" }).optional();

/** A whole number, in quotes or not. */
export function whole(min: number, max: number = 2 ** 32 - 1): z.ZodType<number> {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.preprocess(
    values.asNumber,
    z
      .int({ error: (issue) => (issue.input === undefined ? undefined : error) })
      .min(min, error)
      .max(max, error),
  );
}

/** A field that is accepted whatever it holds, and left out of the result. */
export const skipped = z
  .unknown()
  .transform(() => undefined)
  .optional();

const named = <S>(names: string, schema: S): object =>
  Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, schema]),
  );

/** Fields, separated by spaces, that the format has and that change nothing here. */
export const withoutEffect = (names: string): object => named(names, skipped);

/** Fields, separated by spaces, that are handed on as they are. */
export const handedOn = (names: string): object => named(names, z.unknown().optional());

export function isBlank(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).every(isBlank) : !value;
}

/** An unsupported disk or network setting. It is accepted only if it is blank or one of the `harmless` values. */
export function refusedField(why: string, ...harmless: (string | number | boolean)[]): z.ZodType<undefined> {
  const isHarmless = (value: unknown): boolean =>
    harmless.length === 0 || value === undefined
      ? isBlank(value)
      : harmless.some((usual) => String(usual) === text.safeParse(value).data);
  return z
    .unknown()
    .refine(isHarmless, `is not supported: ${why}`)
    .transform(() => undefined)
    .optional();
}

/** Fields, separated by spaces, that are refused unless they are blank. */
export const refused = (names: string, why: string): object => named(names, refusedField(why));

/** An object schema that takes its keys in any letter case, as readers written in Go do. */
export function inAnyCase<S extends z.ZodRawShape>(shape: S): z.ZodType<z.output<z.ZodObject<S, z.core.$strict>>> {
  const spellings = new Map(Object.keys(shape).map((key) => [key.toLowerCase(), key]));
  const respelt = (given: unknown): unknown => {
    if (!isObject(given)) return given;
    const entries = Object.entries(given).map(([key, value]) => {
      const usual = spellings.get(key.toLowerCase()) ?? key;
      return [Object.hasOwn(given, usual) ? key : usual, value];
    });
    return Object.fromEntries(entries);
  };
  return z.preprocess(respelt, z.strictObject(shape));
}
