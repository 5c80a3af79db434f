import { Owner, sameStack } from "../common/owner";
import { ownershipOf } from "../objects/ownership";
import { withNames } from "../record/consent";
import { holdersOf, holdsData, isAbout } from "../record/record";
import { MachineRecord } from "../record/schema";
import { readSigns, Signs } from "../record/signs";
import { isListed } from "../settings/rollout-spec";
import { clusterApiOwnerOf, macsOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { Chooser } from "./members";
import { Backup, backupsOf, currentRecord, isBehind, Memory, Progress } from "./memory";
import { Rollout } from "./rollout";

/** Whether the stack of `owner` created the Hardware. */
function isMadeBy(owner: Owner, hardware: HardwareObject): boolean {
  const ownership = ownershipOf(hardware);
  return ownership !== undefined && !ownership.adopted && sameStack(ownership.owner, owner);
}

const progressOf = ({ disk, serial }: MachineRecord): Progress => [disk.changes, serial];

/** What one rollout knows of each machine, from the cluster and from its own state. */
export class MachineFacts {
  readonly backups: Backup[];
  private readonly backupByName = new Map<string, MachineRecord>();

  constructor(
    readonly rollout: Rollout,
    readonly kube: KubeView,
  ) {
    this.backups = backupsOf(kube, rollout.settings.namespace, rollout.reports, rollout.memory);
    for (const { hardware, record } of this.backups.toReversed())
      if (hardware) this.backupByName.set(hardware.metadata.name, record);
  }

  /** The record as it should stand, before anything is decided. */
  factsOf(hardware: HardwareObject): { record: MachineRecord; signs: Signs } {
    const { rollout, kube } = this;
    const { owner, lease, selection, isDeclared, namedInAdopt } = rollout;
    const { name } = hardware.metadata;
    const current = currentRecord(kube, hardware, rollout, this.backupByName.get(name));
    const { record, signs } = readSigns(kube, hardware, current);
    const listed = { adopt: isListed(selection.adopt, name), overwrite: isListed(selection.overwrite, name) };
    const mayBeFormer = (other: Owner): boolean => !sameStack(owner, other) || !isDeclared(other);
    const named = withNames(record, { owner, lease, listed, mayBeFormer }, signs);
    const { disk } = named;
    if (!named.claims[owner]) return { record: named, signs };
    // The state finds its copy again by these MACs.
    const macs = isAbout(disk, macsOf(hardware)) || disk.changes === 0 ? macsOf(hardware) : disk.macs;
    const unanswered = signs.unanswered.length > 0 && disk.layers.length > 0 ? signs.unanswered : undefined;
    const wipedSinceAdopt = namedInAdopt.has(name) ? disk.wipedSinceAdopt : undefined;
    return { record: { ...named, unanswered, disk: { ...disk, macs, wipedSinceAdopt } }, signs };
  }

  /** Reasons for a pool to keep off a machine whose record shows nothing on its disk. */
  doubtsOf(hardware: HardwareObject, record: MachineRecord, { owner, selection }: Chooser): string[] {
    const { memory, namedInAdopt } = this.rollout;
    const isForgotten = owner === this.rollout.owner && memory.forgotten?.includes(hardware.metadata.name);
    if (isForgotten && record.disk.changes === 0)
      return ["the cluster had lost its record when this resource was added"];
    if (!selection.claims) return [];
    const isUnknown = record.disk.state === "unknown" || !isAbout(record.disk, macsOf(hardware));
    const wasInUse = macsOf(hardware).some(
      (mac) => memory.inUse[mac] && isBehind(progressOf(record), memory.inUse[mac]),
    );
    return [
      ...(wasInUse ? ["the Pulumi state remembers it as in use"] : []),
      ...(isUnknown && namedInAdopt.has(hardware.metadata.name) ? ["an `adopt` list has called it installed"] : []),
      ...(isUnknown && !isMadeBy(owner, hardware) ? ["this stack did not create its Hardware"] : []),
    ];
  }

  /** What the state should keep of the machines that others use. `bySiblings` are about to be, and count already. */
  inUse(members: Set<string>, bySiblings: HardwareObject[]): Memory["inUse"] {
    const { owner, selection, memory, namedInAdopt } = this.rollout;
    if (!selection.claims) return {};
    const inUse = { ...memory.inUse };
    const taken = new Set(bySiblings);
    for (const hardware of this.kube.list("Hardware", selection.namespace)) {
      const { name } = hardware.metadata;
      if (!isMadeBy(owner, hardware)) continue;
      const { record, signs } = this.factsOf(hardware);
      const [changes, serial] = progressOf(record);
      const isWanted = holdersOf(record, owner).length > 0;
      let mark: Progress | undefined;
      if (clusterApiOwnerOf(hardware) && signs.unanswered.length > 0) mark = [changes + 1, 0];
      else if (holdsData(record.disk)) mark = [Math.max(changes, 1), 0];
      else if (isWanted) mark = [changes, serial];
      else if (taken.has(hardware) || (namedInAdopt.has(name) && changes === 0)) mark = [changes, serial + 1];
      for (const mac of macsOf(hardware)) {
        const old = inUse[mac];
        if (old && isBehind([changes, serial], old) && !(mark && isBehind(old, mark))) continue;
        if (mark && !members.has(name)) inUse[mac] = mark;
        else delete inUse[mac];
      }
    }
    return inUse;
  }
}
