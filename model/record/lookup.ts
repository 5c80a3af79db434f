import { stackIdOf } from "../common/owner";
import { viewWorkflow } from "../tinkerbell/generations";
import { addressesOf } from "../tinkerbell/hardware";
import { endpointOf, identitiesOf, KubeView } from "../tinkerbell/kube-view";
import { HardwareObject, Kind, KubeObject, WorkflowObject } from "../tinkerbell/kubernetes";
import { Claimant, recordOf } from "./record";

function claimTermsOf(object: KubeObject): string[] {
  return Object.entries(recordOf(object).claims).flatMap(([owner, { lease }]) => [`claim ${owner}`, `claim ${lease}`]);
}

/** The Hardware on which a resource has a claim, by its record or by the copy on a Workflow that is under way. */
export function hardwareClaimedBy(kube: KubeView, namespace: string, { owner, lease }: Claimant): HardwareObject[] {
  const terms = [`claim ${lease}`, ...(stackIdOf(owner) ? [`claim ${owner}`] : [])];
  const running = terms.flatMap((term) => kube.find("Workflow", term));
  const found = [
    ...terms.flatMap((term) => kube.find("Hardware", term)),
    ...running.flatMap(({ metadata, spec }) => kube.get("Hardware", metadata.namespace, spec?.hardwareRef ?? "") ?? []),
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
