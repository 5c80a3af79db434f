import * as z from "zod";
import { skipped, text, withoutEffect } from "../../formats/fields";
import { jsonAnnotation, Metadata, metadataSchema } from "../../formats/manifests";
import { parseDocument, partOf, valueAt, YamlDocument } from "../../formats/yaml-documents";
import { Inspected, inspectedSchema } from "./metal3-details";

const STATUS_ANNOTATION = "baremetalhost.metal3.io/status";
const DETACHED_ANNOTATION = "baremetalhost.metal3.io/detached";
const DETAILS_ANNOTATION = "inspect.metal3.io/hardwaredetails";

const EXTERNAL = "externally provisioned";
/** The states in which the disk holds a full or partial install. */
const WRITTEN_STATES = ["provisioned", EXTERNAL, "provisioning", "deprovisioning", "provisioning error"];
const OTHER_STATES = [
  ...["", "unmanaged", "discovered", "registering", "inspecting", "match profile", "preparing", "ready", "available"],
  ...["powering off before delete", "deleting", "registration error", "power management error"],
];

const statusSchema = z.strictObject({
  lastUpdated: text,
  hardware: skipped,
  provisioning: z
    .strictObject({
      state: z
        .enum([...WRITTEN_STATES, ...OTHER_STATES], "is not one of Metal3's states, such as provisioned")
        .optional(),
      image: z.object({ url: text }).optional(),
      customDeploy: z.object({ method: text }).optional(),
      ...withoutEffect("ID rootDeviceHints bootMode raid firmware"),
    })
    .optional(),
  ...withoutEffect(`operationalStatus errorType errorMessage errorCount provisioningFailCount hardwareProfile poweredOn
    goodCredentials triedCredentials operationHistory lastAttemptedImage conditions`),
});

const hardwareDataSchema = z.strictObject({
  metadata: metadataSchema,
  spec: z.strictObject({ hardware: skipped }).optional(),
  ...withoutEffect("apiVersion kind status"),
});

export interface Status {
  installed: boolean;
  /** Installed, but not by Metal3. */
  external: boolean;
  inspected: Inspected | undefined;
}

/** What Metal3 knew of a host. It keeps that in the status, in annotations, and in a HardwareData of the same name. */
export function statusOf(
  host: YamlDocument,
  metadata: Metadata,
  data: YamlDocument | undefined,
  subject?: string,
): Status {
  const part = (document: YamlDocument | undefined, field: string): YamlDocument | undefined => {
    const value = valueAt(document?.value, field);
    return document && value ? partOf(document, field, value) : undefined;
  };
  const annotated = (key: string): YamlDocument | undefined => {
    const value = jsonAnnotation(host, metadata, key);
    return value ? partOf(host, `metadata.annotations["${key}"]`, value) : undefined;
  };
  const own = part(host, "status");
  // A host that was moved carries its status in an annotation, which counts until Metal3 has written a status.
  const moved = own?.value.lastUpdated ? undefined : annotated(STATUS_ANNOTATION);
  const progress = [own, moved].flatMap((one) => (one && parseDocument(statusSchema, one, subject).provisioning) ?? []);
  const states = progress.flatMap(({ state }) => state || []);
  // Hosts are detached to keep Metal3 away from a running system.
  const isDetached = states.length === 0 && metadata.annotations?.[DETACHED_ANNOTATION] !== undefined;
  const hasImage = progress.some(({ image, customDeploy }) => image?.url || customDeploy?.method);
  if (data) parseDocument(hardwareDataSchema, data, subject);
  const hardware =
    part(own, "hardware") ?? part(data, "spec.hardware") ?? part(moved, "hardware") ?? annotated(DETAILS_ANNOTATION);
  return {
    installed: isDetached || hasImage || states.some((state) => WRITTEN_STATES.includes(state)),
    external: states.includes(EXTERNAL),
    inspected: hardware && parseDocument(inspectedSchema, hardware, subject),
  };
}
