import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { Owner } from "../model/common/owner";
import type { Chooser } from "../model/rollout/members";
import type { Sources } from "../model/rollout/staleness";

/** All that the program process knows of the provider. Type names and inputs are stored in users' state. */
export type ResourceType =
  | "StackId"
  | "Objects"
  | "Lease"
  | "Rollout"
  | "Verdict"
  | "Power"
  | "Labels"
  | "Pki"
  | "Kubeconfig"
  | "UpgradeSurvey"
  | UpgradeGateType;
export type UpgradeGateType = "CrdsServed" | "RightsGranted" | "ImagesRunning";

export const tokenOf = (type: ResourceType): string => `pulumi-nodejs:dynamic/tinkerbell:${type}`;

/** The code that Pulumi stores with each resource: it only loads the installed package. */
export function stubFor(type: ResourceType): string {
  const load = 'require("module").createRequire(process.cwd() + "/")("pulumi-tinkerbell/provider")';
  return `exports.handler = () => ${load}.${type};`;
}

/** How Pulumi spells a value that a preview cannot know. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isUnknown(...inputs: unknown[]): boolean {
  return inputs.includes(UNKNOWN);
}

/** Where the cluster is, as @pulumi/kubernetes takes it. All absent means KUBECONFIG, then the home file. */
export interface Connection {
  /** Contents, or a path. */
  kubeconfig?: string;
  context?: string;
  cluster?: string;
}

/** What holds for this one run of the program. `check` takes it out of the inputs, so it is never stored. */
export interface Context {
  urn: string;
  preview: boolean;
  protect: boolean;
  /** For Objects and Rollouts: every resource of ours that the program declares, from `packDeclared`. */
  declared?: string;
  /** For a pool: the other rollouts' selections. */
  siblings?: Chooser[];
  /** For a Rollout: what the program declares for the Hardware and Templates that it uses. */
  sources?: Sources[];
  /** For a Lease: the machines that its resource names. */
  machines?: string[];
  /** Texts that no message may contain. */
  secrets?: string[];
}

/** One of our components in the program. */
export interface Declared {
  owner: Owner;
  protect?: boolean;
}

/** Any resource may be the only one that the engine checks, so each carries the whole list, and that must be small. */
export function packDeclared(declared: Declared[]): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5 };
  return brotliCompressSync(JSON.stringify(declared), { params }).toString("base64");
}

export function unpackDeclared(packed: string): Declared[] {
  return JSON.parse(brotliDecompressSync(Buffer.from(packed, "base64")).toString()) as Declared[];
}

export interface CommonInputs {
  owner: Owner;
  /** The id of the stack's StackId resource. Absent in what 0.2.0 stored. */
  stack?: string;
  /** JSON of `Connection`. */
  connection: string;
  /** JSON of `Context`. */
  context?: string;
}

export interface ObjectsInputs extends CommonInputs {
  kind: "machines" | "templates";
  /** JSON by name, so that a preview shows the one that changed. */
  items: Record<string, string>;
  /** JSON of the secret parts of `items`, by name. */
  secrets: string;
}

export interface LeaseInputs extends CommonInputs {
  /** JSON of `Settings`. */
  settings: string;
}

export interface RolloutInputs extends LeaseInputs {
  lease: string;
  /** JSON of `Selection`. */
  selection: string;
  /** The resources that had to succeed first, and did not. */
  blockedBy: string;
  /** JSON of `NodeRole`, for the pools of a Cluster. */
  node?: string;
  /** JSON of `Pki`, likewise. */
  pki?: string;
}

export interface RolloutOutputs {
  /** JSON of `Report`, by machine. */
  reports: Record<string, string>;
  /** Why the rollout as a whole was refused. */
  refusal: string;
  key: string;
  /** JSON of `Memory`. This and the rest are absent in what 0.2.0 stored. */
  memory?: string;
  connection?: string;
  /** JSON of `Deletion`. */
  deletion?: string;
}

export interface VerdictInputs {
  owner: Owner;
  stack?: string;
  context?: string;
  failure: string;
  /** Only for people: the details of a destroy's preview show inputs, and nothing else of ours. */
  machines: string;
  /** In place of the rest: the program has reported a mistake, and waits to be stopped. */
  stop?: true;
}

export interface UpgradeInputs extends CommonInputs {
  /** JSON of `Target`. */
  target: string;
  /** JSON of `UpgradePlan`. The survey's `check` supplies its own. */
  plan: string;
}

export interface PowerInputs extends CommonInputs {
  /** JSON of the host's name, namespace, `online` and timeouts. */
  host: string;
  /** Changes with each run of the host; `refused` if its power is to be left alone. */
  after: string;
}

export interface PowerOutputs extends PowerInputs {
  /** JSON of `HostSighting`. */
  sighting: string;
  access: string;
}

export interface LabelsInputs extends CommonInputs {
  /** Empty for all Hardware in the namespaces. */
  inventory: Owner;
  namespaces: string[];
  /** JSON of `Profile`. */
  profile: string;
}

export interface LabelsOutputs extends CommonInputs {
  key: string;
  /** As `namespace/name`. */
  labelled: string[];
  /** JSON of `ClassificationResult`. */
  result: string;
}

export interface PkiInputs {
  owner: Owner;
  context?: string;
  /** How long the certificates that it signs are to last. */
  hours: number;
}

export interface PkiOutputs {
  /** JSON of `Pki`. */
  pki: string;
}

export interface KubeconfigInputs extends PkiInputs, PkiOutputs {
  name: string;
  endpoint: string;
  /** Empty for none. */
  assetDir: string;
  /** The control plane was refused, so the PKI may not be the cluster's. */
  refused: boolean;
}

export interface KubeconfigOutputs {
  kubeconfig: string;
  /** A digest of what it was issued for. */
  subject: string;
  renewAfter: string;
  assetDir: string;
}
