import { digest, mapValues } from "../common/json";
import { collect, Problem } from "../common/problems";
import { DeclaredMachine, secretRefOf } from "../machine/manifests";
import { KubeView } from "../tinkerbell/kube-view";
import { annotated, annotationOf, ANNOTATIONS, HardwareObject } from "../tinkerbell/kubernetes";
import { detailsOf, Inspection, inspectionOf } from "./recorded-details";
import { rootDeviceOf } from "./root-device";

type Machines = Record<string, DeclaredMachine>;

/** A digest of what was inspected. A different BMC or different MACs mean a different machine. */
export function inspectionSource({ bmc, interfaces }: DeclaredMachine): string {
  return digest([bmc?.address, bmc?.systemName, bmc?.certificateVerification, interfaces.map((nic) => nic.mac)]);
}

export function credentialsOf(
  name: string,
  machine: DeclaredMachine,
  kube: KubeView,
): { username: string; password: string; changed: boolean } {
  const { bmc } = machine;
  const ref = secretRefOf(name, machine);
  const secret = kube.get("Secret", ref.namespace, ref.name);
  const stored = mapValues(secret?.data ?? {}, (value) => Buffer.from(value, "base64").toString());
  const { username = stored.username ?? "", password = stored.password ?? "" } = bmc ?? {};
  return {
    username,
    password,
    changed: !bmc?.password || username !== stored.username || password !== stored.password,
  };
}

/** The machines to inspect: new ones and failed ones. A rejected login is retried only if it may have changed. */
export function dueInspections(machines: Machines, kube: KubeView): string[] {
  const isDue = ([name, machine]: [string, DeclaredMachine]): boolean => {
    if (!machine.inspect) return false;
    const live = kube.get("Hardware", machine.namespace, name);
    const last = live && inspectionOf(live);
    if (last?.source !== inspectionSource(machine)) return true;
    return last.error !== undefined && (!last.refused || credentialsOf(name, machine, kube).changed);
  };
  return Object.entries(machines)
    .filter(isDue)
    .map(([name]) => name);
}

/** Adds inspection results, and puts the disk that the hints choose first. An `undefined` inspection is pending. */
export function withFindings(
  machines: Machines,
  kube: KubeView,
  inspections: Map<string, Inspection | undefined>,
  problems: Problem[],
): Machines {
  return mapValues(machines, (machine, name) => {
    if (!machine.inspect && !machine.rootDeviceHints && !machine.hardwareProfile) return machine;
    const fresh = inspections.get(name);
    if (inspections.has(name) && !fresh) return machine;
    const live: HardwareObject = kube.get("Hardware", machine.namespace, name) ?? {
      metadata: { name, namespace: machine.namespace },
    };
    const inspection = machine.inspect && (fresh ? JSON.stringify(fresh) : annotationOf(live, "inspection"));
    const known = annotated(
      annotated(live, "inspection", inspection),
      "details",
      machine.details && JSON.stringify(machine.details),
    );
    const faults: Problem[] = [];
    const root = collect(faults, { subject: name }, () => rootDeviceOf(machine, detailsOf(known)));
    const failure = inspectionOf(known)?.error;
    problems.push(
      ...faults.map((fault) =>
        failure ? { ...fault, message: `cannot be resolved, as inspection failed: ${failure}` } : fault,
      ),
    );
    return {
      ...machine,
      annotations: { ...machine.annotations, ...(inspection && { [ANNOTATIONS.inspection]: inspection }) },
      disks: root ? [...new Set([root, ...(machine.disks ?? [])])] : machine.disks,
    };
  });
}
