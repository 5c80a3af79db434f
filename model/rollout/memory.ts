import * as z from "zod";
import { reconciled } from "../record/backup";
import { underPresentName } from "../record/claims";
import { Claimant, isAbout, recordOf } from "../record/record";
import { MachineRecord, recordSchema } from "../record/schema";
import { macsOf } from "../tinkerbell/hardware";
import { KubeView, workflowsFor } from "../tinkerbell/kube-view";
import { annotationOf, HardwareObject } from "../tinkerbell/kubernetes";
import { Report } from "./report";

/** How far a record has come: its disk's changes, then its writes. */
const progressSchema = z.tuple([z.int(), z.int()]);
export type Progress = z.output<typeof progressSchema>;

/** What a rollout's Pulumi state keeps of machines that are not its members, in case the cluster forgets them. */
export const memorySchema = z.object({
  /** Those that it has released or named. */
  records: z.array(z.object({ name: z.string(), record: recordSchema })),
  /** By MAC: those that others use. A record that has not come this far has lost that. */
  inUse: z.record(z.string(), progressSchema),
  /**
   * The machines whose Hardware was made anew in the `up` that created this rollout. What they hold is known only to
   * the states of other rollouts, such as this one's former name, which Pulumi does not show until it deletes them.
   */
  forgotten: z.array(z.string()).optional(),
});
export type Memory = z.output<typeof memorySchema>;
export const NO_MEMORY: Memory = { records: [], inUse: {} };

export const isBehind = ([changes, serial]: Progress, [otherChanges, otherSerial]: Progress): boolean =>
  changes < otherChanges || (changes === otherChanges && serial < otherSerial);

/** A copy of a machine's record in the Pulumi state. */
export interface Backup {
  name: string;
  record: MachineRecord;
  /** The Hardware that now stands for the machine. */
  hardware?: HardwareObject;
}

/** All the copies in a rollout's state. Each follows its machine's MACs; a member's stays with its name if they are gone. */
export function backupsOf(
  kube: KubeView,
  namespace: string,
  reports: Record<string, Report>,
  memory: Memory,
): Backup[] {
  const byMac = ({ disk }: MachineRecord): HardwareObject | undefined =>
    disk.macs
      .flatMap((mac) => kube.find("Hardware", mac))
      .find((hardware) => hardware.metadata.namespace === namespace && isAbout(disk, macsOf(hardware)));
  const members = Object.entries(reports).flatMap(([name, { backup }]) =>
    backup ? { name, record: backup.record } : [],
  );
  const found: Backup[] = [...members, ...memory.records].map((each) => ({ ...each, hardware: byMac(each.record) }));
  const spoken = new Set(found.map(({ hardware }) => hardware));
  return found.map((backup, index) => {
    const isByName = !backup.hardware && (index < members.length || backup.record.disk.macs.length === 0);
    const named = isByName ? kube.get("Hardware", namespace, backup.name) : undefined;
    return named && !spoken.has(named) ? { ...backup, hardware: named } : backup;
  });
}

/** A machine's record under our present name, restored from the state or from a Workflow if either knows more. */
export function currentRecord(
  kube: KubeView,
  hardware: HardwareObject,
  claimant: Claimant,
  backup?: MachineRecord,
): MachineRecord {
  const carried = workflowsFor(kube, hardware)
    .filter((workflow) => annotationOf(workflow, "record") && annotationOf(workflow, "runBy"))
    .map(recordOf)
    .filter((copy) => copy.run && isAbout(copy.run, macsOf(hardware)));
  const live = underPresentName(recordOf(hardware), claimant);
  return [...(backup ? [backup] : []), ...carried].reduce(
    (record, copy) => reconciled(record, underPresentName(copy, claimant), claimant.owner),
    live,
  );
}
