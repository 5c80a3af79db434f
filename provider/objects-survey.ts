import { dueInspections, withFindings } from "../model/inspection";
import { JsonObject, mapValues, overlay } from "../model/json";
import { keyOf, Kind, KubeObject } from "../model/kubernetes";
import { DeclaredMachine, DeclaredTemplate } from "../model/manifests";
import { Declaration, disksAfter, isOurs, ObjectsPlan, planObjects, Wanted } from "../model/objects-plan";
import { Disks, disksSchema } from "../model/objects-memory";
import { localNameOf, Owner } from "../model/owner";
import { ownershipOf } from "../model/ownership";
import { Problem, someNames } from "../model/problems";
import { Inspection } from "../model/recorded-details";
import { afterRemoval, isHeldHardware } from "../model/removal";
import { readStored } from "../model/report";
import { World } from "../model/world";
import { Session } from "./session";
import { ObjectsInputs } from "./stub";

export const KINDS: Record<ObjectsInputs["kind"], Kind[]> = {
  machines: ["Hardware", "Machine", "Secret"],
  templates: ["Template"],
};

export const idOf = ({ kind, namespace, name }: Wanted): string => `${kind}/${namespace}/${name}`;

export interface Planned extends ObjectsPlan {
  declaration: Declaration;
  world: World;
  namespaces: string[];
  isUnwanted: (kind: Kind, object: KubeObject) => boolean;
  unwanted: [Kind, KubeObject][];
  uninspected: string[];
  disks: Disks;
}

/** Loads the live objects of the namespaces that these items use, and of `more`. */
export async function load(
  session: Session,
  { connection, kind, owner }: ObjectsInputs,
  items: Pick<DeclaredMachine, "namespace" | "bmc">[],
  more: string[] = [],
): Promise<Pick<Planned, "world" | "namespaces">> {
  const used = items.flatMap((item) => [item.namespace, item.bmc?.secretNamespace ?? item.namespace]);
  const namespaces = [...new Set([...used, ...more])];
  const world = await session
    .site(connection)
    .view(KINDS[kind], namespaces, session.contextOf("Objects", owner).preview);
  return { world, namespaces };
}

/** What it takes to bring the cluster to the declared objects. */
export async function survey(
  session: Session,
  inputs: ObjectsInputs,
  instance: string,
  olds?: { namespaces: string[]; disks?: string },
  inspected?: Map<string, Inspection>,
): Promise<Planned> {
  const { owner, kind } = inputs;
  const declares = (other: Owner, kind: Kind, key: string): boolean | undefined =>
    session.isDeclared(other) ? session.declaredObjects.get(localNameOf(other))?.has(`${kind}/${key}`) : false;
  const secrets = JSON.parse(inputs.secrets) as Record<string, JsonObject>;
  const items = mapValues(inputs.items, (text, name) =>
    overlay(JSON.parse(text) as DeclaredMachine & DeclaredTemplate, secrets[name]),
  );
  const declaration: Declaration = {
    owner,
    disks: readStored(olds?.disks ?? "{}", disksSchema),
    instance,
    declares,
    machines: {},
    templates: {},
    [kind]: items,
  };
  const { world, namespaces } = await load(session, inputs, Object.values(items), olds?.namespaces);
  const uninspected = inspected ? [] : dueInspections(declaration.machines, world);
  const faults: Problem[] = [];
  const machines = withFindings(
    declaration.machines,
    world,
    inspected ?? new Map(uninspected.map((name) => [name, undefined])),
    faults,
  );
  const result = planObjects({ ...declaration, machines }, world);
  result.problems.push(...faults);
  const ids = new Set(result.wanted.map(idOf));
  session.declaredObjects.set(localNameOf(owner), ids);
  const isUnwanted = (of: Kind, object: KubeObject): boolean =>
    isOurs(object, declaration) && !ids.has(`${of}/${keyOf(object)}`);
  const unwanted = KINDS[kind].flatMap((of) =>
    namespaces
      .flatMap((namespace) => world.list(of, namespace))
      .filter((object) => isUnwanted(of, object) && !ownershipOf(object)?.retired)
      .map((object): [Kind, KubeObject] => [of, object]),
  );
  const live = kind === "machines" ? namespaces.flatMap((namespace) => world.list("Hardware", namespace)) : [];
  const disks = disksAfter(declaration, live, session.isDeclared);
  return { ...result, disks, declaration, world, namespaces, isUnwanted, unwanted, uninspected };
}

/** Lets the rest of a preview see the cluster as this resource will leave it. */
export async function foresee(
  session: Session,
  inputs: ObjectsInputs,
  { writes, superseded, unwanted, uninspected, world }: Planned,
): Promise<void> {
  const { foresight } = session.site(inputs.connection);
  const changed = writes.filter(({ kind, namespace, name }) => world.get(kind, namespace, name));
  const next = writes.map((write) => write.on(world.get(write.kind, write.namespace, write.name)));
  writes.forEach(({ kind, namespace, name }, index) => foresight.expect(kind, namespace, name, next[index]));
  for (const [kind, object] of unwanted) {
    if (kind !== "Hardware") continue;
    foresight.expect(
      kind,
      object.metadata.namespace,
      object.metadata.name,
      afterRemoval(object, isHeldHardware(object)),
    );
  }
  for (const { metadata } of superseded) foresight.expect("Hardware", metadata.namespace, metadata.name);
  foresight.awaitsInspection ||= uninspected.length > 0;
  const lines = {
    "will inspect": uninspected,
    "will update": changed.map(({ kind, name }) => `${kind} ${name}`),
    "will let go of": unwanted.map(([kind, { metadata }]) => `${kind} ${metadata.name}`),
  };
  for (const [verb, names] of Object.entries(lines)) {
    if (names.length > 0) await session.say("Objects", inputs.owner, "info", `${verb} ${someNames(names, 20)}`);
  }
}
