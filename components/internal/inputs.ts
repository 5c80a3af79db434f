import * as pulumi from "@pulumi/pulumi";
import { credentialsIn } from "../../model/common/url-credentials";
import { whenSettled } from "./sdk";

/** Arguments with every Input resolved. */
export interface Resolved {
  value: Record<string, unknown>;
  /** Where the Pulumi secrets were, and the URLs with a password, which are secret whether or not they are marked. */
  secretPaths: string[][];
  /** Only the former. */
  markedPaths: string[][];
  /** Every text inside them. */
  secrets: string[];
}

/** Pulumi walks every value that passes through an Output, but not into a function. */
export type Opaque<T> = pulumi.Output<() => T>;

interface Leaf {
  path: string[];
  output: pulumi.Output<unknown>;
  set: (value: unknown) => void;
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (typeof value !== "object" || value === null) return [];
  // Messages name the action that failed.
  return Object.entries(value).flatMap(([key, inner]) => (key === "name" ? [] : textsIn(inner)));
}

/**
 * Resolves the Inputs anywhere in `args`, noting which were secret, where `pulumi.output` would make the whole of it
 * secret. `standIn` gives what takes the place of a resource. An Input that fails goes to `onError`, and no further.
 */
export function resolveInputs(
  args: object,
  standIn: (resource: pulumi.Resource) => unknown,
  onError: (error: unknown) => Promise<never>,
): Opaque<Resolved> {
  const leaves: Leaf[] = [];
  const copy = (value: unknown, path: string[], set: (value: unknown) => void): void => {
    if (typeof value !== "object" || value === null) return set(value);
    if (value instanceof Promise || pulumi.Output.isInstance(value)) {
      const given = pulumi.output(value);
      leaves.push({ path, output: pulumi.output(whenSettled(given).then(() => given, onError)), set });
    } else if (pulumi.Resource.isInstance(value)) copy(standIn(value), path, set);
    else {
      const result = (Array.isArray(value) ? [] : {}) as Record<string, unknown>;
      for (const [key, inner] of Object.entries(value)) {
        if (inner !== undefined || Array.isArray(value))
          copy(inner, [...path, key], (resolved) => (result[key] = resolved));
      }
      set(result);
    }
  };
  let root: Resolved["value"] = {};
  copy(args ?? {}, [], (value) => (root = value as Resolved["value"]));
  const secrecy = Promise.all(leaves.map(({ output }) => pulumi.isSecret(output)));
  return pulumi.all(leaves.map(({ output }) => pulumi.unsecret(output))).apply(async (values) => {
    const isSecret = await secrecy;
    leaves.forEach((leaf, index) => leaf.set(values[index]));
    const markedPaths = leaves.filter((_, index) => isSecret[index]).map(({ path }) => path);
    const unmarked = credentialsIn(root);
    const resolved: Resolved = {
      value: root,
      markedPaths,
      secretPaths: [...markedPaths, ...unmarked.map(({ path }) => path)],
      secrets: [...textsIn(values.filter((_, index) => isSecret[index])), ...unmarked.map(({ text }) => text)],
    };
    return () => resolved;
  });
}

/** One Output for each of these fields. */
export function fieldsOf<T extends object>(whole: pulumi.Output<T>, keys: readonly (keyof T)[]): object {
  return Object.fromEntries(keys.map((key) => [key, whole.apply((fields) => fields[key])]));
}

export function secretIf<T>(isSecret: boolean, value: T): pulumi.Output<T> {
  return (isSecret ? pulumi.secret(value) : pulumi.output(value)) as pulumi.Output<T>;
}
