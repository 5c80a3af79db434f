import * as pulumi from "@pulumi/pulumi";
import * as tink from "../components";
import { STATUS_KEYS } from "../components/bare-metal-host";
import { CLASSIFICATION_KEYS } from "../components/hardware-classification";
import { registry } from "../components/internal/registry";
import { RESULT_KEYS } from "../components/internal/run-outputs";
import { isObject, JsonObject, mapValues, pick } from "../model/common/json";
import { complain, refuseUnknownKeys, section } from "./config";

type Component<A, R> = new (name: string, args: A, opts?: pulumi.ComponentResourceOptions) => R;

/** Builds the components that the stack's config describes, and returns the stack's outputs, under the same keys. */
export function declareStack(): Record<string, unknown> {
  const outputs: JsonObject = {};
  const keys = ["namespace"];
  const declared = new Map<string, Record<string, pulumi.Resource>>();
  /** Everything else waits for it, and so sees the new generation. */
  let upgrade: tink.TinkerbellUpgrade | undefined;
  registry().holdsVerdictsForAll = true;

  /** Hardware, Templates and `after` go by name anywhere. These two must be components. */
  function withReferences(args: JsonObject, field: string): JsonObject {
    const sections: Record<string, string> = { inventory: "inventories", classification: "classifications" };
    return mapValues(args, (value, key) => {
      const target = Object.hasOwn(sections, key) ? sections[key] : undefined;
      if (key === "hardware" && typeof value === "string") return declared.get("hardware")?.[value] ?? value;
      if (["controlPlane", "arbiter"].includes(key) && isObject(value)) return withReferences(value, `${field}.${key}`);
      if (key === "workerPools" && isObject(value)) {
        return mapValues(value, (pool, name) =>
          isObject(pool) ? withReferences(pool, `${field}.${key}.${name}`) : pool,
        );
      }
      if (!target) return value;
      const component = declared.get(target)?.[String(value)];
      if (!component) complain(`${field}.${key}`, `there is no ${JSON.stringify(value)} under tinkerbell:${target}`);
      return component;
    });
  }

  function build<A, R extends pulumi.Resource>(type: Component<A, R>, name: string, entry: unknown, field: string): R {
    if (!isObject(entry)) complain(field, "must be a map of arguments");
    const { protect, ...args } = isObject(entry) ? entry : {};
    if (protect !== undefined && typeof protect !== "boolean") complain(`${field}.protect`, "must be true or false");
    return new type(name, withReferences(args, field) as A, { protect: protect === true, dependsOn: upgrade });
  }

  function many<A, R extends pulumi.Resource>(
    key: string,
    type: Component<A, R>,
    fields: readonly (keyof R & string)[],
  ): void {
    keys.push(key);
    const entries = section(key);
    const components = mapValues(entries ?? {}, (entry, name) => build(type, name, entry, `${key}.${name}`));
    declared.set(key, components);
    if (entries) outputs[key] = mapValues(components, (component) => pick(component, fields));
  }

  keys.push("upgrade");
  const upgradeArgs = section("upgrade");
  if (upgradeArgs) {
    upgrade = build(tink.TinkerbellUpgrade, "tink", upgradeArgs, "upgrade");
    outputs.upgrade = pick(upgrade, ["version", "images", "serviceAccount"]);
  }
  many("hardware", tink.Hardware, ["name", "namespace"]);
  many("inventories", tink.Inventory, ["names"]);
  many("templates", tink.Template, ["name", "namespace"]);
  many("hosts", tink.BareMetalHost, [...STATUS_KEYS, ...RESULT_KEYS]);
  many("classifications", tink.HardwareClassification, CLASSIFICATION_KEYS);
  many("workflows", tink.Workflow, RESULT_KEYS);
  many("pools", tink.MachinePool, ["machines", "succeeded", "failed", "skipped", "error"]);
  keys.push("cluster");
  const clusterArgs = section("cluster");
  if (clusterArgs)
    outputs.cluster = pick(build(tink.Cluster, "cluster", clusterArgs, "cluster"), [
      "kubeconfig",
      "dnsRecords",
      "nodes",
      "succeeded",
    ]);
  refuseUnknownKeys(keys);
  void registry().settled();
  return outputs;
}
