import { bmcProblems } from "../../model/run/preflight";
import { refusesPassword, usefulBmcLine } from "../../model/tinkerbell/diagnosis";
import { BmcMachineObject, HardwareObject, KINDS } from "../../model/tinkerbell/kubernetes";
import { RunEnvironment } from "../runtime/environment";

export interface BmcStatus {
  poweredOn?: boolean;
  error?: string;
  refusedPassword?: boolean;
}

/** Rufio gives a BMC a minute to answer. */
const PROBE_MS = 90_000;

/**
 * What the BMC says now. Rufio refreshes a Machine's status only every 3 to 30 minutes, but looks at a new one at once,
 * so this asks through a short-lived copy. Only Rufio needs to reach the BMC.
 */
export async function probe(
  { kube, shared, timeouts, clock }: RunEnvironment,
  hardware: HardwareObject,
): Promise<BmcStatus> {
  const { store } = shared;
  const { namespace } = hardware.metadata;
  const [obstacle] = bmcProblems(kube, hardware, "bmc");
  const bmc = kube.get("Machine", namespace, hardware.spec?.bmcRef?.name ?? "");
  if (obstacle || !bmc) return { error: obstacle?.message };
  const { name, uid } = bmc.metadata;
  const ref = ["Machine", namespace, `${name}-probe`] as const;
  const ownerReferences = [{ apiVersion: KINDS.Machine.apiVersion, kind: "Machine", name, uid }];
  const copy = { metadata: { name: ref[2], namespace, ownerReferences }, spec: bmc.spec };
  const answerOf = (machine: BmcMachineObject | undefined): { status: string; message?: string } | undefined =>
    machine?.status?.conditions?.find(({ type }) => type === "Contactable");
  await store.change(ref, () => undefined);
  await store.change(ref, (live) => live ?? copy);
  await store.until(ref, answerOf, clock.now() + Math.min(PROBE_MS, timeouts.bmc));
  const seen = store.get(...ref);
  await store.change(ref, () => undefined);
  const answer = answerOf(seen);
  if (!answer) return { error: "Rufio has not looked at the BMC in time. Check that it is running" };
  if (answer.status === "True") return { poweredOn: { on: true, off: false }[seen?.status?.powerState ?? ""] };
  const line = usefulBmcLine(answer.message ?? "", bmc);
  const refusedPassword = refusesPassword(line);
  return {
    error: `the BMC ${refusedPassword ? "refused the password" : "cannot be reached"}: ${line}`,
    refusedPassword,
  };
}
