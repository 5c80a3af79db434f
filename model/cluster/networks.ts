import { IPv4 } from "ipaddr.js";
import { Problem } from "../common/problems";
import * as values from "../common/values";

export const cidrSchema = values.readAs("an IPv4 network such as 10.2.0.0/16", (text) =>
  IPv4.isValidCIDRFourPartDecimal(text) && text.startsWith(`${IPv4.networkAddressFromCIDR(text)}/`) ? text : undefined,
);

const prefixOf = (cidr: string): number => Number(cidr.split("/")[1]);

export function contains(cidr: string, address: string): boolean {
  return IPv4.isValid(address) && IPv4.parse(address).match(IPv4.parseCIDR(cidr));
}

function overlap(a: string, b: string): boolean {
  return contains(a, b.replace(/\/.*/, "")) || contains(b, a.replace(/\/.*/, ""));
}

export interface Networks {
  podCidr: string;
  serviceCidr: string;
  hostPrefix: number;
  machineCidrs: string[];
}

/** kubeadm accepts overlapping ranges, and the cluster then half works. */
export function networkProblems({ podCidr, serviceCidr, hostPrefix, machineCidrs }: Networks): Problem[] {
  const problems: Problem[] = [];
  if (prefixOf(podCidr) > hostPrefix || hostPrefix - prefixOf(podCidr) > 16) {
    problems.push({
      field: "podCidr",
      message: `must be from /${Math.max(0, hostPrefix - 16)} to /${hostPrefix}, as each node gets a /${hostPrefix} of it`,
    });
  }
  if (prefixOf(serviceCidr) < 12 || prefixOf(serviceCidr) > 28)
    problems.push({ field: "serviceCidr", message: "must be from /12 to /28" });
  if (overlap(podCidr, serviceCidr))
    problems.push({ field: "serviceCidr", message: `${serviceCidr} overlaps podCidr ${podCidr}` });
  for (const [field, cidr] of Object.entries({ podCidr, serviceCidr })) {
    for (const machines of machineCidrs.filter((other) => overlap(other, cidr))) {
      problems.push({ field, message: `${cidr} overlaps the machine network ${machines}` });
    }
  }
  return problems;
}
