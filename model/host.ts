import * as z from "zod";
import { HardwareDetails } from "./details";
import { digest, mapValues } from "./json";
import { Owner, sameStack } from "./owner";
import { Goal, MachineRecord } from "./record";
import { Report } from "./report";
import { RolloutSpec, rolloutSpecOf, runFields, Settings } from "./rollout-spec";
import * as values from "./values";

/** A host's arguments that are not its Hardware's. Its Template checks the rest of `image`. */
export const hostSchema = runFields.omit({ rerunOnChange: true }).extend({
  hardware: values.objectName,
  template: values.objectName.optional(),
  online: z.boolean().default(true),
  externallyProvisioned: z.boolean().default(false),
  image: z.looseObject({ url: z.string(), checksum: z.string() }).optional(),
});

/** Without what may be a credential, and changes while the image does not. */
function shownUrl(url: string): string {
  return url.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "");
}

const revisionOf = (url: string): string => `image:${digest(url)}`;

/**
 * 0.1.0 took a host's revision from the whole URL, with its password and signature. Such a record is of the same image
 * if it has today's whole URL, or shows the same one.
 */
export function withImageRevision(
  record: MachineRecord,
  goal: Goal,
  { owner, settings: { wholeUrlRevision } }: { owner: Owner; settings: Settings },
): MachineRecord {
  const { memberRevision, image } = goal;
  if (!memberRevision?.startsWith("image:")) return record;
  const isSame = (old: Goal): boolean =>
    (old.memberRevision !== undefined && old.memberRevision === wholeUrlRevision) ||
    (image !== undefined && old.image?.url === image.url);
  const migrated = (old: Goal, whose: Owner): Goal =>
    sameStack(owner, whose) && isSame(old) ? { ...old, memberRevision } : old;
  const { owners, run } = record;
  return {
    ...record,
    owners: mapValues(owners, (entry, whose) => (entry.goal ? { ...entry, goal: migrated(entry.goal, whose) } : entry)),
    run: run && { ...run, goal: migrated(run.goal, run.owner) },
  };
}

export function hostSpecOf(
  { hardware, online, externallyProvisioned, image, ...run }: z.output<typeof hostSchema>,
  imageIsSecret: boolean,
): RolloutSpec {
  const members = image || externallyProvisioned ? [hardware] : [];
  const overrides = image ? { [hardware]: { revision: revisionOf(shownUrl(image.url)) } } : {};
  const spec = rolloutSpecOf("host", { ...run, rerunOnChange: false, members, overrides });
  const shown = image && !imageIsSecret ? { url: shownUrl(image.url), checksum: shownUrl(image.checksum) } : undefined;
  Object.assign(spec.settings, {
    image: shown,
    wholeUrlRevision: image && image.url !== shownUrl(image.url) ? revisionOf(image.url) : undefined,
    external: externallyProvisioned || undefined,
    paused: online ? undefined : "the host is offline",
  });
  return spec;
}

/** What the provider last saw of a host. */
export interface HostSighting {
  hasBmc: boolean;
  hasConsumer: boolean;
  poweredOn?: boolean;
  credentialsAccepted?: boolean;
  details?: HardwareDetails;
  inspectionError?: string;
  /** The BMC could not be used at all. */
  registrationError?: string;
  powerError?: string;
  time?: string;
}

export interface HostStatus {
  provisioningState:
    | "unmanaged"
    | "registering"
    | "inspecting"
    | "available"
    | "provisioning"
    | "provisioned"
    | "deprovisioning"
    | "externally provisioned";
  operationalStatus: "OK" | "discovered" | "error";
  errorType?:
    | "registration error"
    | "provisioned registration error"
    | "inspection error"
    | "provisioning error"
    | "power management error";
  errorMessage?: string;
  poweredOn?: boolean;
  hardwareDetails?: HardwareDetails;
  provisionedImage?: Goal["image"];
  credentialsAccepted?: boolean;
  available: boolean;
  lastUpdated?: string;
}

function provisioningStateOf({ entry, status, leaving }: Report, seen: HostSighting): HostStatus["provisioningState"] {
  if (leaving) return "deprovisioning";
  if (entry?.external) return "externally provisioned";
  if (entry?.success) return "provisioned";
  if (!seen.hasBmc && status !== "failed") return "unmanaged";
  if (seen.registrationError) return "registering";
  if (status === "failed") return "provisioning";
  return seen.inspectionError ? "inspecting" : "available";
}

/** A host's run and its BMC, in Metal3's words. */
export function hostStatusOf(report: Report, seen: HostSighting): HostStatus {
  const installed = report.entry?.success !== undefined;
  const errors: [HostStatus["errorType"], string | undefined][] = [
    [installed ? "provisioned registration error" : "registration error", seen.registrationError],
    ["provisioning error", report.status === "failed" ? report.error : undefined],
    ["power management error", seen.powerError],
    ["inspection error", seen.inspectionError],
  ];
  const [errorType, errorMessage] = errors.find(([, message]) => message) ?? [];
  return {
    provisioningState: provisioningStateOf(report, seen),
    operationalStatus: errorType ? "error" : seen.hasBmc ? "OK" : "discovered",
    errorType,
    errorMessage,
    poweredOn: seen.poweredOn,
    hardwareDetails: seen.details,
    provisionedImage: installed && !report.entry?.external ? report.entry?.goal?.image : undefined,
    credentialsAccepted: seen.credentialsAccepted,
    available: !seen.hasConsumer && !errorType,
    lastUpdated: seen.time,
  };
}
