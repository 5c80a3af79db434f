import { JsonObject, overlay } from "../json";
import { credentialSchema } from "./schema";

/** An inventory's arguments with fencing credentials as its machines' BMCs. The Cluster reports those that are wrong. */
export function withFencing(inventory: JsonObject, credentials: unknown[]): JsonObject {
  const valid = credentials.flatMap((given) => credentialSchema.safeParse(given).data ?? []);
  const overrides = Object.fromEntries(valid.map(({ hostName, ...bmc }) => [hostName, { bmc }]));
  return valid.length > 0 ? overlay(inventory, { overrides }) : inventory;
}
