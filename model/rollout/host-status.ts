import { HardwareDetails } from "../machine/details";
import { Install } from "../settings/install";
import { Report, standingOf } from "./report";

/** What the provider last saw of a host. */
export interface HostObservation {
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

export type ProvisioningState =
  | "unmanaged"
  | "registering"
  | "inspecting"
  | "available"
  | "provisioning"
  | "provisioned"
  | "deprovisioning"
  | "externally provisioned";
export type OperationalStatus = "OK" | "discovered" | "error";
export type HostErrorType =
  | "registration error"
  | "provisioned registration error"
  | "inspection error"
  | "provisioning error"
  | "power management error";

export interface HostStatus {
  provisioningState: ProvisioningState;
  operationalStatus: OperationalStatus;
  errorType?: HostErrorType;
  errorMessage?: string;
  poweredOn?: boolean;
  hardwareDetails?: HardwareDetails;
  provisionedImage?: Install["image"];
  credentialsAccepted?: boolean;
  available: boolean;
  lastUpdated?: string;
}

function provisioningStateOf(report: Report, seen: HostObservation): HostStatus["provisioningState"] {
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
export function hostStatusOf(report: Report, seen: HostObservation): HostStatus {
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
