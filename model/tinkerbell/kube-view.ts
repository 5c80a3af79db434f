import { Dialect } from "./generations";
import { macsOf } from "./hardware";
import { BmcMachineObject, HardwareObject, Kind, ObjectTypes, WorkflowObject } from "./kubernetes";

/** What planners may know of a cluster: its objects as last seen, with no call of their own. */
export interface KubeView {
  /** Absent when a preview cannot reach the cluster; there are then no objects but those that it expects. */
  dialect?: Dialect;
  get<K extends Kind>(kind: K, namespace: string, name: string): ObjectTypes[K] | undefined;
  list<K extends Kind>(kind: K, namespace: string): ObjectTypes[K][];
  /** The objects that have this term among their `termsOf`, in every namespace that the user may read. */
  find<K extends "Hardware" | "Workflow" | "Machine">(kind: K, term: string): ObjectTypes[K][];
}

/** The names by which a worker on this machine may call in. */
export function identitiesOf(hardware: HardwareObject): string[] {
  return [...macsOf(hardware), ...(hardware.spec?.agentID ? [hardware.spec.agentID] : [])];
}

export function endpointOf({ spec }: BmcMachineObject): string {
  const { redfish, ipmitool } = spec?.connection?.providerOptions ?? {};
  return `${spec?.connection?.host} ${redfish?.port ?? ipmitool?.port}`;
}

export const REHEARSAL_SUFFIX = "-rehearsal";

/** Tinkerbell matches a Workflow by its workers alone, in any namespace. */
export function workflowsFor(kube: KubeView, hardware: HardwareObject): WorkflowObject[] {
  const terms = [...identitiesOf(hardware), `${hardware.metadata.namespace}/${hardware.metadata.name}`];
  return [...new Set(terms.flatMap((term) => kube.find("Workflow", term)))];
}
