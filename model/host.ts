import * as z from "zod";
import { HardwareDetails } from "./details";
import { digest } from "./json";
import { Install } from "./record-schema";
import { Report, standingOf } from "./report";
import { RolloutSpec, rolloutSpecOf, runFields } from "./rollout-spec";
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
  provisionedImage?: Install["image"];
  credentialsAccepted?: boolean;
  available: boolean;
  lastUpdated?: string;
}

function provisioningStateOf(report: Report, seen: HostSighting): HostStatus["provisioningState"] {
  const { status, leaving } = report;
  const { claim, installed } = standingOf(report);
  if (leaving) return "deprovisioning";
  if (claim?.external) return "externally provisioned";
  if (installed) return "provisioned";
  if (!seen.hasBmc && status !== "failed") return "unmanaged";
  if (seen.registrationError) return "registering";
  if (status === "failed") return "provisioning";
  return seen.inspectionError ? "inspecting" : "available";
}

/** A host's run and its BMC, in Metal3's words. */
export function hostStatusOf(report: Report, seen: HostSighting): HostStatus {
  const { claim, installed } = standingOf(report);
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
    provisionedImage: claim?.external ? undefined : installed?.install.image,
    credentialsAccepted: seen.credentialsAccepted,
    available: !seen.hasConsumer && !errorType,
    lastUpdated: seen.time,
  };
}
