import { parse as parseYaml } from "yaml";
import * as z from "zod";
import { digest } from "../common/json";
import { messageOf, refuse } from "../common/problems";
import { duration, matching, namespaceName, parse } from "../common/values";
import { imageAt } from "../template/actions";
import { Schema } from "../tinkerbell/generations";

const LAST_RELEASE = "v0.12.2";
export const CRD_PLURALS = ["hardware", "templates", "workflows"] as const;
export type CrdPlural = (typeof CRD_PLURALS)[number];

export const isRelease = (tag: string): boolean => /^v\d+\.\d+\.\d+$/.test(tag);
export const isLater = (a: string, b: string): boolean => a.localeCompare(b, "en", { numeric: true }) > 0;

export const upgradeSchema = z.strictObject({
  version: z
    .string()
    .refine(isRelease, { error: `must be a tink release such as "${LAST_RELEASE}"`, abort: true })
    .refine((version) => !isLater(version, LAST_RELEASE), {
      error: `tink ended with ${LAST_RELEASE}. Later releases are the monorepo's, which its own Helm chart installs`,
    })
    .describe("The tink release to reach, at most `v0.12.2`."),
  manifests: z
    .string()
    .min(1)
    .optional()
    .describe("A folder or URL with that release's `config/crd/bases` files. @default upstream's, on GitHub"),
  registry: matching(/^[\w.-]+(:\d+)?(\/[\w.-]+)*\/?$/, "a registry such as mirror.example.org/tinkerbell")
    .optional()
    .describe('Where the images `tink-controller` and `tink` are mirrored. @default "quay.io/tinkerbell"'),
  namespace: namespaceName
    .optional()
    .describe("Where Tinkerbell's Deployments are. @default wherever the cluster's only installation is"),
  timeout: duration.prefault("10m").describe("How long each step may take to come into effect."),
});

/** What an upgrade is to reach. */
export interface Target {
  version: string;
  images: { controller: string; server: string };
  /** Where to look for the installation; anywhere if absent. */
  namespace?: string;
  /** Milliseconds for each step to take effect. */
  timeout: number;
  /** The `shapeOf` each CRD. */
  shapes: Record<CrdPlural, string>;
}

export type UpgradeRequest = Omit<Target, "shapes"> & { manifests: string };

export function compileUpgrade(args: unknown): UpgradeRequest {
  const { version, manifests, registry, namespace, timeout } = parse(upgradeSchema, args);
  const image = (name: string): string => imageAt(`quay.io/tinkerbell/${name}:${version}`, registry);
  return {
    version,
    images: { controller: image("tink-controller"), server: image("tink") },
    namespace,
    timeout,
    manifests: manifests ?? `https://raw.githubusercontent.com/tinkerbell/tink/${version}/config/crd/bases`,
  };
}

export interface Crd {
  metadata: { name: string; uid?: string; generation?: number };
  spec: { versions: { name: string; schema?: { openAPIV3Schema?: Schema } }[] };
}

export const crdName = (plural: CrdPlural): string => `${plural}.tinkerbell.org`;

export function crdLocation(manifests: string, plural: CrdPlural): string {
  return `${manifests.replace(/\/+$/, "")}/tinkerbell.org_${plural}.yaml`;
}

export function schemaOf(crd: Crd): Schema | undefined {
  return crd.spec.versions.find(({ name }) => name === "v1alpha1")?.schema?.openAPIV3Schema;
}

function fieldsOf(schema: Schema | undefined, path: string): string[] {
  const inner = Object.entries((schema?.items ?? schema)?.properties ?? {});
  return [path, ...inner.flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`))];
}

function ownFieldsOf(schema: Schema | undefined): string[] {
  return ["spec", "status"].flatMap((part) => fieldsOf(schema?.properties?.[part], part)).sort();
}

/** A digest of a kind's fields, which is the same for its CRD and for what the API server publishes of it. */
export function shapeOf(schema: Schema | undefined): string {
  return digest(ownFieldsOf(schema));
}

/** Each field of the Workflow, newest first, and a version before which no release has it. */
const FIRST_SEEN = {
  "status.currentState": "v0.17.0",
  "spec.bootOptions.bootMode": "v0.11.0",
  "spec.bootOptions": "v0.10.2",
};

/** The oldest version that a Workflow CRD can be from. */
export function oldestVersionOf(workflows: Crd): string {
  const fields = ownFieldsOf(schemaOf(workflows));
  return Object.entries(FIRST_SEEN).find(([field]) => fields.includes(field))?.[1] ?? "v0.0.0";
}

export function isMonorepos(workflows: Crd): boolean {
  return isLater(oldestVersionOf(workflows), LAST_RELEASE);
}

/** Refuses a file that is not this CRD, and a Workflow CRD from another generation than `version`. */
export function readCrd(text: string, file: string, plural: CrdPlural, version: string): Crd {
  let document: unknown;
  try {
    document = parseYaml(text);
  } catch (error) {
    refuse({ file, message: `is not YAML: ${messageOf(error).split("\n")[0]}` });
  }
  const { success, data } = z
    .object({
      kind: z.literal("CustomResourceDefinition"),
      metadata: z.object({ name: z.literal(crdName(plural)) }),
      spec: z.looseObject({ versions: z.array(z.looseObject({ name: z.string() })) }),
    })
    .safeParse(document);
  if (!success || !schemaOf(data)) refuse({ file, message: `is not the CRD ${crdName(plural)} with version v1alpha1` });

  const expected = Object.values(FIRST_SEEN).find((first) => !isLater(first, version)) ?? "v0.0.0";
  if (plural === "workflows" && oldestVersionOf(data) !== expected) {
    refuse({ file, message: `is not the Workflow CRD of tink ${version}. Point \`manifests\` at that release's CRDs` });
  }
  return data;
}
