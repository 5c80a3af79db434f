import { setTimeout as sleep } from "node:timers/promises";
import { dueInspections, withFindings } from "../model/inspection";
import { JsonObject, mapValues, overlay } from "../model/json";
import { keyOf, Kind, KubeObject } from "../model/kubernetes";
import { DeclaredMachine, DeclaredTemplate } from "../model/manifests";
import { Declaration, isOurs, ObjectsPlan, planObjects, Wanted } from "../model/objects-plan";
import { describeOwner, Owner } from "../model/owner";
import { hasDrifted, ownershipOf } from "../model/ownership";
import { describeProblem, listLines, Problem, refuseAny, someNames } from "../model/problems";
import { Inspection } from "../model/recorded-details";
import { afterRemoval, isHeldHardware } from "../model/removal";
import { World } from "../model/world";
import { inspectAll } from "./inspect";
import { announceRemovals } from "./removals";
import { allDone, failures, Resource } from "./resource";
import { isUnknown, randomId, Session } from "./session";
import { ObjectsInputs } from "./stub";
import { sweep } from "./sweep";

export interface ObjectsOutputs extends Pick<ObjectsInputs, "owner" | "connection" | "kind"> {
  namespaces: string[];
  /** By machine or template: its objects, as `Kind/namespace/name` with spaces between. */
  objects: Record<string, string>;
  /** By machine or template: what the last refresh found changed. */
  drift: Record<string, string>;
}

const KINDS: Record<ObjectsInputs["kind"], Kind[]> = {
  machines: ["Hardware", "Machine", "Secret"],
  templates: ["Template"],
};
const SIBLING_WAIT_MS = 30_000;

const idOf = ({ kind, namespace, name }: Wanted): string => `${kind}/${namespace}/${name}`;

interface Planned extends ObjectsPlan {
  declaration: Declaration;
  world: World;
  namespaces: string[];
  isUnwanted: (kind: Kind, object: KubeObject) => boolean;
  unwanted: [Kind, KubeObject][];
  uninspected: string[];
}

