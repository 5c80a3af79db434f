import { freed } from "../record/claims";
import { isHeld, recordOf, withRecord } from "../record/record";
import { KubeView } from "../tinkerbell/kube-view";
import { HardwareObject, keyOf, Kind, KubeObject } from "../tinkerbell/kubernetes";
import { disowned, ownershipOf, withOwnership } from "./ownership";

export interface Located {
  kind: Kind;
  object: KubeObject;
}

/** What becomes of an object that is no longer declared: itself marked, itself left behind, or nothing. */
export function afterRemoval(object: KubeObject, stillNeeded: boolean): KubeObject | undefined {
  const ownership = ownershipOf(object);
  if (!ownership) return object;
  if (stillNeeded) return withOwnership(object, { ...ownership, retired: true });
  if (!ownership.adopted) return undefined;
  const record = freed(recordOf(object), ownership.owner);
  return disowned(record === recordOf(object) ? object : withRecord(object, record));
}

export function isHeldHardware(hardware: HardwareObject): boolean {
  return isHeld(recordOf(hardware));
}

/** The BMC Machine and the Secret that a Hardware refers to. */
export function supportOf(kube: KubeView, hardware: HardwareObject): Located[] {
  const bmc = kube.get("Machine", hardware.metadata.namespace, hardware.spec?.bmcRef?.name ?? "");
  const { namespace = "", name = "" } = bmc?.spec?.connection?.authSecretRef ?? {};
  const secret = kube.get("Secret", namespace, name);
  return [
    ...(bmc ? [{ kind: "Machine" as const, object: bmc }] : []),
    ...(secret ? [{ kind: "Secret" as const, object: secret }] : []),
  ];
}

export const idOf = ({ kind, object }: Located): string => `${kind}/${keyOf(object)}`;

/** The ids of the BMC Machines and Secrets that some Hardware in these namespaces still refers to. */
export function supportInUse(kube: KubeView, namespaces: string[]): Set<string> {
  const hardware = namespaces.flatMap((namespace) => kube.list("Hardware", namespace));
  return new Set(hardware.filter((item) => ownershipOf(item)).flatMap((item) => supportOf(kube, item).map(idOf)));
}
