import * as z from "zod";
import { JsonObject } from "../../common/json";
import { refuse } from "../../common/problems";
import * as values from "../../common/values";
import { Entry, FieldNames, subjectOf } from "../../formats/entry";
import { flag, refused, refusedField, text, whole, withoutEffect } from "../../formats/fields";
import { metadataOf, metadataSchema, usersAnnotations } from "../../formats/manifests";
import { parseDocument, placeIn, YamlDocument } from "../../formats/yaml-documents";
import { defaultProfileOf } from "../../inspection/root-device";
import { Network, networkArgs, nmstateSchema } from "../../network/nmstate";
import { Companions } from "./companions";
import { statusOf } from "./metal3-status";

const ARCHITECTURES = new Map([
  ["amd64", "x86_64"],
  ["arm64", "aarch64"],
]);

export const bmcFields = { address: text, disableCertificateVerification: flag };

export const hintFields = {
  deviceName: text,
  hctl: text,
  model: text,
  vendor: text,
  serialNumber: text,
  minSizeGigabytes: whole(0).optional(),
  wwn: text,
  wwnWithExtension: text,
  wwnVendorExtension: text,
  rotational: flag,
};

/** What a BareMetalHost shares with a host in an install-config. */
export const hostFields = {
  bootMACAddress: text,
  bootMode: z.enum(["UEFI", "UEFISecureBoot", "legacy", ""]).optional(),
  hardwareProfile: text,
  rootDeviceHints: z.strictObject(hintFields).optional(),
  bmc: z.strictObject(bmcFields).optional(),
};

export function archOf(architecture: string | undefined): string | undefined {
  return architecture ? (ARCHITECTURES.get(architecture) ?? architecture) : undefined;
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

const NO_RAID =
  "no array is built or removed. Set the disks up first, remove `raid`, and name the volume in rootDeviceHints";
const secretReference = z.strictObject({ name: text, namespace: text }).optional();

const hostSchema = z.strictObject({
  metadata: metadataSchema,
  spec: z.strictObject({
    ...hostFields,
    bmc: z.strictObject({ ...bmcFields, credentialsName: text }).optional(),
    architecture: text,
    userData: secretReference,
    networkData: secretReference,
    preprovisioningNetworkDataName: text,
    consumerRef: z
      .strictObject({
        apiVersion: text,
        kind: text,
        namespace: text,
        name: text,
        ...withoutEffect("uid resourceVersion fieldPath"),
      })
      .optional(),
    externallyProvisioned: flag,
    taints: z.array(z.strictObject({ key: text, value: text, effect: text, ...withoutEffect("timeAdded") })).optional(),
    description: text,
    raid: z
      .strictObject({
        // Here even an empty list says something: it removes the controller's arrays.
        hardwareRAIDVolumes: z.undefined(`is not supported: ${NO_RAID}`).optional(),
        softwareRAIDVolumes: refusedField(NO_RAID),
      })
      .optional(),
    ...refused("networkInterfaces", "switch ports are not configured"),
    ...refused("disablePowerOff", "a run switches the machine off"),
    ...withoutEffect("online image customDeploy metaData firmware automatedCleaningMode inspectionMode"),
  }),
  ...withoutEffect("apiVersion kind status"),
});
type Spec = z.output<typeof hostSchema>["spec"];

const FIELD_NAMES: FieldNames = [
  [/^(name|namespace|labels|annotations)\b/, "metadata.$1"],
  [/^interfaces\[0\]\.(ip|gateway)$/, "spec.networkData"],
  [/^interfaces\b.*/, "spec.bootMACAddress"],
  [/^details\b/, "status.hardware"],
  [/^arch$/, "spec.architecture"],
  [/^disks\b.*/, "spec.rootDeviceHints"],
  [/^bmc\.(secret|username|password)$/, "spec.bmc.credentialsName"],
  [/^/, "spec."],
];

/** Without `networkData`, Metal3 reuses the installer's network settings, which OpenShift stores as NMState. */
function networkOf(
  spec: Spec,
  namespace: string | undefined,
  companions: Companions,
): { text?: string; state?: Network; isUnread?: boolean } {
  const { name = "", namespace: own } = spec.networkData?.name
    ? spec.networkData
    : { name: spec.preprovisioningNetworkDataName };
  if (!name) return {};
  const found = companions.secretValue(name, own || namespace, ["networkData", "value", "nmstate"]);
  if (found?.key !== "nmstate") return { text: found?.text, isUnread: !found };
  return { state: parseDocument(nmstateSchema, found.asDocument(), subjectOf(name)) };
}

/** A Metal3 BareMetalHost with its Secrets and inspected details. */
export function importBareMetalHost(document: YamlDocument, companions: Companions): Entry {
  const subject = subjectOf(metadataOf(document).name);
  const { metadata, spec } = parseDocument(hostSchema, document, subject);
  const { name, namespace } = metadata;
  const status = statusOf(document, metadata, companions.find("HardwareData", name, namespace), subject);
  const details = status.inspected?.details;
  const secret = spec.bmc?.credentialsName || undefined;
  const credential = (key: string): string | undefined =>
    secret && companions.secretValue(secret, namespace, [key])?.text.trim();
  const { name: userSecret, namespace: userNamespace } = spec.userData ?? {};
  const userData = userSecret
    ? companions.secretValue(userSecret, userNamespace || namespace, ["userData", "value"])?.text
    : undefined;
  const network = networkOf(spec, namespace, companions);
  if (spec.consumerRef && !spec.consumerRef.name) {
    refuse({ ...placeIn(document)("spec.consumerRef.name"), subject, message: "is required" });
  }
  const mac = spec.bootMACAddress || status.inspected?.bootMac;
  const bootNic = details?.nics?.find((nic) => values.normalMac(nic.mac ?? "") === values.normalMac(mac ?? ""));
  // Someone else installed it, so no pool may take it.
  const external = spec.externallyProvisioned || status.external;
  const args = {
    namespace,
    labels: metadata.labels,
    annotations: usersAnnotations(metadata, {
      installed: external || status.installed,
      unread: [userSecret && !userData && "userData", network.isUnread && "networkData"].filter(Boolean).join(),
    }),
    ...networkArgs({ mac, name: bootNic?.name }, network.state),
    ...(network.text && { networkData: network.text }),
    ...hostArgs(spec, { secret, username: credential("username"), password: credential("password") }),
    arch: archOf(spec.architecture || details?.cpu?.arch),
    details,
    userData,
    consumerRef: spec.consumerRef ?? (external ? { name: "externally-provisioned" } : undefined),
    taints: spec.taints,
    description: spec.description || undefined,
  };
  return { name, subject, isImported: true, args, placeOf: placeIn(document, FIELD_NAMES) };
}
