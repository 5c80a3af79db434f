import { isIP } from "node:net";
import { isObject, JsonObject } from "../common/json";
import { Problem } from "../common/problems";
import { normalMac } from "../common/values";
import { Entry } from "../formats/entry";
import { parseBmcAddress } from "../machine/bmc-address";
import { defaultBmcName, defaultSecretName } from "../machine/manifests";
import { BmcMachineObject } from "../tinkerbell/kubernetes";

/** A value that must be unique, unless every machine that uses it has the same `shared`. */
interface Claim {
  field: string;
  what: string;
  /** What a message calls it, if `what` has text that could be a password. */
  shown?: string;
  shared?: string;
}

type Connection = NonNullable<BmcMachineObject["spec"]>["connection"];

// Machines with other faults are compared too, so nothing here can rely on their shape.
const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
const listOf = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.map(objectOf) : []);
const textOf = (value: unknown): string => (typeof value === "string" ? value.trim() : "");

/** One BMC answers both IPMI and Redfish on their usual ports. */
const USUAL_PORTS = [623, 443];

function endpointOf(bmc: JsonObject): string | undefined {
  const connection = objectOf(bmc.connection) as Connection;
  const { redfish, ipmitool } = connection?.providerOptions ?? {};
  const address = parseBmcAddress(textOf(bmc.address) || textOf(connection?.host).replace(/^https?:\/\//, ""));
  if (!address) return undefined;
  const port = [redfish?.port, ipmitool?.port].find(Number.isInteger) ?? address.port;
  const system = address.systemPath ?? (textOf(bmc.systemName) || textOf(redfish?.systemName));
  return `${address.host}${USUAL_PORTS.includes(port) ? "" : ` port ${port}`}${system ? ` system ${system}` : ""}`;
}

function bmcClaims(name: string, namespace: string, bmc: JsonObject): Claim[] {
  const endpoint = endpointOf(bmc);
  const secret = `${textOf(bmc.secretNamespace) || namespace}/${textOf(bmc.secret) || defaultSecretName(name)}`;
  const shown = isIP(endpoint?.split(" ")[0] ?? "") ? `the BMC ${endpoint?.replace(/ system .*/s, "")}` : "the BMC";
  const shared = JSON.stringify([bmc.username, bmc.password]);
  return [
    ...(endpoint ? [{ field: "bmc.address", what: `the BMC ${endpoint}`, shown }] : []),
    {
      field: "bmc.name",
      what: `the BMC Machine ${namespace}/${textOf(bmc.name) || defaultBmcName(name)}`,
      shown: "the BMC Machine",
    },
    ...(bmc.password ? [{ field: "bmc.secret", what: `the Secret ${secret}`, shown: "the Secret", shared }] : []),
  ];
}

function claimsOf({ name, args }: Entry): Claim[] {
  const claims: Claim[] = name ? [{ field: "name", what: `the name ${name}`, shown: "the name" }] : [];
  const verbatim = listOf(objectOf(args.spec).interfaces);
  listOf(args.interfaces).forEach((nic, index) => {
    const mac = normalMac(textOf(nic.mac));
    const ip = textOf(objectOf(objectOf(verbatim[index]?.dhcp).ip).address) || textOf(nic.ip).split("/")[0];
    if (mac) claims.push({ field: `interfaces[${index}].mac`, what: `the MAC ${mac}` });
    if (ip && isIP(ip)) claims.push({ field: `interfaces[${index}].ip`, what: `the IP ${ip}` });
  });
  // An agent without an ID goes by its MAC, so an ID that is another machine's MAC would get that one's work.
  const agent = textOf(args.agentID);
  const asMac = `the MAC ${normalMac(agent)}`;
  if (agent && !claims.some((claim) => claim.what === asMac)) {
    claims.push({
      field: "agentID",
      ...(normalMac(agent) ? { what: asMac } : { what: `the agent ID ${agent}`, shown: "the agent ID" }),
    });
  }
  return isObject(args.bmc) ? [...claims, ...bmcClaims(name, textOf(args.namespace), args.bmc)] : claims;
}

/** Every name, address and BMC that two machines have in common. */
export function repeatsIn(entries: Entry[]): Problem[] {
  const owners = new Map<string, { entry: Entry; claim: Claim }>();
  const problems: Problem[] = [];
  for (const entry of entries) {
    for (const claim of claimsOf(entry)) {
      const first = owners.get(claim.what);
      if (!first) owners.set(claim.what, { entry, claim });
      if (!first || (claim.shared && claim.shared === first.claim.shared)) continue;
      // The BMC and Secret names derive from the machine's name, whose repeat is already reported.
      if (first.entry.name === entry.name && /^bmc\.(name|secret)$/.test(claim.field)) continue;
      const { file, line } = first.entry.placeOf(first.claim.field);
      const other = `${first.entry.subject ?? "another machine"}${file ? ` (${file}:${line})` : ""}`;
      const what = (entry.isImported && claim.shown) || claim.what;
      const message = `${what} ${claim.shared ? "has other credentials for" : "is also used by"} ${other}`;
      problems.push({ ...entry.placeOf(claim.field), subject: entry.subject, message });
    }
  }
  return problems;
}
