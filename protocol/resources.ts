import type { Pki } from "../model/cluster/pki";
import type { NodeRole } from "../model/cluster/role";
import type { Owner } from "../model/common/owner";
import type { ClassificationResult, Profile } from "../model/inspection/classification";
import type { DeclaredMachine } from "../model/machine/manifests";
import type { HostObservation } from "../model/rollout/host-status";
import type { Memory } from "../model/rollout/memory";
import type { Report } from "../model/rollout/report";
import type { Selection, Settings } from "../model/settings/rollout-spec";
import type { Target } from "../model/upgrade/release";
import type { UpgradePlan } from "../model/upgrade/upgrade";
import type { Context } from "./context";
import type { Json } from "./json";
import type { Connection, Deletion, Host } from "./stored";
import type { UpgradeGateType } from "./stub";

export interface CommonInputs {
  owner: Owner;
  /** The id of the stack's StackId resource. Absent in what 0.2.0 stored. */
  stack?: string;
  connection: Json<Connection>;
  context?: Json<Context>;
}

export interface ObjectsInputs extends CommonInputs {
  kind: "machines" | "templates";
  /** Machines or templates, less their secret parts. By name, so that a preview shows the one that changed. */
  items: Record<string, Json<Pick<DeclaredMachine, "namespace">>>;
  /** Their secret parts, by name. */
  secrets: Json<Record<string, object | undefined>>;
}

export interface LeaseInputs extends CommonInputs {
  settings: Json<Settings>;
}

export interface RolloutInputs extends LeaseInputs {
  lease: string;
  selection: Json<Selection>;
  /** The resources that had to succeed first, and did not. */
  blockedBy: string;
  /** This and the next are for the pools of a Cluster. */
  node?: Json<NodeRole>;
  pki?: Json<Pki>;
}

export interface RolloutOutputs {
  /** By machine. */
  reports: Record<string, Json<Report>>;
  /** Why the rollout as a whole was refused. */
  refusal: string;
  key: string;
  /** This and the rest are absent in what 0.2.0 stored. */
  memory?: Json<Memory>;
  connection?: Json<Connection>;
  deletion?: Json<Deletion>;
}

export interface VerdictInputs {
  owner: Owner;
  stack?: string;
  context?: Json<Context>;
  failure: string;
  /** Only for people: the details of a destroy's preview show inputs, and nothing else of ours. */
  machines: string;
  /** In place of the rest: the program has reported a mistake, and waits to be stopped. */
  stop?: true;
}

export interface UpgradeInputs extends CommonInputs {
  target: Json<Target>;
  /** The survey's `check` supplies its own. */
  plan: Json<UpgradePlan>;
}

export interface PowerInputs extends CommonInputs {
  host: Json<Host>;
  /** Changes with each run of the host. */
  after: string;
  /** The host was refused, and may be somebody else's, so its power is left alone. */
  refused?: true;
}

export interface PowerOutputs extends PowerInputs {
  sighting: Json<HostObservation>;
  access: string;
}

export interface LabelsInputs extends CommonInputs {
  /** Empty for all Hardware in the namespaces. */
  inventory: Owner;
  namespaces: string[];
  profile: Json<Profile>;
}

export interface LabelsOutputs extends CommonInputs {
  key: string;
  /** As `namespace/name`. */
  labelled: string[];
  result: Json<ClassificationResult>;
}

export interface PkiInputs {
  owner: Owner;
  context?: Json<Context>;
  /** How long the certificates that it signs are to last. */
  hours: number;
}

export interface PkiOutputs {
  pki: Json<Pki>;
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

/** Each resource's inputs, and the outputs that the program reads. */
export interface Resources extends Record<UpgradeGateType, [UpgradeInputs, object]> {
  Objects: [ObjectsInputs, object];
  Lease: [LeaseInputs, object];
  Rollout: [RolloutInputs, Pick<RolloutOutputs, "reports" | "refusal" | "key">];
  Verdict: [VerdictInputs, object];
  Power: [PowerInputs, Pick<PowerOutputs, "sighting">];
  Labels: [LabelsInputs, Pick<LabelsOutputs, "result">];
  Pki: [PkiInputs, PkiOutputs];
  Kubeconfig: [KubeconfigInputs, Pick<KubeconfigOutputs, "kubeconfig">];
  UpgradeSurvey: [Omit<UpgradeInputs, "plan">, Pick<UpgradeInputs, "plan">];
}
