import * as pulumi from "@pulumi/pulumi";
import { digest, mapValues } from "../../model/common/json";
import { Problem, refuseAny } from "../../model/common/problems";
import { identitiesOfMachine, sharedIdentity } from "../../model/machine/identities";
import { DeclaredMachine } from "../../model/machine/manifests";
import { encode, ObjectsInputs } from "../../protocol";
import { Opaque, Resolved, secretIf } from "./inputs";
import { Scope } from "./scope";

/** Objects by name, with the parts that are secret apart. */
export interface Split {
  items: Record<string, { namespace: string }>;
  secrets: Record<string, object | undefined>;
  /** By `namespace/name`: a digest of each one's arguments. */
  digests: Record<string, string>;
  /** A Pulumi secret is among the parts that are normally shown. */
  allSecret: boolean;
}

const ALWAYS_SECRET = ["username", "password", "connection", "userData", "networkData", "spec"];

/** Within one component, its own checks have found these. */
function refuseSharedIdentities({ registry, registration }: Scope, machines: Record<string, DeclaredMachine>): void {
  const problems: Problem[] = [];
  for (const [subject, machine] of Object.entries(machines)) {
    for (const [field, identity] of identitiesOfMachine(machine)) {
      const earlier = registry.identities.get(identity) ?? [];
      const twin = earlier.find(
        ({ component }) => component !== registration && component.provider === registration.provider,
      );
      if (twin)
        problems.push({ subject, field, message: sharedIdentity(identity, twin.machine, twin.component.owner) });
      registry.identities.set(identity, [...earlier, { machine: subject, component: registration }]);
    }
  }
  refuseAny(problems);
}

/** Credentials and user data are secret whether or not the user marked them, as are fields that we do not know. */
export function splitMachines(
  scope: Scope,
  machines: Record<string, DeclaredMachine>,
  { secretPaths }: Resolved,
): Split {
  const parts = mapValues(machines, ({ userData, networkData, spec, bmc, ...shown }) => {
    const { username, password, connection, ...address } = bmc ?? {};
    const visible = { ...shown, bmc: bmc && address };
    // The Hardware shows all of this in clear, so its digest gives nothing away there.
    const source = digest(JSON.stringify([visible, userData, networkData, spec]));
    return {
      shown: visible,
      hidden: { userData, networkData, spec, source, bmc: bmc && { username, password, connection } },
    };
  });
  refuseSharedIdentities(scope, machines);
  const digests = Object.entries(parts).map(([name, { shown, hidden }]) => [
    `${shown.namespace}/${name}`,
    hidden.source,
  ]);
  return {
    items: mapValues(parts, ({ shown }) => shown),
    secrets: mapValues(parts, ({ hidden }) => hidden),
    digests: Object.fromEntries(digests),
    allSecret: secretPaths.some((path) => !path.some((key) => ALWAYS_SECRET.includes(key))),
  };
}

export function declareObjects(scope: Scope, kind: ObjectsInputs["kind"], split: Opaque<Split>): pulumi.CustomResource {
  const items = split.apply((get) => {
    Object.assign(objects, { names: new Set(Object.keys(get().items)), digests: get().digests });
    return secretIf(
      get().allSecret,
      mapValues(get().items, (item) => encode(item)),
    );
  });
  const secrets = pulumi.secret(split.apply((get) => encode(get().secrets)));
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
