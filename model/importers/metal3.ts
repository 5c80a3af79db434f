import * as z from "zod";
import { metal3DetailsSchema } from "../details";
import { JsonObject } from "../json";
import { refuse } from "../problems";
import { defaultProfileOf } from "../root-device";
import * as values from "../values";
import { Entry, FieldNames } from "./entry";
import { Companions, jsonAnnotation, Metadata, metadataOf, metadataSchema, usersAnnotations } from "./manifests";
import { parseDocument, partOf, placeIn, yamlBoolean, YamlDocument } from "./yaml-documents";

const text = values.scalarText.optional();
const secretReference = z.object({ name: text, namespace: text }).optional();
const DETAILS_ANNOTATION = "inspect.metal3.io/hardwaredetails";
const ARCHITECTURES: Record<string, string> = { amd64: "x86_64", arm64: "aarch64" };

export const bmcFields = { address: text, disableCertificateVerification: yamlBoolean.optional() };

/** What a BareMetalHost shares with a host in an install-config. */
export const hostFields = {
  bootMACAddress: text,
  bootMode: z.enum(["UEFI", "UEFISecureBoot", "legacy", ""]).optional(),
  hardwareProfile: text,
  rootDeviceHints: z.looseObject({ rotational: yamlBoolean.optional() }).optional(),
  bmc: z.object(bmcFields).optional(),
};

export function archOf(architecture: string | undefined): string | undefined {
  return architecture ? (ARCHITECTURES[architecture] ?? architecture) : undefined;
}

export function hostArgs(host: z.output<z.ZodObject<typeof hostFields>>, credentials: JsonObject): JsonObject {
  // The agent-based installer takes a Redfish system's plain URL.
  const address = host.bmc?.address?.replace(/^(?=https?:\/\/[^/]+\/redfish\/)/, "redfish+");
  const certificateVerification = host.bmc?.disableCertificateVerification ? "Disabled" : undefined;
  return {
    uefi: host.bootMode ? host.bootMode !== "legacy" : undefined,
    hardwareProfile: host.hardwareProfile?.replace(/^default$/, "") || defaultProfileOf(address),
    rootDeviceHints: host.rootDeviceHints,
    bmc: address ? { address, certificateVerification, ...credentials } : undefined,
  };
}

const hostSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    ...hostFields,
    bmc: z.object({ ...bmcFields, credentialsName: text }).optional(),
    architecture: text,
    userData: secretReference,
    networkData: secretReference,
    consumerRef: z.object({ apiVersion: text, kind: text, namespace: text, name: text }).optional(),
    externallyProvisioned: yamlBoolean.optional(),
    taints: z.array(z.object({ key: text, value: text, effect: text })).optional(),
    description: text,
  }),
  status: z.object({ hardware: z.unknown().optional(), provisioning: z.object({ state: text }).optional() }).optional(),
});

const bootNicsSchema = z.object({ nics: z.array(z.object({ mac: text, pxe: yamlBoolean.optional() })).default([]) });

const FIELD_NAMES: FieldNames = [
  [/^(name|namespace|labels|annotations)\b/, "metadata.$1"],
  [/^interfaces\b.*/, "spec.bootMACAddress"],
  [/^details\b/, "status.hardware"],
  [/^arch$/, "spec.architecture"],
  [/^bmc\.(secret|username|password)$/, "spec.bmc.credentialsName"],
  [/^/, "spec."],
];

/** Metal3 keeps what it inspected in the status, in a HardwareData of the same name, or in an annotation. */
function inspectedOf(
  document: YamlDocument,
  metadata: Metadata,
  inStatus: unknown,
  companions: Companions,
): YamlDocument | undefined {
  const data = companions.find("HardwareData", metadata.name, metadata.namespace);
  if (inStatus) return partOf(document, "status.hardware", inStatus);
  if (data) return partOf(data, "spec.hardware", (data.value.spec as JsonObject | undefined)?.hardware);
  const annotated = jsonAnnotation(document, metadata, DETAILS_ANNOTATION);
  return annotated ? partOf(document, `metadata.annotations["${DETAILS_ANNOTATION}"]`, annotated) : undefined;
}

function inspectedBootMac(inspected: YamlDocument | undefined): string | undefined {
  const { nics } = inspected ? parseDocument(bootNicsSchema, inspected) : { nics: [] };
  // A NIC is listed once for each of its addresses.
  const macs = new Set(nics.filter((nic) => nic.pxe).map((nic) => nic.mac));
  return macs.size === 1 ? [...macs][0] : undefined;
}

/** A Metal3 BareMetalHost with its Secrets and inspected details. */
export function importBareMetalHost(document: YamlDocument, companions: Companions): Entry {
  const { metadata, spec, status } = parseDocument(hostSchema, document, metadataOf(document).name);
  const { name, namespace } = metadata;
  const inspected = inspectedOf(document, metadata, status?.hardware, companions);
  const details = inspected && parseDocument(metal3DetailsSchema, inspected, name);
  const secret = spec.bmc?.credentialsName || undefined;
  const credential = (key: string): string | undefined =>
    secret && companions.secretText(secret, namespace, [key])?.trim();
  const data = (key: "userData" | "networkData"): string | undefined => {
    const reference = spec[key];
    if (!reference?.name) return undefined;
    return companions.secretText(reference.name, reference.namespace || namespace, [key, "value"]);
  };
  if (spec.consumerRef && !spec.consumerRef.name) {
    refuse({ ...placeIn(document)("spec.consumerRef.name"), subject: name, message: "is required" });
  }
  // Someone else installed it, so no pool may take it.
  const external = spec.externallyProvisioned || status?.provisioning?.state === "externally provisioned";
  const args = {
    namespace,
    labels: metadata.labels,
    annotations: usersAnnotations(metadata, {
      installed: external || status?.provisioning?.state === "provisioned",
      unread: (["userData", "networkData"] as const).filter((key) => spec[key]?.name && !data(key)).join(),
    }),
    interfaces: [{ mac: spec.bootMACAddress || inspectedBootMac(inspected) }],
    ...hostArgs(spec, { secret, username: credential("username"), password: credential("password") }),
    arch: archOf(spec.architecture || details?.cpu?.arch),
    details,
    userData: data("userData"),
    networkData: data("networkData"),
    consumerRef: spec.consumerRef ?? (external ? { name: "externally-provisioned" } : undefined),
    taints: spec.taints,
    description: spec.description || undefined,
  };
  return { name, args, placeOf: placeIn(document, FIELD_NAMES) };
}
