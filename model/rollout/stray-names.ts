import { nameOf } from "../common/owner";
import { Problem } from "../common/problems";
import { MachineRecord } from "../record/schema";
import { RolloutSpec } from "../settings/rollout-spec";
import { KubeView } from "../tinkerbell/kube-view";
import { Report } from "./report";

interface Naming extends Pick<RolloutSpec, "selection" | "settings"> {
  reports: Record<string, Report>;
  declaredNames: Set<string>;
}

/** Names in a rollout's lists that stand for nothing. A mistyped guard leaves the machine that was meant unprotected. */
export function strayNames(
  { selection, settings, reports, declaredNames }: Naming,
  kube: KubeView,
  members: { name: string; record: MachineRecord }[],
): { guards: Problem[]; others: Problem[] } {
  if (!kube.dialect) return { guards: [], others: [] };
  const isMachine = (name: string): boolean =>
    Object.hasOwn(reports, name) ||
    (selection.claims
      ? kube.get("Hardware", selection.namespace, name) !== undefined
      : members.every((member) => member.name === name));
  const machines = (field: string, names: string[]): Problem[] =>
    names
      .filter((name) => !isMachine(name))
      .map((name) => ({ field, message: `names ${name}, which is no machine of this resource. Correct or remove it` }));
  // One that was removed is named so that its machines are reinstalled.
  const isResource = (name: string): boolean =>
    declaredNames.has(name) || members.some(({ record }) => Object.keys(record.claims).map(nameOf).includes(name));
  const resources = selection.after
    .filter((name) => !isResource(name))
    .map((name) => ({
      field: "after",
      message: `names ${name}, which is no Workflow, pool, host or cluster of the program. Correct or remove it`,
    }));
  return {
    guards: [
      ...machines("adopt", selection.adopt),
      ...machines("exclude", selection.exclude),
      ...machines("overrides", Object.keys(settings.overrides)),
      ...resources,
    ],
    others: machines("overwrite", selection.overwrite),
  };
}
