import * as pulumi from "@pulumi/pulumi";
import { describeOwner } from "../model/owner";
import { RolloutSpec } from "../model/rollout-spec";
import { Scope } from "./dynamic";
import { Registration } from "./registry";

/** The names of a component's objects, as far as they are known yet. */
function namesOf({ objects, kind, reference }: Registration): Set<string> | undefined {
  return objects?.names ?? (kind !== "Inventory" && typeof reference === "string" ? new Set([reference]) : undefined);
}

/** The Objects resources that make what a rollout refers to by name, which it must wait for. */
export function suppliersOf(scope: Scope, { selection, settings }: RolloutSpec): pulumi.Resource[] {
  const { components } = scope.registry;
  const position = components.indexOf(scope.registration);
  const byName = (kind: "Hardware" | "Template", names: (string | undefined)[] | undefined): string[] | undefined =>
    names?.flatMap((name) =>
      name && !scope.referenced.some((other) => other.objects?.kind === kind && namesOf(other)?.has(name)) ? name : [],
    );
  const overrides = Object.values(settings.overrides).map(({ template }) => template);
  // Undefined: any Hardware may become a member.
  const wantedOf = {
    Template: byName("Template", [settings.template, settings.onRelease.template, ...overrides]),
    Hardware: selection.inventory ? [] : byName("Hardware", selection.members),
  };
  return components.flatMap((other, index) => {
    const { objects, waits, provider, owner } = other;
    const [wanted, names] = [objects && wantedOf[objects.kind], namesOf(other)];
    if (!objects || (wanted && !wanted.some((name) => names?.has(name) ?? true))) return [];
    if (index < position) return [objects.resource];
    if (provider !== scope.registration.provider) return [];
    // One that is declared later and waits for something could be waiting for us.
    if (objects.names && !waits) return [objects.resource];
    const message = `refers by name to ${describeOwner(owner)}, which could be applied too late. Declare that first, or pass the component`;
    if (wanted && names) scope.refuse([{ message }]);
    return [];
  });
}

const predecessorsByRollout = new WeakMap<Registration, Registration[]>();

/** The rollouts that must succeed first: those in the user's `after`, and in `follows`. */
export function predecessorsOf(scope: Scope, after: unknown, follows: Registration[] = []): Registration[] {
  const { components } = scope.registry;
  const named: unknown[] = Array.isArray(after) ? after : [];
  const isNamed = (other: Registration | undefined): boolean =>
    other !== undefined && (named.includes(other.resource) || named.includes(other.name));
  const predecessors = components.filter(
    (other) =>
      other.rollout &&
      other !== scope.registration &&
      (isNamed(other) || isNamed(other.partOf) || follows.includes(other)),
  );
  for (const name of named.filter(
    (each) =>
      typeof each === "string" && !predecessors.some((other) => each === other.name || each === other.partOf?.name),
  )) {
    // It may be a resource that was removed, whose machines this one is to reinstall.
    void pulumi.log.warn(
      `after: the program declares no ${JSON.stringify(name)}, so nothing is waited for`,
      scope.component,
    );
  }
  const reachable = new Set(predecessors);
  for (const other of reachable) for (const next of predecessorsByRollout.get(other) ?? []) reachable.add(next);
  if (reachable.has(scope.registration)) {
    scope.refuse([{ field: "after", message: "goes round in a circle" }]);
    return [];
  }
  predecessorsByRollout.set(scope.registration, predecessors);
  return predecessors;
}
