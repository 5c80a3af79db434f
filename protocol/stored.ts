import * as z from "zod";
import { HardwareDetails } from "../model/machine/details";
import { timeoutsSchema } from "../model/record/schema";
import { HostObservation } from "../model/rollout/host-status";
import { Settings } from "../model/settings/rollout-spec";
import { UpgradePlan } from "../model/upgrade/upgrade";

// What the provider reads back from the Pulumi state, which another version may have written. Reports, memories, disks
// and PKIs have their schemas in model/.

const text = z.string().optional();
const texts = z.record(z.string(), z.string());
const command = z.array(z.string()).optional();

/** Where the cluster is, as @pulumi/kubernetes takes it. All absent means KUBECONFIG, then the home file. */
export const connectionSchema = z.object({
  /** Contents, or a path. */
  kubeconfig: text,
  context: text,
  cluster: text,
});
export type Connection = z.output<typeof connectionSchema>;

/** A Lease releases its machines by these. */
export const settingsSchema: z.ZodType<Settings> = z.looseObject({
  namespace: z.string(),
  template: text,
  boot: z.looseObject({ toggle: z.boolean(), fromDisk: z.boolean() }),
  mayBootByHand: z.boolean(),
  drivenBy: z.enum(["provider", "controller"]),
  hardwareMap: texts,
  rerunOnChange: z.boolean(),
  timeouts: timeoutsSchema,
  onRelease: z.object({ template: text, powerOff: z.boolean().optional() }),
  rollout: z.object({
    concurrency: z.number(),
    maxUnavailable: z.union([z.number(), z.string()]),
    maxFailures: z.number(),
  }),
  hooks: z.object({ before: command, ready: command, timeout: z.number() }),
  overrides: z.record(z.string(), z.object({ revision: text, template: text, hardwareMap: texts.optional() })),
});

/** What deleting a Rollout needs, which gets only the outputs. */
export const deletionSchema = z.object({
  owner: z.string(),
  lease: z.string(),
  namespace: z.string(),
  /** It has an `onRelease.template`. */
  wipes: z.boolean(),
});
export type Deletion = z.output<typeof deletionSchema>;

/** A host whose power is held. */
export const hostSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  online: z.boolean(),
  timeouts: timeoutsSchema,
});
export type Host = z.output<typeof hostSchema>;

export const observationSchema: z.ZodType<HostObservation> = z.object({
  hasBmc: z.boolean(),
  hasConsumer: z.boolean(),
  poweredOn: z.boolean().optional(),
  credentialsAccepted: z.boolean().optional(),
  details: z.custom<HardwareDetails>((value) => typeof value === "object").optional(),
  inspectionError: text,
  registrationError: text,
  powerError: text,
  time: text,
});

const workload = z.object({ namespace: z.string(), deployment: z.string(), container: z.string() });

export const upgradePlanSchema: z.ZodType<UpgradePlan> = z.object({
  workloads: z.object({ controller: workload, server: workload }),
  serviceAccount: z.string(),
  watchedNamespace: text,
  attempt: z.string(),
});
