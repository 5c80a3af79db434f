import { heirOf } from "../model/claims";
import { describeOwner, Owner, sameStack } from "../model/owner";
import { holdersOf, recordOf } from "../model/record";
import { Session } from "./session";
import { ResourceType } from "./stub";

/**
 * A preview calls no resource that is to be deleted, so another one names the machines that the deletion releases:
 * the first to be checked after all rollouts have taken what they inherit.
 */
export async function announceRemovals(
  session: Session,
  type: ResourceType,
  owner: Owner,
  loadHardware?: () => Promise<unknown>,
): Promise<void> {
  if (!session.contextOf(type, owner).preview || session.hasAnnouncedRemovals || session.unplanned.size > 0) return;
  session.hasAnnouncedRemovals = true;
  await loadHardware?.();
  const released = new Map<Owner, string[]>();
  for (const hardware of session.allSites().flatMap((site) => site.knownHardware())) {
    const record = recordOf(hardware);
    for (const [other] of holdersOf(record)) {
      if (sameStack(other, owner) && !session.isDeclared(other) && !heirOf(record, other))
        released.set(other, [...(released.get(other) ?? []), hardware.metadata.name]);
    }
  }
  for (const [other, names] of released) {
    const fate = `${session.hasUnknownRollout ? "may" : "will"} be released, and wiped or powered off if \`onRelease\` says so (${describeOwner(other)} is removed)`;
    await session.say(type, owner, "warning", `${names.join(", ")}: ${fate}`);
  }
}
