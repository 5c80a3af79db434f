import { kindOf, nameOf, Owner } from "../common/owner";
import { Machine } from "./machine";

/** What no two machines may share, each with the field that gives it. */
export function identitiesOfMachine({ interfaces }: Pick<Machine, "interfaces">): [field: string, identity: string][] {
  return interfaces.flatMap(({ mac, ip }): [string, string][] => [
    ["mac", mac],
    ...(ip ? [["ip", ip.replace(/\/.*/, "")] as [string, string]] : []),
  ]);
}

export function sharedIdentity(identity: string, machine: string, owner: Owner): string {
  return `${identity} is taken by ${machine} of ${kindOf(owner)} "${nameOf(owner)}", and Smee answers neither of two`;
}
