import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../model/json";
import { describeOwner } from "../model/owner";
import { listLines } from "../model/problems";
import { Report } from "../model/report";
import { RolloutSpec } from "../model/rollout-spec";
import { RolloutOutputs } from "../provider/stub";
import { defaultNamespace } from "./connection";
import { Scope, whenSettled } from "./dynamic";
import { Boxed, Resolved, secretIf } from "./inputs";
import { Registration } from "./registry";

export interface Results {
  reports: Record<string, Report>;
  refusal: string;
}

export interface RolloutOptions {
  /** The `after` argument, as the user gave it. */
  after?: unknown;
  /** JSON of what a Cluster's pool adds. */
  node?: pulumi.Input<string>;
  pki?: pulumi.Input<string>;
  /** The rollouts that must succeed first, besides those in `after`. */
  follows?: Registration[];
  /** Declares what comes between the Rollout and its Verdict, and gives its failure, if any. */
  followedBy?: (results: Boxed<Results>) => pulumi.Output<string | undefined>;
}

export type CompiledRollout = RolloutSpec & Pick<Resolved, "secretPaths">;

/** The namespace that a rollout works in: its own, or that of the component that has its machines. */
export function namespaceFor(
  scope: Scope,
  own: pulumi.Input<string> | undefined,
  source: unknown,
): pulumi.Input<string> {
  return (
    own ?? pulumi.output(scope.registry.of(source)?.namespace).apply((namespace) => namespace ?? defaultNamespace())
  );
}

/** Empty if every machine has succeeded. */
function failureOf({ reports, refusal }: Results, paused: boolean): string {
  if (refusal) return refusal;
  const withStatus = (status: Report["status"]): [string, Report][] =>
    Object.entries(reports).filter(([, report]) => report.status === status);
  const skipped = paused ? [] : withStatus("skipped").filter(([, report]) => !report.leaving);
  const lines = withStatus("failed").map(([name, { error }]) => `${name}: ${error}`);
  if (skipped[0])
    lines.push(`${skipped.length === 1 ? skipped[0][0] : `${skipped.length} machines`}: ${skipped[0][1].error}`);
  return lines.length > 0 ? listLines(lines) : "";
}

/** The Objects resources that make what the rollout refers to by name, which it must wait for. */
function suppliersOf(scope: Scope, { selection, settings }: RolloutSpec): pulumi.Resource[] {
  const { components } = scope.registry;
  const position = components.indexOf(scope.registration);
  const templates = [
    settings.template,
    settings.onRelease.template,
    ...Object.values(settings.overrides).map(({ template }) => template),
  ];
  return components.flatMap(({ objects, waits, owner }, index) => {
    if (!objects || scope.referenced.some((other) => other.owner === owner)) return [];
    const wanted = objects.kind === "Template" ? templates : selection.members;
    if (objects.kind === "Hardware" && selection.inventory) return [];
    // One that is declared later and waits for something could be waiting for us.
    const isSafe = index <= position || (objects.names !== undefined && !waits);
    const supplies = !objects.names || !wanted || wanted.some((name) => objects.names?.has(name ?? ""));
    if (supplies && !isSafe && objects.names && wanted) {
      scope.refuse([
        {
          message: `refers by name to ${describeOwner(owner)}, which could be applied too late. Declare that first, or pass the component`,
        },
      ]);
    }
    return isSafe && supplies ? [objects.resource] : [];
  });
}

const predecessorsByRollout = new WeakMap<Registration, Registration[]>();

function predecessorsOf(scope: Scope, { after, follows = [] }: RolloutOptions): Registration[] {
  const named: unknown[] = Array.isArray(after) ? after : [];
  const isNamed = (other: Registration): boolean => named.includes(other.resource) || named.includes(other.name);
  const predecessors = scope.registry.components.filter(
    (other) => other.rollout && other !== scope.registration && (isNamed(other) || follows.includes(other)),
  );
  const reachable = new Set(predecessors);
  for (const other of reachable) for (const next of predecessorsByRollout.get(other) ?? []) reachable.add(next);
  if (reachable.has(scope.registration)) {
    scope.refuse([{ field: "after", message: "goes round in a circle" }]);
    return [];
  }
  predecessorsByRollout.set(scope.registration, predecessors);
  return predecessors;
}

