import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../../model/common/json";
import { listLines } from "../../model/common/problems";
import { readReport, Report } from "../../model/rollout/report";
import { earlySelectionSchema, RolloutSpec } from "../../model/settings/rollout-spec";
import { encode, RolloutInputs } from "../../protocol";
import { defaultNamespace } from "./connection";
import { Opaque, Resolved, resolveInputs, secretIf } from "./inputs";
import { predecessorsOf, siblingsOf, sourcesOf, suppliersOf } from "./ordering";
import { afterProgramsTurn, NEVER, Registration } from "./registry";
import { Scope } from "./scope";
import { whenSettled } from "./sdk";

export interface Results {
  reports: Record<string, Report>;
  refusal: string;
}

export interface RolloutOptions {
  /** The `after` argument, as the user gave it. */
  after?: unknown;
  /** The arguments that choose its machines. Other pools must know them, even while the rest are outstanding. */
  choosing: object;
  /** What a Cluster's pool adds. */
  node?: pulumi.Input<RolloutInputs["node"]>;
  pki?: pulumi.Input<RolloutInputs["pki"]>;
  /** The rollouts that must succeed first, besides those in `after`. */
  follows?: Registration[];
  /** Declares what comes between the Rollout and its Verdict, and gives its failure, if any. */
  followedBy?: (results: Opaque<Results>) => pulumi.Output<string | undefined>;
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

/** What deleting the component does, for the details of a destroy's preview. */
function describeRelease({ reports }: Results, spec: RolloutSpec | undefined): string {
  const { template, powerOff } = spec?.settings.onRelease ?? {};
  const steps = ["released", template && `erased by ${template}`, powerOff && "powered off"].filter(Boolean);
  return `${Object.keys(reports).join(", ") || "none"} (if this is deleted: ${steps.join(", ")})`;
}

/** The Lease, Rollout and Verdict under a component. No result waits for the Verdict. */
export function declareRollout(
  scope: Scope,
  compiled: Opaque<CompiledRollout>,
  options: RolloutOptions,
): Opaque<Results> {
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
    return secretIf(known.secretPaths.length > 0, encode({ ...known.settings, hardwareMapIsSecret }));
  });
  const selection = compiled.apply((get) =>
    secretIf(isSecretOutside(Object.keys(get().selection)), encode(get().selection)),
  );
  const predecessors = afterProgramsTurn().then(() => predecessorsOf(scope, options.after, options.follows));
  const suppliers = Promise.all([whenSettled(settings), predecessors, registry.settled()]).then(() => [
    ...scope.referenced.filter((other) => !other.rollout),
    ...(known ? suppliersOf(scope, known) : []),
  ]);
  const dependsOn = Promise.all([predecessors, suppliers]).then(async ([earlier, others]) => {
    await registry.settled();
    return [
      ...others.map((other) => other.objects?.resource ?? other.resource),
      ...earlier.flatMap((other) => other.rollout?.resource ?? []),
    ];
  });
  const blockedBy = pulumi.output(
    predecessors.then((earlier) =>
      earlier.map((other) => other.rollout?.failure.apply((failure) => (failure ? other.name : ""))),
    ),
  );

  const lease = scope.dynamic(
    "Lease",
    { connection, settings },
    { dependsOn, context: async () => ({ machines: known?.selection.members }) },
  );
  const resource = scope.dynamic(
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
      context: async () => {
        // Once the Lease has its URN, everything that it waited for knows its arguments.
        await whenSettled(lease.urn);
        const sources = known && sourcesOf(await suppliers, known);
        return { sources, siblings: known?.selection.claims ? await siblingsOf(scope) : [] };
      },
    },
  );
  const results = pulumi.all([resource.reports, resource.refusal]).apply(([texts, refusal]) => {
    const parsed: Results = {
      reports: mapValues(texts ?? {}, (text) => readReport(text, scope.owner)),
      refusal: refusal ?? "",
    };
    return () => parsed;
  });
  const failure = pulumi
    .all([results, options.followedBy?.(results)])
    .apply(([get, later]) => failureOf(get(), known?.settings.paused !== undefined) || (later ?? ""));
  const state: NonNullable<Registration["rollout"]> = { begun: false, resource, failure };
  scope.registration.rollout = state;
  const choosing = Object.fromEntries(
    Object.entries(options.choosing).filter(([key]) => key in earlySelectionSchema.shape),
  );
  const chosen = resolveInputs(
    choosing,
    (other) => registry.of(other)?.reference ?? null,
    () => NEVER,
  ).apply((get) => void (state.selection ??= earlySelectionSchema.safeParse(get().value).data));
  if (choosing.adopt !== undefined) state.adopts = whenSettled(chosen);
  lease.urn.apply(() => (state.begun = true));

  const verdict = pulumi.all([failure, results]).apply(async ([text, get]) => {
    // A refusal is a mistake in the program, and not a result to report.
    if (!text || (known?.onFailure === "report" && !get().refusal)) return "";
    await registry.untilRolloutsEnd();
    return text;
  });
  const wait = whenSettled(failure).then(() => (pulumi.runtime.isDryRun() ? registry.untilRolloutsEnd() : undefined));
  scope.dynamic(
    "Verdict",
    { failure: verdict, machines: results.apply((get) => describeRelease(get(), known)) },
    { dependsOn: wait.then(() => [resource]) },
  );
  return results;
}
