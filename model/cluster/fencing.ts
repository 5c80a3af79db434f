import { isObject, JsonObject } from "../common/json";
import { Problem } from "../common/problems";
import { normalMac } from "../common/values";
import { Entry } from "../formats/entry";
import { credentialSchema } from "./schema";

/** Machines' names, by MAC. */
export type NamesByMac = Map<string, string>;

const macOf = (given: unknown): string => (typeof given === "string" && normalMac(given.trim())) || "";

/** It also takes machines that have not been validated. */
export function namesByMac(machines: [name: string, machine: { interfaces?: unknown }][]): NamesByMac {
  const macsOf = (nics: unknown): string[] => (Array.isArray(nics) ? nics.map((nic) => macOf(Object(nic).mac)) : []);
  return new Map(
    machines.flatMap(([name, { interfaces }]) =>
      macsOf(interfaces)
        .filter(Boolean)
        .map((mac) => [mac, name]),
    ),
  );
}

/** The BMC that each fencing credential gives its machine. The Cluster reports credentials that are malformed. */
export function fencedBmcs(
  credentials: unknown[],
  entriesOf: () => Entry[],
  problems: Problem[],
): [string, JsonObject][] {
  const entries = credentials.length > 0 ? entriesOf() : [];
  const names = namesByMac(entries.map(({ name, args }) => [name, args]));
  // The machine may be in a file that could not be read.
  const isWhole = problems.length === 0;
  return credentials.flatMap((given, index) => {
    const credential = credentialSchema.safeParse(given).data;
    if (!credential) return [];
    const { hostName, macAddress, ...bmc } = credential;
    const name = macAddress ? names.get(macAddress) : entries.find((entry) => entry.name === hostName)?.name;
    if (name && (hostName ?? name) === name) return [[name, bmc]];
    const field = `controlPlane.fencing.credentials[${index}].${macAddress ? "macAddress" : "hostName"}`;
    const message = name ? `belongs to ${name}, not to its hostName` : "names no machine of this inventory";
    if (isWhole) problems.push({ field, message });
    return [];
  });
}

/** A Cluster's arguments, with the machine's name wherever the control plane's fencing gave a MAC. */
export function withFencedNames(args: JsonObject, names: NamesByMac): JsonObject {
  const { controlPlane } = args;
  if (!isObject(controlPlane) || !isObject(controlPlane.fencing)) return args;
  const { fencing, members } = controlPlane;
  if (!Array.isArray(fencing.credentials)) return args;
  const credentials = fencing.credentials.map((given: unknown) => {
    if (!isObject(given) || given.hostName || given.hostname) return given;
    return { ...given, hostName: names.get(macOf(given.macAddress)) };
  });
  // An install-config without hosts has the fenced machines as its members.
  const named = Array.isArray(members) ? members.map((member) => names.get(member) ?? member) : members;
  return { ...args, controlPlane: { ...controlPlane, members: named, fencing: { ...fencing, credentials } } };
}
