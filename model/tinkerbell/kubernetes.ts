import { JsonObject } from "../common/json";

/** The Kubernetes objects that we read and write, with the fields that we use. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    namespace: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    managedFields?: unknown;
  };
}

export interface HardwareInterface {
  dhcp?: {
    mac?: string;
    hostname?: string;
    arch?: string;
    uefi?: boolean;
    iface_name?: string;
    lease_time?: number;
    vlan_id?: string;
    name_servers?: string[];
    time_servers?: string[];
    ip?: { address?: string; netmask?: string; gateway?: string; family?: number };
  };
  disableDhcp?: boolean;
  netboot?: { allowPXE?: boolean; allowWorkflow?: boolean };
}

export interface HardwareObject extends KubeObject {
  spec?: {
    interfaces?: HardwareInterface[];
    disks?: { device?: string }[];
    bmcRef?: { apiGroup?: string; kind: string; name: string };
    agentID?: string;
    userData?: string;
    metadata?: { instance?: { id?: string; hostname?: string; ssh_keys?: string[]; ips?: JsonObject[] } };
  };
  status?: JsonObject;
}

export interface TemplateObject extends KubeObject {
  spec?: { data?: string };
}

export interface KubeCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  time?: string;
  lastUpdateTime?: string;
}

export interface WorkflowObject extends KubeObject {
  spec?: { templateRef?: string; hardwareRef?: string; hardwareMap?: Record<string, string>; bootOptions?: JsonObject };
  /** Its names differ between generations: read it through `viewWorkflow`. */
  status?: JsonObject;
}

export interface BmcMachineObject extends KubeObject {
  spec?: {
    connection?: {
      host?: string;
      authSecretRef?: { name?: string; namespace?: string };
      providerOptions?: {
        preferredOrder?: string[];
        redfish?: { port?: number; systemName?: string };
        ipmitool?: { port?: number };
        rpc?: JsonObject;
      };
    };
  };
  status?: { powerState?: string; conditions?: KubeCondition[] };
}

/** A BMC Job, or one of its Tasks. */
export interface JobObject extends KubeObject {
  spec?: JsonObject;
  status?: { conditions?: KubeCondition[] };
}

export interface SecretObject extends KubeObject {
  type?: string;
  data?: Record<string, string>;
}

export interface ObjectTypes {
  Hardware: HardwareObject;
  Template: TemplateObject;
  Workflow: WorkflowObject;
  Machine: BmcMachineObject;
  Job: JobObject;
  Task: JobObject;
  Secret: SecretObject;
}
export type Kind = keyof ObjectTypes;

const TINK = "tinkerbell.org/v1alpha1";
const BMC = "bmc.tinkerbell.org/v1alpha1";

export const KINDS: Record<Kind, { apiVersion: string; plural: string }> = {
  Hardware: { apiVersion: TINK, plural: "hardware" },
  Template: { apiVersion: TINK, plural: "templates" },
  Workflow: { apiVersion: TINK, plural: "workflows" },
  Machine: { apiVersion: BMC, plural: "machines" },
  Job: { apiVersion: BMC, plural: "jobs" },
  Task: { apiVersion: BMC, plural: "tasks" },
  Secret: { apiVersion: "v1", plural: "secrets" },
};

/** Our annotations. They are stored on users' clusters, so their names and formats are public API. */
export const ANNOTATIONS = {
  /** Which resource declares the object, and which of its fields. */
  ownership: "pulumi-tinkerbell/ownership",
  /** Hardware: what its disk holds, who has it, and the run under way. Workflow: a copy, until the run has ended. */
  record: "pulumi-tinkerbell/record",
  /** Hardware: the MACs that may netboot, separated by commas. */
  netboot: "pulumi-tinkerbell/netboot",
  /** Hardware: JSON of what the user declared or imported. */
  details: "pulumi-tinkerbell/details",
  /** Hardware: JSON of what its BMC said. */
  inspection: "pulumi-tinkerbell/inspection",
  /** Hardware: `true` if the file that it came from shows it as installed, or `record` if only by our own record. */
  installed: "pulumi-tinkerbell/installed",
  /** Hardware: `userData`, `networkData` or both, if that file refers to a Secret that was not imported. */
  unread: "pulumi-tinkerbell/unread",
  /** Hardware: present if its BMC's address is that of a second or later system. */
  sharedBmc: "pulumi-tinkerbell/shared-bmc",
  /** Hardware: the port of its SSH server, if the user gave one. */
  sshPort: "pulumi-tinkerbell/ssh-port",
  networkData: "pulumi-tinkerbell/network-data",
  consumer: "pulumi-tinkerbell/consumer",
  taints: "pulumi-tinkerbell/taints",
  description: "pulumi-tinkerbell/description",
  /** Hardware and Template: a digest of the arguments that it was made from. */
  source: "pulumi-tinkerbell/source",
  /** Template: JSON of the disks that its actions are known to replace. */
  effect: "pulumi-tinkerbell/effect",
  /** Template: present if it holds a Pulumi secret. */
  secret: "pulumi-tinkerbell/secret",
  /** Workflow and Job: the resource that it runs for. */
  runBy: "pulumi-tinkerbell/run-by",
} as const;

export function annotationOf(object: KubeObject | undefined, name: keyof typeof ANNOTATIONS): string | undefined {
  return object?.metadata.annotations?.[ANNOTATIONS[name]];
}

/** A copy with the annotation set, or removed if `value` is undefined. */
export function annotated<T extends KubeObject>(object: T, name: keyof typeof ANNOTATIONS, value?: string): T {
  const { [ANNOTATIONS[name]]: _old, ...annotations } = object.metadata.annotations ?? {};
  if (value !== undefined) annotations[ANNOTATIONS[name]] = value;
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export function trueCondition(conditions: KubeCondition[] | undefined, type: string): KubeCondition | undefined {
  return conditions?.find((condition) => condition.type === type && condition.status === "True");
}
