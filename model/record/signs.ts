import { viewWorkflow } from "../tinkerbell/generations";
import { clusterApiOwnerOf, macsOf } from "../tinkerbell/hardware";
import { KubeView, REHEARSAL_SUFFIX, workflowsFor } from "../tinkerbell/kube-view";
import { annotationOf, HardwareObject, WorkflowObject } from "../tinkerbell/kubernetes";
import { timestamp } from "../tinkerbell/outcome";
import { markedInstalled } from "./disk";
import { layersInUse, workflowName } from "./record";
import { MachineRecord } from "./schema";

/** Signs, outside the record, that somebody else uses a machine. Each is a phrase. */
export interface Signs {
  /** All that it shows. A run or an adoption that has consent answers them. */
  all: string[];
  /** Those that the disk's latest change did not answer. */
  unanswered: string[];
  /** Other people's Workflows that have begun nothing yet. */
  waiting: string[];
}

export const claimedByClusterApi = (owner: string): string => `Cluster API has claimed it for ${owner}`;

function foreignWorkflows(kube: KubeView, hardware: HardwareObject, { disk, run }: MachineRecord): WorkflowObject[] {
  return workflowsFor(kube, hardware).filter((workflow) => {
    const { name } = workflow.metadata;
    if (!annotationOf(workflow, "runBy")) return true;
    // The record speaks for the Workflows of this library, unless it was lost.
    const isRecorded = disk.changes > 0 || name.endsWith(REHEARSAL_SUFFIX) || (run && name === workflowName(run));
    return !isRecorded && viewWorkflow(workflow).started;
  });
}

/** The signs on a machine, and its record with them: a Workflow that ran has changed the disk, even once it is deleted. */
export function readSigns(
  kube: KubeView,
  hardware: HardwareObject,
  record: MachineRecord,
): { record: MachineRecord; signs: Signs } {
  const [ran, waiting]: [string[], string[]] = [[], []];
  for (const workflow of foreignWorkflows(kube, hardware, record)) {
    const { started, startedAt } = viewWorkflow(workflow);
    const since = startedAt ? ` (begun ${timestamp(startedAt)})` : "";
    (started ? ran : waiting).push(`Workflow ${workflow.metadata.name} is for it${since}`);
  }
  const clusterApi = clusterApiOwnerOf(hardware);
  const claimed = clusterApi ? [claimedByClusterApi(clusterApi)] : [];
  // An export of our own record says nothing that the record does not, unless that was lost.
  const mark = annotationOf(hardware, "installed");
  const imported =
    mark && (mark !== "record" || record.disk.changes === 0) ? ["its inventory file shows it as installed"] : [];
  const all = [...claimed, ...imported, ...ran];
  // Format 1 did not say which signs came first. Only an adoption makes it safe to assume so of Cluster API's.
  const wasAdopted = layersInUse(record).some((layer) => layer.adopted);
  const answered = record.disk.signs ?? (record.disk.changes === 0 ? [] : wasAdopted ? all : [...imported, ...ran]);
  const news = ran.filter((sign) => !answered.includes(sign));
  let next = record.disk.signs ? record : { ...record, disk: { ...record.disk, signs: answered } };
  if (news.length > 0) next = markedInstalled(next, macsOf(hardware), news.join(", "), [...answered, ...news]);
  const unanswered = [...claimed, ...imported].filter((sign) => !answered.includes(sign));
  return { record: next, signs: { all, unanswered, waiting } };
}
