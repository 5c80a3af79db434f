import { mapValues, overlay } from "../../model/common/json";
import { localNameOf, Owner } from "../../model/common/owner";
import { Problem, someNames } from "../../model/common/problems";
import { dueInspections, withFindings } from "../../model/inspection/inspection";
import { Inspection } from "../../model/inspection/recorded-details";
import { DeclaredMachine } from "../../model/machine/manifests";
import { Disks, disksSchema } from "../../model/objects/memory";
import { ownershipOf } from "../../model/objects/ownership";
import { Declaration, disksAfter, isOurs, ObjectsPlan, planObjects, Wanted } from "../../model/objects/plan";
import { afterRemoval, isHeldHardware } from "../../model/objects/removal";
import { readStored } from "../../model/rollout/report";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { keyOf, Kind, KubeObject } from "../../model/tinkerbell/kubernetes";
import { decode, ObjectsInputs } from "../../protocol";
import { Command } from "../runtime/command";

export const KINDS: Record<ObjectsInputs["kind"], Kind[]> = {
  machines: ["Hardware", "Machine", "Secret"],
  templates: ["Template"],
};

export const idOf = ({ kind, namespace, name }: Wanted): string => `${kind}/${namespace}/${name}`;

export interface Planned extends ObjectsPlan {
  declaration: Declaration;
  kube: KubeView;
  namespaces: string[];
  isUnwanted: (kind: Kind, object: KubeObject) => boolean;
  unwanted: [Kind, KubeObject][];
  uninspected: string[];
  disks: Disks;
}

/** Loads the live objects of the namespaces that these items use, and of `more`. */
export async function load(
  command: Command,
  { connection, kind, owner }: ObjectsInputs,
  items: Pick<DeclaredMachine, "namespace" | "bmc">[],
  more: string[] = [],
): Promise<Pick<Planned, "kube" | "namespaces">> {
  const used = items.flatMap((item) => [item.namespace, item.bmc?.secretNamespace ?? item.namespace]);
  const namespaces = [...new Set([...used, ...more])];
  const kube = await command
    .shared(connection)
    .view(KINDS[kind], namespaces, command.program.contextOf("Objects", owner).preview);
  return { kube, namespaces };
}

/** What it takes to bring the cluster to the declared objects. */
export async function survey(
  command: Command,
  inputs: ObjectsInputs,
  instance: string,
  olds?: { namespaces: string[]; objects: Record<string, string>; disks?: string },
  inspected?: Map<string, Inspection>,
): Promise<Planned> {
  const { owner, kind } = inputs;
  const declares = (other: Owner, kind: Kind, key: string): boolean | undefined =>
    command.program.declares(other)
      ? command.notes.declaredObjects.get(localNameOf(other))?.has(`${kind}/${key}`)
      : false;
  const secrets = decode(inputs.secrets);
  const items = mapValues(inputs.items, (text, name) => overlay(decode(text), secrets[name]));
  const declaration: Declaration = {
    owner,
    disks: readStored(olds?.disks ?? "{}", disksSchema),
    instance,
    declares,
    machines: {},
    templates: {},
    [kind]: items,
  };
  const { kube, namespaces } = await load(command, inputs, Object.values(items), olds?.namespaces);
  const uninspected = inspected ? [] : dueInspections(declaration.machines, kube);
  const faults: Problem[] = [];
  const machines = withFindings(
    declaration.machines,
    kube,
    inspected ?? new Map(uninspected.map((name) => [name, undefined])),
    faults,
  );
  const result = planObjects({ ...declaration, machines }, kube);
  result.problems.push(...faults);
  const { forgotten } = command.shared(inputs.connection).notes;
  for (const { kind: of, namespace, name, subject } of result.writes) {
    if (of === "Hardware" && olds?.objects[subject] && !kube.get(of, namespace, name))
      forgotten.set(namespace, (forgotten.get(namespace) ?? new Set<string>()).add(name));
  }
  const ids = new Set(result.wanted.map(idOf));
  command.notes.declaredObjects.set(localNameOf(owner), ids);
  const isUnwanted = (of: Kind, object: KubeObject): boolean =>
    isOurs(object, declaration) && !ids.has(`${of}/${keyOf(object)}`);
  const unwanted = KINDS[kind].flatMap((of) =>
    namespaces
      .flatMap((namespace) => kube.list(of, namespace))
      .filter((object) => isUnwanted(of, object) && !ownershipOf(object)?.retired)
      .map((object): [Kind, KubeObject] => [of, object]),
  );
  const live = kind === "machines" ? namespaces.flatMap((namespace) => kube.list("Hardware", namespace)) : [];
  const disks = disksAfter(declaration, live, command.program.declares);
  return { ...result, disks, declaration, kube, namespaces, isUnwanted, unwanted, uninspected };
}

/** Lets the rest of a preview see the cluster as this resource will leave it. */
export async function expectOutcome(
  command: Command,
  inputs: ObjectsInputs,
  { writes, superseded, unwanted, uninspected, kube }: Planned,
): Promise<void> {
  const { expected } = command.shared(inputs.connection);
  const changed = writes.filter(({ kind, namespace, name }) => kube.get(kind, namespace, name));
  const next = writes.map((write) => write.on(kube.get(write.kind, write.namespace, write.name)));
  writes.forEach(({ kind, namespace, name }, index) => expected.expect(kind, namespace, name, next[index]));
  for (const [kind, object] of unwanted) {
    if (kind !== "Hardware") continue;
    expected.expect(
      kind,
      object.metadata.namespace,
      object.metadata.name,
      afterRemoval(object, isHeldHardware(object)),
    );
  }
  for (const { metadata } of superseded) expected.expect("Hardware", metadata.namespace, metadata.name);
  expected.awaitsInspection ||= uninspected.length > 0;
  const lines = {
    "will inspect": uninspected,
    "will update": changed.map(({ kind, name }) => `${kind} ${name}`),
    "will let go of": unwanted.map(([kind, { metadata }]) => `${kind} ${metadata.name}`),
  };
  for (const [verb, names] of Object.entries(lines)) {
    if (names.length > 0) await command.say("Objects", inputs.owner, "info", `${verb} ${someNames(names, 20)}`);
  }
}
