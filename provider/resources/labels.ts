import { canonical } from "../../model/common/json";
import { sameResource, stackIdOf, withStackId } from "../../model/common/owner";
import { classify } from "../../model/inspection/classification";
import { ownershipOf } from "../../model/objects/ownership";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { HardwareObject, keyOf } from "../../model/tinkerbell/kubernetes";
import { Connection, decode, encode, isUnknown, Json, LabelsInputs, LabelsOutputs } from "../../protocol";
import { Command, randomId } from "../runtime/command";
import { allDone, Resource, reviewed } from "../runtime/resource";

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
export function labels(command: Command): Resource<LabelsInputs, LabelsOutputs> {
  /** What some classification of this program wants, which the late delete of one that it replaces must spare. */
  const wanted = new Set<string>();
  const namespacesOf = (keys: string[]): string[] => keys.map((key) => key.split("/")[0] ?? "");

  function removals(kube: KubeView, { key, labelled: earlier }: LabelsOutputs): Relabelling[] {
    return earlier.flatMap((id) => {
      const [namespace = "", name = ""] = id.split("/");
      const hardware = kube.get("Hardware", namespace, name);
      return hardware && !wanted.has(`${key} ${id}`) ? [{ hardware, key }] : [];
    });
  }

  async function plan(
    inputs: LabelsInputs,
    olds?: LabelsOutputs,
  ): Promise<{ outs: LabelsOutputs; changes: Relabelling[] }> {
    const { owner, connection, inventory, namespaces } = inputs;
    const profile = decode(inputs.profile);
    const { key, value } = profile.label;
    const all = [...new Set([...namespaces, ...namespacesOf(olds?.labelled ?? [])])];
    const kube = await command
      .shared(connection)
      .view(["Hardware"], all, command.program.contextOf("Labels", owner).preview);
    const ours = withStackId(inventory, stackIdOf(owner));
    const isIn = (item: HardwareObject): boolean =>
      !ownershipOf(item)?.retired && (!inventory || sameResource(ownershipOf(item)?.owner ?? "", ours));
    const machines = namespaces.flatMap((namespace) => kube.list("Hardware", namespace)).filter(isIn);
    const result = classify(profile, machines);
    const matched = new Set(result.matched);
    const matches = machines.filter(({ metadata }) => matched.has(metadata.name));
    for (const hardware of matches) wanted.add(`${key} ${keyOf(hardware)}`);
    const changes = [
      ...(olds ? removals(kube, olds) : []),
      ...machines.map((hardware) => ({
        hardware,
        key,
        value: matched.has(hardware.metadata.name) ? value : undefined,
      })),
    ].filter((change) => labelled(change.hardware, change) !== change.hardware);
    return {
      outs: { owner, connection, key, labelled: matches.map(keyOf).sort(), result: encode(result) },
      changes,
    };
  }

  function write(connection: Json<Connection>, changes: Relabelling[]): Promise<unknown> {
    const { store } = command.shared(connection);
    return allDone(
      changes.map(({ hardware: { metadata }, ...label }) =>
        store.change(["Hardware", metadata.namespace, metadata.name], (live) => labelled(live, label)),
      ),
    );
  }

  async function review(inputs: LabelsInputs, olds?: LabelsOutputs): Promise<boolean> {
    const { expected } = command.shared(inputs.connection);
    if (isUnknown(inputs.profile, inputs.namespaces) || expected.awaitsInspection) {
      expected.incomplete = true;
      return true;
    }
    const { outs, changes } = await plan(inputs, olds);
    for (const { hardware, ...label } of command.program.contextOf("Labels", inputs.owner).preview ? changes : []) {
      const current = expected.objects.get(`Hardware/${keyOf(hardware)}`) ?? hardware;
      expected.expect("Hardware", hardware.metadata.namespace, hardware.metadata.name, labelled(current, label));
    }
    return changes.length > 0 || canonical({ ...olds, ...outs }) !== canonical(olds);
  }

  async function apply(inputs: LabelsInputs, olds?: LabelsOutputs): Promise<LabelsOutputs> {
    const { outs, changes } = await plan(command.identified(inputs), olds);
    await write(inputs.connection, changes);
    return outs;
  }

  return {
    ...reviewed(command, "Labels", review),
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
    async delete(_id, olds) {
      const kube = await command.shared(olds.connection).view(["Hardware"], [...new Set(namespacesOf(olds.labelled))]);
      await write(olds.connection, removals(kube, olds));
    },
  };
}
