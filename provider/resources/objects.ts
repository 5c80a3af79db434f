import { canonical } from "../../model/common/json";
import { describeOwner, localNameOf, Owner } from "../../model/common/owner";
import { describeProblem, listLines, Problem, refuseAny, someNames } from "../../model/common/problems";
import { identitiesOfMachine, sharedIdentity } from "../../model/machine/identities";
import { Disks } from "../../model/objects/memory";
import { hasDrifted, ownershipOf } from "../../model/objects/ownership";
import { Declaration, isOurs, Wanted } from "../../model/objects/plan";
import { Kind } from "../../model/tinkerbell/kubernetes";
import { decode, encode, isUnknown, Json, ObjectsInputs } from "../../protocol";
import { inspectAll } from "../bmc/inspect";
import { attempts } from "../kube/retry";
import { Command, randomId } from "../runtime/command";
import { collectGarbage } from "../runtime/garbage";
import { allDone, failures, Resource } from "../runtime/resource";
import { SharedState } from "../runtime/shared-state";
import { expectOutcome, idOf, KINDS, load, Planned, survey } from "./objects-survey";
import { previewRemovals } from "./removals";

export interface ObjectsOutputs extends Pick<ObjectsInputs, "owner" | "connection" | "kind"> {
  namespaces: string[];
  /** By machine or template: its objects, as `Kind/namespace/name` with spaces between. */
  objects: Record<string, string>;
  /** By machine or template: what the last refresh found changed. */
  drift: Record<string, string>;
  /** Absent in what 0.2.0 stored. */
  disks?: Json<Disks>;
}

const SIBLING_WAIT_MS = 30_000;

/** Resources are applied side by side, so neither of two with one MAC or address would find the other on the cluster. */
function reserveIdentities({ notes: { identities } }: SharedState, { owner, machines }: Declaration): Problem[] {
  const problems: Problem[] = [];
  for (const [subject, machine] of Object.entries(machines)) {
    for (const [field, identity] of identitiesOfMachine(machine)) {
      const first = identities.get(identity) ?? { owner, hardware: subject };
      identities.set(identity, first);
      if (first.owner !== owner)
        problems.push({ subject, field, message: sharedIdentity(identity, first.hardware, first.owner) });
    }
  }
  return problems;
}

