import { describeOwner, Owner, sameStack } from "../../model/common/owner";
import { heirOf } from "../../model/record/claims";
import { holdersOf, recordOf } from "../../model/record/record";
import { ResourceType } from "../../protocol";
import { Command } from "../runtime/command";

/**
 * A preview calls no resource that is to be deleted, so another one names the machines that the deletion releases:
 * the first to be checked after all rollouts have taken what they inherit.
 */
export async function previewRemovals(
  command: Command,
  type: ResourceType,
  owner: Owner,
  loadHardware?: () => Promise<unknown>,
): Promise<void> {
  if (
    !command.program.contextOf(type, owner).preview ||
    command.notes.hasPreviewedRemovals ||
    command.unplannedRollout()
  )
    return;
  command.notes.hasPreviewedRemovals = true;
  await loadHardware?.();
  const released = new Map<Owner, string[]>();
  for (const hardware of command.allClusters().flatMap((shared) => shared.knownHardware())) {
    const record = recordOf(hardware);
    for (const [other] of holdersOf(record)) {
      if (sameStack(other, owner) && !command.program.declares(other) && !heirOf(record, other))
        released.set(other, [...(released.get(other) ?? []), hardware.metadata.name]);
    }
  }
  for (const [other, names] of released) {
    const fate = `${command.notes.hasUnknownRollout ? "may" : "will"} be released, and wiped or powered off if \`onRelease\` says so (${describeOwner(other)} is removed, unless the program declares it later)`;
    await command.say(type, owner, "warning", `${names.join(", ")}: ${fate}`);
  }
}
