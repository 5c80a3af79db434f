import { setTimeout as sleep } from "node:timers/promises";
import { pick } from "../../model/common/json";
import { describeOwner } from "../../model/common/owner";
import { Chooser } from "../../model/rollout/members";
import { Sources } from "../../model/rollout/staleness";
import { RolloutSpec } from "../../model/settings/rollout-spec";
import { Registration } from "./registry";
import { Scope } from "./scope";

/** The names of a component's objects, as far as they are known yet. */
function namesOf({ objects, kind, reference }: Registration): Set<string> | undefined {
  return objects?.names ?? (kind !== "Inventory" && typeof reference === "string" ? new Set([reference]) : undefined);
}

/** The components that declare what a rollout refers to by name, which it must wait for. */
export function suppliersOf(scope: Scope, { selection, settings }: RolloutSpec): Registration[] {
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
  if (wantedOf.Template?.length === 0 && wantedOf.Hardware?.length === 0) return [];
  return components.flatMap((other, index) => {
    const { objects, waits, provider, owner } = other;
    const [wanted, names] = [objects && wantedOf[objects.kind], namesOf(other)];
    if (!objects || (wanted && !wanted.some((name) => names?.has(name) ?? true))) return [];
    if (index < position) return [other];
    if (provider !== scope.registration.provider) return [];
    // One that is declared later and waits for something could be waiting for us.
    if (objects.names && !waits) return [other];
    const message = `refers by name to ${describeOwner(owner)}, which could be applied too late. Declare that first, or pass the component`;
    if (wanted && names) scope.refuse([{ message }]);
    return [];
  });
}

/** What these components declare for a rollout's machines and templates. One that names its members needs only theirs. */
export function sourcesOf(suppliers: Registration[], { selection }: RolloutSpec): Sources[] {
  const keys = selection.members?.map((name) => `${selection.namespace}/${name}`);
  return suppliers.flatMap(({ owner, objects: { kind, digests } = {} }) =>
    kind && digests ? { owner, kind, digests: keys && kind === "Hardware" ? pick(digests, keys) : digests } : [],
  );
}

const predecessorsByRollout = new WeakMap<Registration, Registration[]>();

/** Whether `target` is among these rollouts, or among those that they wait for. */
function reaches(rollouts: Registration[], target: Registration): boolean {
  const reachable = new Set(rollouts);
  for (const other of reachable) for (const next of predecessorsByRollout.get(other) ?? []) reachable.add(next);
  return reachable.has(target);
}

/** The rollouts that must succeed first: those in the user's `after`, and in `follows`. */
export function predecessorsOf(scope: Scope, after: unknown, follows: Registration[] = []): Registration[] {
  const { components } = scope.registry;
  const named: unknown[] = Array.isArray(after) ? after : [];
  if (named.length + follows.length === 0) return [];
  const isNamed = (other: Registration | undefined): boolean =>
    other !== undefined && (named.includes(other.resource) || named.includes(other.name));
  const predecessors = components.filter(
    (other) =>
      other.rollout &&
      other !== scope.registration &&
      (isNamed(other) || isNamed(other.partOf) || follows.includes(other)),
  );
  if (reaches(predecessors, scope.registration)) {
    scope.refuse([{ field: "after", message: "goes round in a circle" }]);
    return [];
  }
  predecessorsByRollout.set(scope.registration, predecessors);
  return predecessors;
}

const ADOPT_WAIT_MS = 60_000;

/** The other rollouts' selections. A pool that did not wait for their `adopt` lists could install what they name. */
export async function siblingsOf(scope: Scope): Promise<Chooser[]> {
  const { registry, registration } = scope;
  const others = registry.components.filter(
    (other) => other !== registration && other.provider === registration.provider,
  );
  const pending = (): Registration[] =>
    others.filter((other) => other.rollout?.adopts && !other.rollout.selection && !reaches([other], registration));
  if (pending().length > 0) {
    const waiting = new AbortController();
    const heard = Promise.all(pending().map(({ rollout }) => rollout?.adopts));
    const late = await Promise.race([heard.then(() => false), sleep(ADOPT_WAIT_MS, true, waiting)]).finally(() =>
      waiting.abort(),
    );
    for (const { owner } of late ? pending() : []) {
      const message = `cannot choose before it knows what ${describeOwner(owner)} adopts. If that waits for this pool, name this in its \`after\`; otherwise give this a \`dependsOn\` on what it waits for`;
      scope.refuse([{ message }]);
    }
    await registry.settled();
  }
  return others.flatMap(({ owner, rollout }) => (rollout?.selection ? { owner, selection: rollout.selection } : []));
}
