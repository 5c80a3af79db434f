import { kindOf, nameOf, Owner } from "../common/owner";
import { Machine } from "./machine";

/** The values that must be unique to a machine, each with the field that it comes from. */
export function identitiesOfMachine({ interfaces }: Pick<Machine, "interfaces">): [field: string, identity: string][] {
  return interfaces.flatMap(({ mac, ip }): [string, string][] => [
    ["mac", mac],
    ...(ip ? [["ip", ip.replace(/\/.*/, "")] as [string, string]] : []),
  ]);
}

export function sharedIdentity(identity: string, machine: string, owner: Owner): string {
  return `${identity} is taken by ${machine} of ${kindOf(owner)} "${nameOf(owner)}", and Smee answers neither machine when two share it`;
}
