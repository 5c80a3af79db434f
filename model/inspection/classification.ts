import * as z from "zod";
import { ReadText } from "../common/encoding";
import { plain, sortedByName } from "../common/json";
import { refuse } from "../common/problems";
import * as values from "../common/values";
import { withoutEffect } from "../formats/fields";
import { metadataOf, metadataSchema, objectsIn } from "../formats/manifests";
import { parseDocument, parseDocuments } from "../formats/yaml-documents";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { characteristicsSchema, Check, checksOf, HardwareCharacteristics } from "./classification-rules";
import { detailsOf, inspectionOf } from "./recorded-details";

export type { HardwareCharacteristics };

const LABEL_PREFIX = "hardwareclassification.metal3.io/";

export const classificationSchema = z
  .strictObject({
    name: z
      .string()
      .optional()
      .describe("The last part of the label. @default the manifest's name, else the component's"),
    namespace: values.namespaceName
      .optional()
      .describe("Without an inventory. @default config `tinkerbell:namespace`, else `tink-system`"),
    hardwareCharacteristics: characteristicsSchema
      .optional()
      .describe("Metal3's rules, in its units: see docs/classification.md."),
    file: values.nonEmpty.optional().describe("A Metal3 HardwareClassification manifest."),
  })
  .superRefine((args, context) => {
    if (!args.hardwareCharacteristics === !args.file) {
      values.fault(context, [], "needs exactly one of hardwareCharacteristics, file");
    }
  });

const manifestSchema = z.strictObject({
  ...withoutEffect("apiVersion kind status"),
  metadata: metadataSchema,
  spec: z.strictObject({ hardwareCharacteristics: characteristicsSchema }),
});

export interface Profile {
  name: string;
  /** What matching Hardware is labelled with. */
  label: { key: string; value: string };
  characteristics: HardwareCharacteristics;
}

export interface ClassificationResult {
  matched: string[];
  /** For each machine that neither matched nor is an error host, the rules that it failed. */
  unmatched: Record<string, string>;
  /** The machines of which nothing is known. Metal3 leaves their labels as they are. */
  unevaluated: string[];
  /** For each error host, why it could not be inspected. */
  errors: Record<string, string>;
  matchedCount: number;
  unmatchedCount: number;
  errorHosts: number;
  registrationErrorHosts: number;
  introspectionErrorHosts: number;
  /** This and the next four are always 0: only a failed inspection makes an error host. */
  provisioningErrorHosts: number;
  powerMgmtErrorHosts: number;
  provisionedRegistrationErrorHosts: number;
  preparationErrorHosts: number;
  detachErrorHosts: number;
  profileMatchStatus: "matched" | "unmatched" | "No BareMetalHosts Found";
}

/** In a file of several profiles, `name` chooses one. */
function readManifest(readText: ReadText, file: string, name: string): z.output<typeof manifestSchema> {
  const objects = parseDocuments(file, readText(file)).flatMap(objectsIn);
  const all = objects.filter(
    ({ value: { kind } }) => typeof kind === "string" && kind.toLowerCase() === "hardwareclassification",
  );
  const [document, another] = all.length > 1 ? all.filter((one) => metadataOf(one).name === name) : all;
  if (!document || another) {
    refuse({ file, message: `must hold one HardwareClassification, or one named ${name}, and holds ${all.length}` });
  }
  return parseDocument(manifestSchema, document);
}

export function compileProfile(readText: ReadText, defaultName: string, input: unknown): Profile {
  const { file, ...args } = values.parse(classificationSchema, input);
  const manifest = file === undefined ? undefined : readManifest(readText, file, args.name ?? defaultName);
  const name = args.name ?? (manifest?.metadata.name || defaultName);
  const labels = new Map(Object.entries(manifest?.metadata.labels ?? {}));
  const label = { key: LABEL_PREFIX + name, value: labels.get(name) || "matches" };
  if (values.labelKey.safeParse(label.key).data !== label.key) {
    const message = `${file ? "" : `${JSON.stringify(name)} `}cannot be written as a label: use at most 63 letters, digits and -_.`;
    refuse({ file, field: "name", message });
  }
  if (values.labelValue.safeParse(label.value).data !== label.value) {
    refuse({ file, subject: `the label ${name}`, message: "is not a Kubernetes label value" });
  }
  return plain({
    name,
    label,
    characteristics: manifest?.spec.hardwareCharacteristics ?? args.hardwareCharacteristics ?? {},
  });
}

function describeFailure({ rule, wanted, found, verdict }: Check): string {
  if (found === undefined) return `${rule} is ${wanted}, and the machine's is unknown`;
  return `${rule} is ${wanted}, and the machine has ${found}${verdict === undefined ? ", which is too imprecise to tell" : ""}`;
}

export function classify(profile: Profile, hardware: HardwareObject[]): ClassificationResult {
  const matched: string[] = [];
  const unevaluated: string[] = [];
  const unmatched: Record<string, string> = {};
  const errors: Record<string, string> = {};
  let refusals = 0;
  for (const machine of sortedByName(hardware, (one) => one.metadata.name)) {
    const { name } = machine.metadata;
    const details = detailsOf(machine);
    if (details) {
      const failed = checksOf(profile.characteristics, details).filter((check) => !check.verdict);
      if (failed.length === 0) matched.push(name);
      else unmatched[name] = failed.map(describeFailure).join("; ");
      continue;
    }
    unevaluated.push(name);
    const { error, refused } = inspectionOf(machine) ?? {};
    if (error === undefined) unmatched[name] = "nothing is known of its hardware; give `details` or `inspect`";
    else errors[name] = error;
    if (error !== undefined && refused) refusals++;
  }
  const errorHosts = Object.keys(errors).length;
  const status = matched.length > 0 ? "matched" : "unmatched";
  return {
    matched,
    unmatched,
    unevaluated,
    errors,
    matchedCount: matched.length,
    unmatchedCount: hardware.length - matched.length - errorHosts,
    errorHosts,
    registrationErrorHosts: refusals,
    introspectionErrorHosts: errorHosts - refusals,
    provisioningErrorHosts: 0,
    powerMgmtErrorHosts: 0,
    provisionedRegistrationErrorHosts: 0,
    preparationErrorHosts: 0,
    detachErrorHosts: 0,
    profileMatchStatus: hardware.length === 0 ? "No BareMetalHosts Found" : status,
  };
}