/** Keeps a set of Kubernetes objects as declared. */
export function objects(command: Command): Resource<ObjectsInputs, ObjectsOutputs> {
  const isKnown = (inputs: ObjectsInputs): boolean => !isUnknown(inputs.items, inputs.secrets);

  function outputsOf({ owner, connection, kind }: ObjectsInputs, { wanted, disks }: Planned): ObjectsOutputs {
    const ids: Record<string, string> = Object.create(null);
    for (const object of wanted) ids[object.subject] = `${ids[object.subject] ?? ""} ${idOf(object)}`.trim();
    return {
      owner,
      connection,
      kind,
      namespaces: [...new Set(wanted.map((object) => object.namespace))],
      objects: ids,
      drift: {},
      disks: encode(disks),
    };
  }

  async function warnOfTakingBack(owner: Owner, { takenBack }: Planned): Promise<void> {
    const names = someNames(
      takenBack.map(({ kind, name }) => `${kind} ${name}`),
      20,
    );
    const message = `${names}: will be taken back from another state of this stack's name, as after a lost state. If that state is still in use, it loses them`;
    if (takenBack.length > 0) await command.say("Objects", owner, "warning", message);
  }

  async function apply(id: string, inputs: ObjectsInputs, olds?: ObjectsOutputs): Promise<ObjectsOutputs> {
    const shared = command.shared(inputs.connection);
    let planned = await survey(command, inputs, id, olds);
    if (planned.undecided.size > 0) {
      // Another resource of this stack has an object that we want, and the engine has yet to show us its arguments.
      const silent = (): Owner[] =>
        [...planned.undecided].filter((other) => !command.notes.declaredObjects.has(localNameOf(other)));
      const { clock } = shared.store;
      for await (const _ of attempts(clock, { pause: 50, deadline: clock.now() + SIBLING_WAIT_MS }))
        if (silent().length === 0) break;
      refuseAny(
        silent().map((other) => ({
          message: `some of its objects still belong to ${describeOwner(other)}; remove them there first`,
        })),
      );
      planned = await survey(command, inputs, id, olds);
    }
    refuseAny([...planned.problems, ...reserveIdentities(shared, planned.declaration)]);
    await warnOfTakingBack(inputs.owner, planned);
    const { kube, declaration } = planned;
    if (planned.uninspected.length > 0) {
      const inspected = await inspectAll(planned.uninspected, declaration.machines, kube);
      planned = await survey(command, inputs, id, olds, inspected);
      refuseAny(planned.problems);
      const failed = [...inspected].flatMap(([name, { error }]) =>
        error ? `${name} could not be inspected: ${error}` : [],
      );
      if (failed.length > 0) await command.say("Objects", inputs.owner, "warning", listLines(failed));
    }
    const write = (object: Wanted): Promise<unknown> => {
      const ref = [object.kind, object.namespace, object.name] as const;
      const expected = ownershipOf(kube.get(...ref))?.owner;
      return shared.store.change(ref, (live) => {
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
        shared.store.change(["Hardware", metadata.namespace, metadata.name], () => undefined),
      ),
    );
    await collectGarbage(shared, kube, planned.namespaces, planned.isUnwanted);
    return outputsOf(inputs, planned);
  }

  /** A preview checks here. An `up` checks again as it applies, so that it plans only once. */
  async function review(inputs: ObjectsInputs, id: string, olds?: ObjectsOutputs): Promise<Planned | undefined> {
    if (!isKnown(inputs)) {
      command.shared(inputs.connection).expected.incomplete = true;
      return undefined;
    }
    const planned = await survey(command, inputs, id, olds);
    if (command.program.contextOf("Objects", inputs.owner).preview && planned.problems.length === 0)
      await Promise.all([warnOfTakingBack(inputs.owner, planned), expectOutcome(command, inputs, planned)]);
    await previewRemovals(command, "Objects", inputs.owner, () =>
      command.shared(inputs.connection).view(["Hardware"], planned.namespaces, true),
    );
    return planned;
  }

  return {
    async check(olds, news) {
      const inputs = command.admit("Objects", news);
      if (isKnown(inputs)) {
        // The API server works on its lists while the engine gets round to the next call, which meets any error.
        const items = Object.values(inputs.items)
          .slice(0, 1)
          .map((text) => decode(text));
        load(command, inputs, items).catch(() => undefined);
      }
      // For a resource that exists, `diff` follows, and knows more.
      const planned =
        !olds.owner && command.program.contextOf("Objects", inputs.owner).preview
          ? await review(command.identified(inputs), randomId())
          : undefined;
      return {
        inputs,
        failures: failures(planned?.problems.length ? [listLines(planned.problems.map(describeProblem))] : []),
      };
    },

    async diff(id, olds, news) {
      if (command.program.isRefreshing("Objects", news.owner)) return { changes: Object.keys(olds.drift).length > 0 };
      const planned = await review(command.identified(news), id, olds);
      if (!planned) return { changes: true };
      refuseAny(planned.problems);
      const differs =
        planned.writes.length +
          planned.unwanted.length +
          planned.superseded.length +
          planned.uninspected.length +
          Object.keys(olds.drift).length >
        0;
      return {
        changes:
          differs ||
          canonical(planned.disks) !== canonical(planned.declaration.disks) ||
          news.connection !== olds.connection,
      };
    },

    async create(inputs) {
      const id = randomId();
      return { id, outs: await apply(id, command.identified(inputs)) };
    },

    update: async (id, olds, news) => ({ outs: await apply(id, command.identified(news), olds) }),

    async read(id, olds) {
      const kube = await command.shared(olds.connection).view(KINDS[olds.kind], olds.namespaces);
      const driftOf = (objectId: string): string[] => {
        const [kind, namespace, name] = objectId.split("/") as [Kind, string, string];
        const live = kube.get(kind, namespace, name);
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
      const shared = command.shared(olds.connection);
      const kube = await shared.view(KINDS[olds.kind], olds.namespaces);
      await collectGarbage(shared, kube, olds.namespaces, (_kind, object) => ownershipOf(object)?.instance === id);
    },
  };
}
