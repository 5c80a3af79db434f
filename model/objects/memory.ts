import * as z from "zod";
import { Owner, sameStack } from "../common/owner";
import { onlyToClose } from "../record/backup";
import { descendsFrom, describeDisk } from "../record/disk";
import { holdsData, isHeld, NO_RECORD, recordOf } from "../record/record";
import { Disk, diskSchema, MachineRecord } from "../record/schema";
import { claimedByClusterApi } from "../record/signs";
import { clusterApiOwnerOf, macsOf } from "../tinkerbell/hardware";
import { HardwareObject } from "../tinkerbell/kubernetes";

/**
 * By MAC, what the state of a Hardware or an Inventory keeps of the disks that no rollout's state will vouch for: their
 * row is going, their resource is, or somebody else has them.
 */
export const disksSchema = z.record(z.string(), diskSchema);
export type Disks = z.output<typeof disksSchema>;

function diskToRemember(
  hardware: HardwareObject,
  reader: Owner,
  isVouchedFor: boolean,
  was: Disk | undefined,
): Disk | undefined {
  const { disk } = recordOf(hardware);
  const bare = { ...disk, layers: [], signs: [] };
  const clusterApi = !holdsData(disk) && clusterApiOwnerOf(hardware);
  const isAnswered = disk.signs?.includes(claimedByClusterApi(clusterApi || ""));
  if (clusterApi && !isAnswered)
    return { ...bare, state: "installed", reason: `Cluster API had claimed it for ${clusterApi}` };
  if (isVouchedFor || (was && disk.changes <= was.changes)) return was;
  if (!holdsData(disk)) return was && bare;
  return { ...bare, reason: disk.reason ?? `it held ${describeDisk(disk, reader)} when its record was lost` };
}

/** `live` is the Hardware that is ours now, and `declared` the MACs that are to stay. */
export function disksToRemember(
  owner: Owner,
  before: Disks,
  live: HardwareObject[],
  declared: Set<string>,
  isDeclared: (owner: Owner) => boolean,
): Disks {
  const disks = { ...before };
  for (const hardware of live) {
    const { disk, claims } = recordOf(hardware);
    const macs = disk.changes > 0 && disk.macs.length > 0 ? disk.macs : macsOf(hardware);
    const hasRollout = Object.keys(claims).some((other) => sameStack(owner, other) && isDeclared(other));
    const isVouchedFor = hasRollout && macs.some((mac) => declared.has(mac));
    for (const mac of macs) {
      const remembered = diskToRemember(hardware, owner, isVouchedFor, before[mac]);
      if (remembered) disks[mac] = { ...remembered, macs };
    }
  }
  return disks;
}

/** The record for a machine whose Hardware is made anew, or has gone back in time. Nothing, if `live` will do. */
export function recordAfterLoss(
  live: MachineRecord,
  isNew: boolean,
  disk: Disk | undefined,
): MachineRecord | undefined {
  if (!disk || live.unreadable) return undefined;
  const isBehind = live.disk.changes < disk.changes && descendsFrom(disk, live.disk);
  return (isNew ? !isHeld(live) && live.disk.changes <= disk.changes : isBehind)
    ? { ...NO_RECORD, disk, run: live.run && onlyToClose(live.run) }
    : undefined;
}
