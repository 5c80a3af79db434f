import * as pulumi from "@pulumi/pulumi";
import { registry } from "../components/internal/registry";
import { isConfigSecret } from "../components/internal/sdk";
import { isObject, JsonObject, mapValues } from "../model/common/json";

const NAMESPACE = "tinkerbell";

/** Arguments that may hold a `secure:` value. Passwords and user data of machines are secret in any case. */
const MAY_BE_SECRET =
  /^(data|actions|cloudImage|image|registry|hardwareMap|hooks|snippets|credentials|preparingActions|annotations|description|isoURL|\w+Url)$/;
/** Arguments whose keys are the user's names, and not arguments. */
const BY_NAME =
  /^(hardware|inventories|templates|workflows|pools|hosts|classifications|machines|overrides|workerPools|selector|labels|disks)$/;

function markSecrets(value: unknown, key: string): unknown {
  if (!isObject(value)) return value;
  if (BY_NAME.test(key)) return mapValues(value, (entry) => markSecrets(entry, ""));
  return mapValues(value, (inner, name) =>
    MAY_BE_SECRET.test(name) ? pulumi.secret(inner) : markSecrets(inner, name),
  );
}

export function complain(field: string, message: string): void {
  registry().problems.push({ file: `Pulumi.${pulumi.getStack()}.yaml`, field: `${NAMESPACE}:${field}`, message });
}

/** One key of the stack's config. Pulumi tells only that it has a secret somewhere in it, and not where. */
export function section(key: string): JsonObject | undefined {
  const text = pulumi.runtime.allConfig()[`${NAMESPACE}:${key}`];
  if (text === undefined) return undefined;
  const value: unknown = /^\s*\{/.test(text) ? JSON.parse(text) : undefined;
  if (!isObject(value)) {
    complain(key, "must be a map");
    return undefined;
  }
  return isConfigSecret(`${NAMESPACE}:${key}`) ? (markSecrets(value, key) as JsonObject) : value;
}

/** A mistyped key would remove what it declares, and so release its machines. */
export function refuseUnknownKeys(known: string[]): void {
  for (const key of Object.keys(pulumi.runtime.allConfig())) {
    const [namespace, name = ""] = key.split(":");
    if (namespace === NAMESPACE && !known.includes(name))
      complain(name, `is not a known key; these are: ${known.join(", ")}`);
  }
}
