// The lab's network: one bridge, in a network namespace that has no other interface and so no route out.
import { readlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { run } from "../child";
import { Facts, Network } from "../rack/facts";
import { tool } from "./requirements";

export const BRIDGE = "lab";
/** Where the machines find every service. The range is reserved for documentation, so no real host has it. */
export const GATEWAY = "192.0.2.1";
export const NETWORK: Network = { cidr: "192.0.2.0/24", gateway: GATEWAY, nameServers: [GATEWAY] };

const namespaceOf = (pid: number): string => readlinkSync(`/proc/${pid}/ns/net`);

/** The command, run in a new network namespace. The kernel removes that when its last process has ended. */
export function inNewNamespace(command: string[]): string[] {
  return [tool("unshare"), "--net", "--", ...command];
}

/** The command, run in the network namespace of another process. */
export function inNamespaceOf(pid: number, command: string[]): string[] {
  return [tool("nsenter"), `--target=${pid}`, "--net", "--", ...command];
}

export function sharesNamespaceWith(pid: number): boolean {
  return namespaceOf(pid) === namespaceOf(process.pid);
}

/** Whether this process was started in a new network namespace. Only there is no interface up, not even loopback. */
export const IS_ISOLATED = Object.keys(networkInterfaces()).length === 0;

export function tapOf({ name }: Facts, nic: number): string {
  return `${name}-nic${nic}`;
}

const ip = (...args: string[]): Promise<string> => run([tool("ip"), ...args]);

/** Makes the bridge and a tap on it for each NIC. Returns a function that removes them. */
export async function createNetwork(machines: Facts[]): Promise<() => Promise<void>> {
  if (!IS_ISOLATED) throw new Error("Virtual machines need an empty network namespace. Start with: unshare --net");
  const taps = machines.flatMap((facts) => facts.macs.map((_, nic) => tapOf(facts, nic)));
  await ip("link", "set", "lo", "up");
  await ip("link", "add", BRIDGE, "up", "address", "52:54:00:ff:ff:ff", "type", "bridge");
  await ip("address", "add", `${GATEWAY}/24`, "dev", BRIDGE);
  for (const tap of taps) {
    await ip("tuntap", "add", tap, "mode", "tap");
    await ip("link", "set", tap, "up", "master", BRIDGE);
  }
  return async () => {
    for (const link of [...taps, BRIDGE]) await ip("link", "delete", link);
  };
}
