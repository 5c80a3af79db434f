import { classify, Profile } from "../model/classification";
import { canonical } from "../model/json";
import { HardwareObject, keyOf } from "../model/kubernetes";
import { sameResource, stackIdOf, withStackId } from "../model/owner";
import { ownershipOf } from "../model/ownership";
import { World } from "../model/world";
import { allDone, Resource, reviewed } from "./resource";
import { isUnknown, randomId, Session } from "./session";
import { LabelsInputs, LabelsOutputs } from "./stub";

interface Relabelling {
  hardware: HardwareObject;
  key: string;
  /** Absent to take the label off. */
  value?: string;
}

function labelled<T extends HardwareObject | undefined>(hardware: T, { key, value }: Omit<Relabelling, "hardware">): T {
  const { [key]: old, ...others } = hardware?.metadata.labels ?? {};
  if (!hardware || old === value) return hardware;
  return {
    ...hardware,
    metadata: { ...hardware.metadata, labels: value === undefined ? others : { ...others, [key]: value } },
  };
}

/** Puts a classification's label on the Hardware that matches, and takes it off again. */
export function labels(session: Session): Resource<LabelsInputs, LabelsOutputs> {
  /** What some classification of this program wants, which the late delete of one that it replaces must spare. */
  const wanted = new Set<string>();
  const namespacesOf = (keys: string[]): string[] => keys.map((key) => key.split("/")[0] ?? "");

  function removals(world: World, { key, labelled: earlier }: LabelsOutputs): Relabelling[] {
    return earlier.flatMap((id) => {
      const [namespace = "", name = ""] = id.split("/");
      const hardware = world.get("Hardware", namespace, name);
      return hardware && !wanted.has(`${key} ${id}`) ? [{ hardware, key }] : [];
    });
  }

  async function plan(
    inputs: LabelsInputs,
    olds?: LabelsOutputs,
  ): Promise<{ outs: LabelsOutputs; changes: Relabelling[] }> {
    const { owner, connection, inventory, namespaces } = inputs;
    const profile = JSON.parse(inputs.profile) as Profile;
    const { key, value } = profile.label;
    const all = [...new Set([...namespaces, ...namespacesOf(olds?.labelled ?? [])])];
    const world = await session.site(connection).view(["Hardware"], all, session.contextOf("Labels", owner).preview);
    const ours = withStackId(inventory, stackIdOf(owner));
    const isIn = (item: HardwareObject): boolean =>
      !ownershipOf(item)?.retired && (!inventory || sameResource(ownershipOf(item)?.owner ?? "", ours));
    const machines = namespaces.flatMap((namespace) => world.list("Hardware", namespace)).filter(isIn);
    const result = classify(profile, machines);
    const matched = new Set(result.matched);
    const matches = machines.filter(({ metadata }) => matched.has(metadata.name));
    for (const hardware of matches) wanted.add(`${key} ${keyOf(hardware)}`);
    const changes = [
      ...(olds ? removals(world, olds) : []),
      ...machines.map((hardware) => ({
        hardware,
        key,
        value: matched.has(hardware.metadata.name) ? value : undefined,
      })),
    ].filter((change) => labelled(change.hardware, change) !== change.hardware);
    return {
      outs: { owner, connection, key, labelled: matches.map(keyOf).sort(), result: JSON.stringify(result) },
      changes,
    };
  }

  function write(connection: string, changes: Relabelling[]): Promise<unknown> {
    const { cluster } = session.site(connection);
    return allDone(
      changes.map(({ hardware: { metadata }, ...label }) =>
        cluster.change(["Hardware", metadata.namespace, metadata.name], (live) => labelled(live, label)),
      ),
    );
  }

  async function review(inputs: LabelsInputs, olds?: LabelsOutputs): Promise<boolean> {
    const { foresight } = session.site(inputs.connection);
    if (isUnknown(inputs.profile, inputs.namespaces) || foresight.awaitsInspection) {
      foresight.incomplete = true;
      return true;
    }
    const { outs, changes } = await plan(inputs, olds);
    for (const { hardware, ...label } of session.contextOf("Labels", inputs.owner).preview ? changes : []) {
      const current = foresight.objects.get(`Hardware/${keyOf(hardware)}`) ?? hardware;
      foresight.expect("Hardware", hardware.metadata.namespace, hardware.metadata.name, labelled(current, label));
    }
    return changes.length > 0 || canonical({ ...olds, ...outs }) !== canonical(olds);
  }

  async function apply(inputs: LabelsInputs, olds?: LabelsOutputs): Promise<LabelsOutputs> {
    const { outs, changes } = await plan(session.identified(inputs), olds);
    await write(inputs.connection, changes);
    return outs;
  }

  return {
    ...reviewed(session, "Labels", review),
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
    async delete(_id, olds) {
      const world = await session.site(olds.connection).view(["Hardware"], [...new Set(namespacesOf(olds.labelled))]);
      await write(olds.connection, removals(world, olds));
    },
  };
}
