import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/json";
import { DeclaredMachine } from "../model/manifests";
import { ObjectsInputs } from "../provider/stub";
import { Scope } from "./dynamic";
import { Boxed, Resolved, secretIf } from "./inputs";

/** Objects by name, with the parts that are secret apart. */
export interface Split {
  items: Record<string, object>;
  secrets: Record<string, object | undefined>;
  /** A Pulumi secret is among the parts that are normally shown. */
  allSecret: boolean;
}

const ALWAYS_SECRET = ["username", "password", "connection", "userData", "networkData", "spec"];

/** Credentials and user data are secret whether or not the user marked them, as are fields that we do not know. */
export function splitMachines(machines: Record<string, DeclaredMachine>, { secretPaths }: Resolved): Split {
  const parts = mapValues(machines, ({ userData, networkData, spec, bmc, ...shown }) => {
    const { username, password, connection, ...address } = bmc ?? {};
    return {
      shown: { ...shown, bmc: bmc && address },
      hidden: { userData, networkData, spec, bmc: bmc && { username, password, connection } },
    };
  });
  return {
    items: mapValues(parts, ({ shown }) => shown),
    secrets: mapValues(parts, ({ hidden }) => hidden),
    allSecret: secretPaths.some((path) => !path.some((key) => ALWAYS_SECRET.includes(key))),
  };
}

export function declareObjects(scope: Scope, kind: ObjectsInputs["kind"], split: Boxed<Split>): pulumi.CustomResource {
  const items = split.apply((get) => {
    objects.names = new Set(Object.keys(get().items));
    return secretIf(
      get().allSecret,
      mapValues(get().items, (item) => JSON.stringify(item)),
    );
  });
  const secrets = pulumi.secret(split.apply((get) => JSON.stringify(get().secrets)));
  const resource = scope.dynamic("Objects", { connection: scope.connection, kind, items, secrets });
  const objects: NonNullable<Scope["registration"]["objects"]> = {
    kind: kind === "machines" ? "Hardware" : "Template",
    resource,
  };
  scope.registration.objects = objects;
  return resource;
}

/** A value that is known at preview, and that makes whoever uses it wait for `resource`. */
export function after<T>(resource: pulumi.Resource, value: pulumi.Input<T>): pulumi.Output<T> {
  return pulumi.all([resource.urn, value]).apply(([, known]) => known) as pulumi.Output<T>;
}
