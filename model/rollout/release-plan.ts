import { describeOwner, Owner } from "../common/owner";
import { heirOf } from "../record/claims";
import { heldLayerOf, isAbout, layersInUse } from "../record/record";
import { MachineRecord } from "../record/schema";
import { Signs } from "../record/signs";
import { Settings } from "../settings/rollout-spec";
import { macsOf } from "../tinkerbell/hardware";
import { HardwareObject } from "../tinkerbell/kubernetes";

/** What letting go of a machine may touch. */
export interface Reach {
  /** Its disks hold our work alone, so `onRelease` and the hooks apply. */
  disks: boolean;
  /** That, or it is ours and has been wiped. */
  power: boolean;
  /** Who else has it, if that is why not. */
  user?: string;
}

export function reachOfRelease(hardware: HardwareObject, record: MachineRecord, signs: Signs, owner: Owner): Reach {
  const claim = record.claims[owner];
  const layer = heldLayerOf(record, owner);
  const [other] = layersInUse(record, owner);
  const heir = heirOf(record, owner);
  const user = other ? `${describeOwner(other.by, owner)} still has it` : signs.unanswered[0];
  const isOurs =
    claim?.status === "held" && !claim.external && !user && !heir && isAbout(record.disk, macsOf(hardware));
  const disks = isOurs && layer !== undefined && layer.state !== "erased";
  return { disks, power: disks || (isOurs && record.disk.state === "wiped"), user: layer && user };
}

export type ReleaseTask = "endRun" | "takeOut" | "wipe" | "powerOff" | "letGo";

/** What a release does next. The record shows most of its progress; `done` has the rest. */
export function nextReleaseTask(
  { record, reach }: { record: MachineRecord; reach: Reach },
  owner: Owner,
  { template, powerOff }: Settings["onRelease"],
  done: Set<ReleaseTask>,
): ReleaseTask {
  if (record.run && (record.run.owner === owner || ((template ?? powerOff) && reach.power))) return "endRun";
  if (reach.disks && heldLayerOf(record, owner)?.state === "done" && !done.has("takeOut")) return "takeOut";
  if (reach.disks && template) return "wipe";
  return reach.power && powerOff && !done.has("powerOff") ? "powerOff" : "letGo";
}
