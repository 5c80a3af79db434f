import { Dialect, viewWorkflow } from "./generations";
import { addressesOf, macsOf } from "./hardware";
import { BmcMachineObject, HardwareObject, Kind, KubeObject, ObjectTypes, WorkflowObject } from "./kubernetes";
import { stackIdOf } from "./owner";
import { Claimant, recordOf } from "./record";

/** What planners may know of a cluster: its objects as last seen, with no call of their own. */
export interface World {
  /** Absent when a preview cannot reach the cluster; there are then no objects but those that it foresees. */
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

function claimTermsOf(object: KubeObject): string[] {
  return Object.entries(recordOf(object).claims).flatMap(([owner, { lease }]) => [`claim ${owner}`, `claim ${lease}`]);
}

/** The Hardware on which a resource has a claim, by its record or by the copy on a Workflow that is under way. */
export function hardwareClaimedBy(world: World, namespace: string, { owner, lease }: Claimant): HardwareObject[] {
  const terms = [`claim ${lease}`, ...(stackIdOf(owner) ? [`claim ${owner}`] : [])];
  const running = terms.flatMap((term) => world.find("Workflow", term));
  const found = [
    ...terms.flatMap((term) => world.find("Hardware", term)),
    ...running.flatMap(
      ({ metadata, spec }) => world.get("Hardware", metadata.namespace, spec?.hardwareRef ?? "") ?? [],
    ),
  ];
  return [...new Set(found)].filter(({ metadata }) => metadata.namespace === namespace);
}

/** What an object is looked up by: Hardware by identity, address, BMC and claim, a Workflow by its machines. */
export function termsOf(kind: Kind, object: KubeObject): string[] {
  if (kind === "Hardware") {
    const bmc = (object as HardwareObject).spec?.bmcRef?.name;
    return [
      ...identitiesOf(object),
      ...addressesOf(object),
      ...(bmc ? [`bmc ${object.metadata.namespace}/${bmc}`] : []),
      ...claimTermsOf(object),
    ];
  }
  if (kind === "Machine") return [endpointOf(object)];
  if (kind !== "Workflow") return [];
  const { spec, metadata } = object as WorkflowObject;
  const { workers } = viewWorkflow(object);
  const machines = workers.length > 0 ? workers : Object.values(spec?.hardwareMap ?? {});
  return [...machines, `${metadata.namespace}/${spec?.hardwareRef}`, ...claimTermsOf(object)];
}

export const REHEARSAL_SUFFIX = "-rehearsal";

/** Tinkerbell matches a Workflow by its workers alone, in any namespace. */
export function workflowsFor(world: World, hardware: HardwareObject): WorkflowObject[] {
  const terms = [...identitiesOf(hardware), `${hardware.metadata.namespace}/${hardware.metadata.name}`];
  return [...new Set(terms.flatMap((term) => world.find("Workflow", term)))];
}
