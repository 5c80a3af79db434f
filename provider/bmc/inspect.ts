import pLimit from "p-limit";
import { messageOf } from "../../model/common/problems";
import { credentialsOf, inspectionSource } from "../../model/inspection/inspection";
import { Inspection } from "../../model/inspection/recorded-details";
import { parseBmcAddress } from "../../model/machine/bmc-address";
import { DeclaredMachine } from "../../model/machine/manifests";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { timestamp } from "../../model/tinkerbell/outcome";
import { inspectRedfish, RedfishError } from "./redfish";

const AT_ONCE = 32;
const TIMEOUT_MS = 180_000;

async function inspect(name: string, machine: DeclaredMachine, kube: KubeView): Promise<Inspection> {
  const { bmc } = machine;
  const header = { source: inspectionSource(machine), time: timestamp(Date.now()) };
  const address = parseBmcAddress(bmc?.address ?? "");
  const { username, password } = credentialsOf(name, machine, kube);
  if (!address || !password) return { ...header, error: "the BMC's Secret does not exist, or has no password" };
  const verifyCertificate = bmc?.certificateVerification !== "Disabled";
  try {
    return {
      ...header,
      details: await inspectRedfish(
        { address, username, password, verifyCertificate, systemName: bmc?.systemName },
        TIMEOUT_MS,
      ),
    };
  } catch (error) {
    return {
      ...header,
      error: messageOf(error),
      refused: (error instanceof RedfishError && error.refused) || undefined,
    };
  }
}

/** Reads these machines' BMCs from the deploying machine. A failure is a result too. */
export async function inspectAll(
  names: string[],
  machines: Record<string, DeclaredMachine>,
  kube: KubeView,
): Promise<Map<string, Inspection>> {
  const limit = pLimit(AT_ONCE);
  const one = async (name: string): Promise<[string, Inspection]> => [
    name,
    await inspect(name, machines[name] as DeclaredMachine, kube),
  ];
  return new Map(await Promise.all(names.map((name) => limit(one, name))));
}
