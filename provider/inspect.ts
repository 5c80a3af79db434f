import pLimit from "p-limit";
import { parseBmcAddress } from "../model/bmc-address";
import { credentialsOf, inspectionSource } from "../model/inspection";
import { DeclaredMachine } from "../model/manifests";
import { timestamp } from "../model/outcome";
import { messageOf } from "../model/problems";
import { Inspection } from "../model/recorded-details";
import { World } from "../model/world";
import { inspectRedfish, RedfishError } from "./redfish";

const AT_ONCE = 32;
const TIMEOUT_MS = 180_000;

async function inspect(name: string, machine: DeclaredMachine, world: World): Promise<Inspection> {
  const { bmc } = machine;
  const header = { source: inspectionSource(machine), time: timestamp(Date.now()) };
  const address = parseBmcAddress(bmc?.address ?? "");
  const { username, password } = credentialsOf(name, machine, world);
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
  world: World,
): Promise<Map<string, Inspection>> {
  const limit = pLimit(AT_ONCE);
  const one = async (name: string): Promise<[string, Inspection]> => [
    name,
    await inspect(name, machines[name] as DeclaredMachine, world),
  ];
  return new Map(await Promise.all(names.map((name) => limit(one, name))));
}
