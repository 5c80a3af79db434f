import * as z from "zod";
import { pick } from "../common/json";
import { Owner } from "../common/owner";
import * as values from "../common/values";
import { Boot, bootOf, bootOptionsSchema } from "../tinkerbell/boot";
import { Install } from "./install";

const names = z.array(values.objectName).max(values.MAX_MACHINES);
const revision = values.scalarText.pipe(z.string().min(1, "is empty; leave it out instead").max(2000));
const hardwareMap = z.record(
  z.string().refine((key) => !["Hardware", "hardware", "references"].includes(key), "is a name that Tinkerbell uses"),
  values.scalarText,
);
const command = z.array(values.scalarText, { error: "must be a list: the program, then its arguments" }).min(1);

const timeoutsSchema = z
  .strictObject({
    bmc: values.duration.prefault("10m"),
    boot: values.duration.prefault("20m"),
    run: values.duration.optional(),
  })
  .prefault({});

/** The arguments of everything that runs, with references as names. */
export const runFields = z.strictObject({
  namespace: values.namespaceName,
  bootOptions: bootOptionsSchema.optional(),
  drivenBy: z.enum(["provider", "controller"]).default("provider"),
  hardwareMap: hardwareMap.default({}),
  revision: revision.optional(),
  rerunOnChange: z.boolean().default(false),
  after: z.array(z.string()).default([]),
  adopt: names.default([]),
  overwrite: names.default([]),
  timeouts: timeoutsSchema,
  onFailure: z.enum(["fail", "report"]).default("fail"),
  onRelease: z.strictObject({ template: values.objectName.optional(), powerOff: z.boolean().optional() }).default({}),
});

export const workflowSchema = runFields.extend({ hardware: values.objectName, template: values.objectName });

export const selectionFields = z.strictObject({
  selector: values.labels.optional(),
  classification: values.labelKey.optional(),
  replicas: z.int().min(0).max(values.MAX_MACHINES).optional(),
  members: names.optional(),
  exclude: names.default([]),
});

const percentage = z.string().regex(/^(100|[1-9]\d?)%$/, 'must be a number, or a percentage such as "10%"');

export const rollingFields = z.strictObject({
  rollout: z
    .strictObject({
      concurrency: z.int().min(1).default(50),
      maxUnavailable: z.union([z.int().min(1), percentage]).default(1),
      maxFailures: z.int().min(0).default(0),
    })
    .prefault({}),
  hooks: z
    .strictObject({ before: command.optional(), ready: command.optional(), timeout: values.duration.prefault("20m") })
    .prefault({}),
  overrides: z
    .record(values.objectName, z.strictObject({ revision, template: values.objectName, hardwareMap }).partial())
    .default({}),
});

export const poolSchema = z
  .strictObject({
    ...runFields.shape,
    ...selectionFields.shape,
    ...rollingFields.shape,
    inventory: z.string().optional(),
    template: values.objectName,
  })
  .superRefine((pool, context) => {
    const selects = pool.selector ?? pool.classification;
    if (pool.members && (selects ?? pool.replicas) !== undefined) {
      values.fault(context, "members", "cannot be combined with selector, classification or replicas");
    }
    if (!pool.members && !selects && !pool.inventory)
      values.fault(context, [], "needs members, a selector or an inventory");
  });

/** Which machines a rollout takes. */
export interface Selection extends z.output<typeof selectionFields> {
  namespace: string;
  /** Only the machines that this resource declares. */
  inventory?: Owner;
  /** Members by address, in place of `members`. */
  addresses?: string[];
  arch?: string;
  /** A control plane gets its machines before other pools do. */
  picksFirst?: true;
  /** A pool: its members are claimed, and it touches only Hardware that the stack made. */
  claims: boolean;
  adopt: string[];
  overwrite: string[];
  after: string[];
}

/** A selection from only the arguments that make it. */
export const earlySelectionSchema = selectionFields.extend({
  ...runFields.pick({ namespace: true, adopt: true, overwrite: true, after: true }).shape,
  inventory: z.string().optional(),
  addresses: z.array(z.string()).optional(),
  claims: z.boolean(),
  picksFirst: z.literal(true).optional(),
});

type RunArgs = z.output<typeof runFields>;

/** How a rollout runs and releases a machine. */
export interface Settings
  extends
    Pick<RunArgs, "drivenBy" | "hardwareMap" | "revision" | "rerunOnChange" | "timeouts" | "onRelease">,
    z.output<typeof rollingFields> {
  namespace: string;
  template?: string;
  boot: Boot;
  /** A person boots a machine that has no BMC. */
  mayBootByHand: boolean;
  hardwareMapIsSecret?: boolean;
  /** Why no run may begin for now, which is no failure. */
  paused?: string;
  /** A host that someone else installs. */
  external?: true;
  clusterRevision?: string;
  image?: Install["image"];
  node?: Install["node"];
  /** One machine changes at a time, whatever the change. */
  serial?: true;
}

export interface RolloutSpec {
  selection: Selection;
  settings: Settings;
  onFailure: "fail" | "report";
}

type AnyRolloutArgs = RunArgs &
  Partial<z.output<typeof rollingFields> & Omit<Selection, "claims">> & { namespace: string; template?: string };

const NOT_ROLLING = rollingFields.parse({});

/** Workflows, hosts and pools differ only in these defaults. */
export function rolloutSpecOf(kind: "workflow" | "host" | "pool", given: AnyRolloutArgs): RolloutSpec {
  const args = { ...NOT_ROLLING, exclude: [], ...given };
  const [managed, claims] = [kind !== "workflow", kind === "pool"];
  const choosing = [
    "inventory",
    "selector",
    "classification",
    "replicas",
    "members",
    "addresses",
    "arch",
    "exclude",
  ] as const;
  const running = [
    "template",
    "drivenBy",
    "hardwareMap",
    "revision",
    "rerunOnChange",
    "timeouts",
    "rollout",
    "hooks",
    "overrides",
  ] as const;
  return {
    selection: { ...pick(args, ["namespace", ...choosing, "adopt", "overwrite", "after"]), claims },
    settings: {
      ...pick(args, ["namespace", ...running]),
      boot: bootOf(args.bootOptions, managed),
      mayBootByHand: managed,
      onRelease: { ...args.onRelease, powerOff: args.onRelease.powerOff ?? claims },
    },
    onFailure: args.onFailure,
  };
}

export function unavailableLimit({ maxUnavailable }: Settings["rollout"], members: number): number {
  if (typeof maxUnavailable === "number") return maxUnavailable;
  return Math.max(1, Math.floor((members * Number.parseInt(maxUnavailable)) / 100));
}

const sets = new WeakMap<string[], Set<string>>();

/** `includes` for the lists that may name every machine. */
export function isListed(list: string[], name: string): boolean {
  const set = sets.get(list) ?? new Set(list);
  sets.set(list, set);
  return set.has(name);
}
