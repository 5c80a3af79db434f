import * as z from "zod";
import { pick } from "../common/json";
import { Owner } from "../common/owner";
import * as values from "../common/values";
import { Boot, bootOf, bootOptionsSchema } from "../tinkerbell/boot";
import { Install } from "./install";

const names = z.array(values.objectName).max(values.MAX_MACHINES);
const revision = values.scalarText
  .pipe(z.string().min(1, "is empty; leave it out instead").max(2000))
  .meta({ shownAs: z.union([z.string(), z.number()]) });
const hardwareMap = z.record(
  z.string().refine((key) => !["Hardware", "hardware", "references"].includes(key), "is a name that Tinkerbell uses"),
  values.scalarText,
);
const command = z.array(values.scalarText, { error: "must be a list: the program, then its arguments" }).min(1);
const templateReference = values.objectName.meta({ references: ["Template"], byName: true });
const override = z.strictObject({
  revision: revision.describe("A new value reinstalls this member alone."),
  template: templateReference,
  hardwareMap: hardwareMap.describe("Merged into the pool's."),
});
export const inventoryReference = z
  .string()
  .optional()
  .meta({ references: ["Inventory"], description: "@default all Hardware in the namespace" });

const timeoutsSchema = z
  .strictObject({
    bmc: values.duration.prefault("10m").describe("For a BMC Job, with its retries."),
    boot: values.duration.prefault("20m").describe("From the power cycle to the first action."),
    run: values.duration
      .optional()
      .describe("From the first action to the last. @default the actions' timeouts, and five minutes"),
    ready: values.duration.optional().describe('For the installed system to answer. @default "20m"'),
  })
  .meta({ title: "TimeoutsArgs", summary: 'Durations such as `"90s"`. Time spent waiting for a turn does not count.' })
  .prefault({});

export const runFields = z
  .strictObject({
    namespace: values.namespaceName
      .meta({ filledIn: true })
      .describe("@default that of its Hardware or inventory, else config `tinkerbell:namespace`, else `tink-system`"),
    bootOptions: bootOptionsSchema.optional(),
    drivenBy: z
      .enum(["provider", "controller"])
      .default("provider")
      .describe("Who opens netboot and power-cycles the machine."),
    hardwareMap: hardwareMap
      .default({})
      .describe("Values for the template. @default `device_1` is the machine's `agentID`, else its boot MAC"),
    revision: revision.optional().describe("A new value runs a machine again. Removing it runs nothing. @default none"),
    rerunOnChange: z
      .boolean()
      .default(false)
      .describe("Runs a machine again when the template or `hardwareMap` changes."),
    after: z
      .array(z.string().meta({ references: ["Resource"], byName: true, plain: true }))
      .default([])
      .describe("Workflows, pools or hosts of this stack that must succeed first, and whose machines this may run on."),
    adopt: names.default([]).describe("Machines to record as installed, without running anything."),
    overwrite: names.default([]).describe("Machines to run on although someone else has used them."),
    ready: z
      .union(
        [
          z.enum(["auto", "ssh"]),
          z.literal(false),
          z.strictObject({ port: z.int().min(1).max(65_535) }).meta({ title: "ReadyPortArgs" }),
        ],
        {
          error: 'must be "auto", "ssh", false, or a port such as { port: 443 }',
        },
      )
      .optional()
      .describe(
        'What the installed system must answer before a run has succeeded. "auto" is SSH, if it answered before its reinstall. @default "auto"',
      ),
    timeouts: timeoutsSchema,
    onFailure: z
      .enum(["fail", "report"])
      .default("fail")
      .describe("`report` lets `up` pass, and leaves the decision to whoever reads the outputs."),
    onRelease: z
      .strictObject({
        template: templateReference
          .optional()
          .describe("Must succeed before the machine is released. @default disks are not touched"),
        powerOff: values.flag.describe("@default true for pools and clusters, else false"),
      })
      .meta({ title: "OnReleaseArgs" })
      .default({})
      .describe("When a machine leaves, and at destroy."),
  })
  .meta({ summary: "The arguments of everything that runs. docs/when-machines-run.md says when that is." });

export const workflowSchema = runFields.extend({
  hardware: values.objectName
    .meta({ references: ["Hardware"], byName: true })
    .describe("A component, or the name of a Hardware in the cluster or this program."),
  template: templateReference.describe("A component, or the name of a Template in the cluster or this program."),
});

export const selectionFields = z.strictObject({
  selector: values.labels
    .optional()
    .describe("Labels that a member must have. @default every machine of the inventory"),
  classification: values.labelKey
    .meta({ references: ["HardwareClassification"] })
    .optional()
    .describe("A HardwareClassification that new members must match. @default none"),
  replicas: z.int().min(0).max(values.MAX_MACHINES).optional().describe("@default all that match"),
  members: names.optional().describe("Names, in place of `selector` and `replicas`."),
  exclude: names.default([]).describe("Machines that are never members."),
});

const percentage = z.string().regex(/^(100|[1-9]\d?)%$/, 'must be a number, or a percentage such as "10%"');

export const rollingFields = z.strictObject({
  rollout: z
    .strictObject({
      concurrency: z.int().min(1).default(50).describe("Machines that run at once."),
      maxUnavailable: z
        .union([z.int().min(1), percentage])
        .default(1)
        .describe('Machines that are reinstalled at once: a number, or a percentage such as `"10%"`.'),
      maxFailures: z.int().min(0).default(0).describe("Failed reinstalls after which no more begin."),
    })
    .meta({ title: "RolloutArgs" })
    .prefault({}),
  hooks: z
    .strictObject({
      before: command
        .optional()
        .describe("Must succeed before an installed machine is reinstalled or leaves. @default none"),
      ready: command
        .optional()
        .describe("Polled after an install. The machine counts as unavailable until it succeeds. @default none"),
      timeout: values.duration.prefault("20m").describe("For each hook on each machine."),
    })
    .meta({
      title: "HooksArgs",
      summary: "Commands as argument lists, with TINKERBELL_MACHINE and TINKERBELL_ADDRESS in their environment.",
    })
    .prefault({}),
  overrides: z
    .record(values.objectName, override.partial().meta({ title: "OverrideArgs" }))
    .default({})
    .describe("By member. Removing one runs nothing."),
});

export const poolSchema = z
  .strictObject({
    ...runFields.shape,
    ...selectionFields.shape,
    ...rollingFields.shape,
    inventory: inventoryReference,
    template: values.objectName
      .meta({ references: ["Template", "TemplateArgs"], byName: true })
      .describe(
        "A component, a name, or the arguments of a Template of the pool's own, such as `templates.cloudImage(…)`.",
      ),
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

/** The arguments that choose machines. Other pools need them before the rest are known. */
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
    Pick<RunArgs, "drivenBy" | "hardwareMap" | "revision" | "rerunOnChange" | "ready" | "timeouts" | "onRelease">,
    z.output<typeof rollingFields> {
  namespace: string;
  template?: string;
  boot: Boot;
  /** A machine without a BMC is allowed, and someone boots it by hand. */
  mayBootByHand: boolean;
  hardwareMapIsSecret?: boolean;
  /** Why no run may begin for now. This does not count as a failure. */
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
    "ready",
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

/** A cached `includes`, as these lists may name thousands of machines. */
export function isListed(list: string[], name: string): boolean {
  const set = sets.get(list) ?? new Set(list);
  sets.set(list, set);
  return set.has(name);
}