/** Lets every rollout that has begun come to its end, since Pulumi starts nothing new after a failure. */
async function untilOthersEnd({ registry }: Scope): Promise<void> {
  const awaited = new Set<Registration>();
  for (;;) {
    await registry.settled();
    const due = registry.components.filter(
      (other) => !awaited.has(other) && other.rollout && (registry.holdsVerdictsForAll || other.rollout.begun),
    );
    if (due.length === 0) return;
    for (const other of due) awaited.add(other);
    await Promise.all(due.map(({ rollout }) => rollout && whenSettled(rollout.failure)));
  }
}

/** The Lease, Rollout and Verdict under a component. No result waits for the Verdict. */
export function declareRollout(
  scope: Scope,
  compiled: Boxed<CompiledRollout>,
  options: RolloutOptions,
): Boxed<Results> {
  const { registry, connection } = scope;
  const isSecretOutside = (shown: string[]): boolean =>
    Boolean(known?.secretPaths.some(([key = ""]) => shown.includes(key)));
  let known: CompiledRollout | undefined;
  const settings = compiled.apply((get) => {
    known = get();
    state.selection = known.selection;
    const hardwareMapIsSecret = known.secretPaths.some(
      ([key, , inner]) => key === "hardwareMap" || (key === "overrides" && (inner ?? "hardwareMap") === "hardwareMap"),
    );
    return secretIf(known.secretPaths.length > 0, JSON.stringify({ ...known.settings, hardwareMapIsSecret }));
  });
  const selection = compiled.apply((get) =>
    secretIf(isSecretOutside(Object.keys(get().selection)), JSON.stringify(get().selection)),
  );
  const predecessors = new Promise<void>((resolve) => setImmediate(resolve)).then(() => predecessorsOf(scope, options));
  const dependsOn = Promise.all([predecessors, whenSettled(settings), registry.settled()]).then(async ([earlier]) => {
    const resources = [
      ...scope.referenced.flatMap((other) => (other.rollout ? [] : (other.objects?.resource ?? other.resource))),
      ...earlier.flatMap((other) => other.rollout?.resource ?? []),
      ...(known ? suppliersOf(scope, known) : []),
    ];
    await registry.settled();
    return resources;
  });
  const blockedBy = pulumi.output(
    predecessors.then((earlier) =>
      earlier.map((other) => other.rollout?.failure.apply((failure) => (failure ? other.name : ""))),
    ),
  );
  const siblings = (): Registration[] => (known?.selection.claims ? registry.components : []);

  const lease = scope.dynamic("Lease", { connection, settings }, { dependsOn });
  const resource = scope.dynamic<RolloutOutputs>(
    "Rollout",
    {
      connection,
      settings,
      selection,
      lease: lease.id,
      node: options.node,
      pki: options.pki,
      blockedBy: blockedBy.apply((names) => names.filter(Boolean).join(", ")),
    },
    {
      dependsOn,
      outputs: { reports: "plain", refusal: "plain", key: "secret" },
      context: () => ({
        siblings: siblings().flatMap(({ owner, rollout }) =>
          rollout?.selection && owner !== scope.owner ? { owner, selection: rollout.selection } : [],
        ),
      }),
    },
  );
  const results = pulumi.all([resource.reports, resource.refusal]).apply(([texts, refusal]) => {
    const parsed: Results = {
      reports: mapValues(texts ?? {}, (text) => JSON.parse(text) as Report),
      refusal: refusal ?? "",
    };
    return () => parsed;
  });
  const failure = pulumi
    .all([results, options.followedBy?.(results)])
    .apply(([get, later]) => failureOf(get(), known?.settings.paused !== undefined) || (later ?? ""));
  const state: NonNullable<Registration["rollout"]> = { begun: false, resource, failure };
  scope.registration.rollout = state;
  lease.urn.apply(() => (state.begun = true));

  const verdict = pulumi.all([failure, results]).apply(async ([text, get]) => {
    // A refusal is a mistake in the program, and not a result to report.
    if (!text || (known?.onFailure === "report" && !get().refusal)) return "";
    await untilOthersEnd(scope);
    return text;
  });
  const wait = whenSettled(failure).then(() => (pulumi.runtime.isDryRun() ? untilOthersEnd(scope) : undefined));
  scope.dynamic("Verdict", { failure: verdict }, { dependsOn: wait.then(() => [resource]) });
  return results;
}
