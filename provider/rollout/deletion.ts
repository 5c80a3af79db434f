import { refuseAny, someNames } from "../../model/common/problems";
import { differsFrom, heldLayerOf, recordOf, UNREADABLE } from "../../model/record/record";
import { backupsOf, currentRecord } from "../../model/rollout/memory";
import { Rollout } from "../../model/rollout/rollout";
import { Connection, Deletion, Json } from "../../protocol";
import { replaceRecord } from "../run/lock";
import { Command } from "../runtime/command";
import { allDone } from "../runtime/resource";
import { untilSettled } from "./member";

export const WRONG_CLUSTER =
  "Check which cluster this is. If it was rebuilt, run `up` first; to let the machines go unwiped, deploy without `onRelease.template`";

/**
 * The Lease releases a deleted rollout's machines, but only the Rollout's state lists them. So this puts back the
 * records that the cluster has lost, and keeps the state if a machine that is to be wiped cannot be found.
 */
export async function beforeRelease(
  command: Command,
  connection: Json<Connection>,
  deletion: Deletion,
  { reports, memory }: Pick<Rollout, "reports" | "memory">,
): Promise<void> {
  const { owner, lease, namespace, wipes } = deletion;
  const shared = command.shared(connection);
  const kube = await shared.view(["Hardware", "Workflow"], [namespace]);
  const restored = new Set<string>();
  const machines = await untilSettled(async () => {
    const found = backupsOf(kube, namespace, reports, memory).map(({ name, hardware, record }) => ({
      name,
      hardware,
      record: hardware ? currentRecord(kube, hardware, deletion, record) : record,
    }));
    const writes = found.flatMap(({ name, hardware, record }) => {
      if (!hardware || !differsFrom(hardware, record)) return [];
      if (heldLayerOf(record, owner) && recordOf(hardware).disk.changes < record.disk.changes) restored.add(name);
      return replaceRecord(shared.store, hardware, record);
    });
    return (await allDone(writes)).every(Boolean) ? found : undefined;
  });
  const lost = machines.filter(
    ({ hardware, record }) =>
      (!hardware || record.unreadable) && heldLayerOf(record, owner) && !record.claims[owner]?.external,
  );
  const problems = lost.map(({ name, record }) => ({
    subject: name,
    message: `is to be wiped, but ${record.unreadable ? UNREADABLE : `the cluster has no Hardware for it. ${WRONG_CLUSTER}`}`,
  }));
  refuseAny(wipes ? problems : []);
  // The preview could not name these, and a new name of this resource could not see them.
  const unseen =
    "had lost its record, which is now back, and is to be wiped. Read the next preview, and run `up` again";
  refuseAny(wipes && command.program.isRunning ? [...restored].map((subject) => ({ subject, message: unseen })) : []);
  const message = `${someNames(
    lost.map(({ name }) => name),
    200,
  )}: not found on the cluster, and so left as before`;
  if (lost.length > 0) await command.say("Rollout", owner, "warning", message);
  command.notes.checkedLeases.add(lease);
}