/** Keeps a set of Kubernetes objects as declared. */
export function objects(session: Session): Resource<ObjectsInputs, ObjectsOutputs> {
  const declares = (other: Owner, kind: Kind, key: string): boolean | undefined =>
    session.isDeclared(other) ? session.declaredObjects.get(other)?.has(`${kind}/${key}`) : false;
  const isKnown = (inputs: ObjectsInputs): boolean => !isUnknown(inputs.items, inputs.secrets);

  async function plan(
    inputs: ObjectsInputs,
    instance: string,
    olds?: Partial<ObjectsOutputs>,
    inspected?: Map<string, Inspection>,
  ): Promise<Planned> {
    const { owner, kind } = inputs;
    const secrets = JSON.parse(inputs.secrets) as Record<string, JsonObject>;
    const items = mapValues(inputs.items, (text, name) =>
      overlay(JSON.parse(text) as DeclaredMachine & DeclaredTemplate, secrets[name]),
    );
    const declaration: Declaration = {
      owner,
      formerOwner: olds?.owner,
      instance,
      declares,
      machines: {},
      templates: {},
      [kind]: items,
    };
    const used = Object.values(items).flatMap((item) => [item.namespace, item.bmc?.secretNamespace ?? item.namespace]);
    const namespaces = [...new Set([...used, ...(olds?.namespaces ?? [])])];
    const world = await session
      .site(inputs.connection)
      .view(KINDS[kind], namespaces, session.contextOf("Objects", owner).preview);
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
    session.declaredObjects.set(owner, ids);
    const isUnwanted = (of: Kind, object: KubeObject): boolean =>
      isOurs(object, declaration) && !ids.has(`${of}/${keyOf(object)}`);
    const unwanted = KINDS[kind].flatMap((of) =>
      namespaces
        .flatMap((namespace) => world.list(of, namespace))
        .filter((object) => isUnwanted(of, object) && !ownershipOf(object)?.retired)
        .map((object): [Kind, KubeObject] => [of, object]),
    );
    return { ...result, declaration, world, namespaces, isUnwanted, unwanted, uninspected };
  }

  function outputsOf({ owner, connection, kind }: ObjectsInputs, wanted: Wanted[]): ObjectsOutputs {
    const ids: Record<string, string> = Object.create(null);
    for (const object of wanted) ids[object.subject] = `${ids[object.subject] ?? ""} ${idOf(object)}`.trim();
    return {
      owner,
      connection,
      kind,
      namespaces: [...new Set(wanted.map((object) => object.namespace))],
      objects: ids,
      drift: {},
    };
  }

  /** Lets the rest of a preview see the cluster as this resource will leave it. */
  async function foresee(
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

  async function apply(id: string, inputs: ObjectsInputs, olds?: ObjectsOutputs): Promise<ObjectsOutputs> {
    const site = session.site(inputs.connection);
    let planned = await plan(inputs, id, olds);
    if (planned.undecided.size > 0) {
      // Another resource of this stack has an object that we want, and the engine has yet to show us its arguments.
      const silent = (): Owner[] => [...planned.undecided].filter((other) => !session.declaredObjects.has(other));
      for (const deadline = Date.now() + SIBLING_WAIT_MS; silent().length > 0 && Date.now() < deadline;)
        await sleep(50);
      refuseAny(
        silent().map((other) => ({
          message: `some of its objects still belong to ${describeOwner(other)}; remove them there first`,
        })),
      );
      planned = await plan(inputs, id, olds);
    }
    refuseAny(planned.problems);
    const { world, declaration } = planned;
    if (planned.uninspected.length > 0) {
      const inspected = await inspectAll(planned.uninspected, declaration.machines, world);
      planned = await plan(inputs, id, olds, inspected);
      refuseAny(planned.problems);
      const failed = [...inspected].flatMap(([name, { error }]) =>
        error ? `${name} could not be inspected: ${error}` : [],
      );
      if (failed.length > 0) await session.say("Objects", inputs.owner, "warning", listLines(failed));
    }
    const write = (object: Wanted): Promise<unknown> => {
      const ref = [object.kind, object.namespace, object.name] as const;
      const expected = ownershipOf(world.get(...ref))?.owner;
      return site.cluster.change(ref, (live) => {
        const holder = ownershipOf(live)?.owner;
        if (live && holder && holder !== expected && !isOurs(live, declaration)) {
          refuseAny([
            {
              subject: object.subject,
              message: `${object.kind} ${object.name} was just taken by ${describeOwner(holder)}`,
            },
          ]);
        }
        return object.on(live);
      });
    };
    // Rufio tries a BMC Machine as soon as it exists, and backs off if its Secret is not there.
    const { writes } = planned;
    await allDone(writes.filter(({ kind }) => kind === "Secret").map(write));
    await allDone(writes.filter(({ kind }) => kind !== "Secret").map(write));
    await allDone(
      planned.superseded.map(({ metadata }) =>
        site.cluster.change(["Hardware", metadata.namespace, metadata.name], () => undefined),
      ),
    );
    await sweep(site, world, planned.namespaces, planned.isUnwanted);
    return outputsOf(inputs, planned.wanted);
  }

  /** A preview checks here. An `up` checks again as it applies, so that it plans only once. */
  async function review(inputs: ObjectsInputs, id: string, olds?: ObjectsOutputs): Promise<Planned | undefined> {
    if (!isKnown(inputs)) {
      session.site(inputs.connection).foresight.incomplete = true;
      return undefined;
    }
    const planned = await plan(inputs, id, olds);
    if (session.contextOf("Objects", inputs.owner).preview && planned.problems.length === 0)
      await foresee(inputs, planned);
    if (inputs.kind === "machines") await announceRemovals(session, "Objects", inputs.owner);
    return planned;
  }

  return {
    async check(olds, news) {
      const inputs = session.admit("Objects", news);
      // For a resource that exists, `diff` follows, and knows more.
      const planned =
        !olds.owner && session.contextOf("Objects", inputs.owner).preview ? await review(inputs, "new") : undefined;
      return {
        inputs,
        failures: failures(planned?.problems.length ? [listLines(planned.problems.map(describeProblem))] : []),
      };
    },

    async diff(id, olds, news) {
      if (session.isRefreshing("Objects", news.owner)) return { changes: Object.keys(olds.drift).length > 0 };
      const planned = await review(news, id, olds);
      if (!planned) return { changes: true };
      refuseAny(planned.problems);
      const differs =
        planned.writes.length +
          planned.unwanted.length +
          planned.superseded.length +
          planned.uninspected.length +
          Object.keys(olds.drift).length >
        0;
      return { changes: differs || news.connection !== olds.connection };
    },

    async create(inputs) {
      const id = randomId();
      return { id, outs: await apply(id, inputs) };
    },

    update: async (id, olds, news) => ({ outs: await apply(id, news, olds) }),

    async read(id, olds) {
      const world = await session.site(olds.connection).view(KINDS[olds.kind], olds.namespaces);
      const driftOf = (objectId: string): string[] => {
        const [kind, namespace, name] = objectId.split("/") as [Kind, string, string];
        const live = world.get(kind, namespace, name);
        const ownership = ownershipOf(live);
        if (!live) return [`${kind} is missing`];
        return ownership?.instance !== id || hasDrifted(live, ownership) ? [`${kind} was changed`] : [];
      };
      const drift = Object.entries(olds.objects).map(([name, ids]) => [
        name,
        ids.split(" ").flatMap(driftOf).join(", "),
      ]);
      return { id, props: { ...olds, drift: Object.fromEntries(drift.filter(([, found]) => found)) } };
    },

    async delete(id, olds) {
      const site = session.site(olds.connection);
      const world = await site.view(KINDS[olds.kind], olds.namespaces);
      await sweep(site, world, olds.namespaces, (_kind, object) => ownershipOf(object)?.instance === id);
    },
  };
}
