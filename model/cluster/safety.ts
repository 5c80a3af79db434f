import { collect, Problem, refuse, someNames } from "../common/problems";
import { asIfFinal } from "../record/claims";
import { heldLayerOf, layersInUse, recordOf } from "../record/record";
import { Layer, MachineRecord } from "../record/schema";
import { RolloutPlan } from "../rollout/plan";
import { Rollout } from "../rollout/rollout";
import { Install } from "../settings/install";
import { addressOf, bootInterfaceOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { annotationOf, HardwareObject } from "../tinkerbell/kubernetes";
import { dataDisks } from "./disks";
import { nodeNameOf } from "./kubeadm";
import { contains } from "./networks";
import { controls, markOf, NodeRole } from "./role";

const isControllerOf = (ca: string, install: Install | undefined): boolean =>
  install?.node?.ca === ca && install.node.controls;

/** Whether this install is a node that is still in its cluster. */
export const isInService = ({ by, state }: Layer, { claims }: MachineRecord): boolean =>
  state === "done" && !claims[by]?.leftCluster;

/** The machines that are recorded as control-plane nodes of the cluster with this CA. */
export function controllersOf(
  kube: KubeView,
  namespace: string,
  ca: string,
  qualifies: (layer: Layer, record: MachineRecord) => unknown,
): HardwareObject[] {
  const has = (record: MachineRecord): boolean =>
    layersInUse(record).some((layer) => isControllerOf(ca, layer.install) && qualifies(layer, record));
  return kube.list("Hardware", namespace).filter((hardware) => has(recordOf(hardware)));
}

/** Whether this machine runs `kubeadm init`. None does once any control-plane node has been installed. */
export function founds(kube: KubeView, node: NodeRole, hardware: HardwareObject, ca: string): boolean {
  const { namespace, name } = hardware.metadata;
  if (node.role !== "master" || controllersOf(kube, namespace, ca, (layer) => layer.served).length > 0) return false;
  const rival = kube
    .list("Hardware", namespace)
    .find((other) => other.metadata.name !== name && isControllerOf(ca, recordOf(other).run?.install));
  if (rival)
    refuse({
      message: `${rival.metadata.name} may be creating the cluster, and its run has not ended`,
    });
  return true;
}

export function removalSteps(hardware: HardwareObject): string {
  const name = nodeNameOf(hardware);
  return `\`kubectl drain ${name} --ignore-daemonsets\`; \`kubeadm reset\` on it, or \`etcdctl member remove\` if it is dead; \`kubectl delete node ${name}\``;
}

function machineProblems(node: NodeRole, hardware: HardwareObject): Problem[] {
  const subject = hardware.metadata.name;
  const problems: Problem[] = [];
  const add = (field: string, message: string): number => problems.push({ subject, field, message });
  const address = addressOf(hardware);
  if (!address && controls(node)) add("ip", "a control-plane machine needs a fixed address");
  const nic = bootInterfaceOf(hardware);
  if (nic?.dhcp?.vlan_id || nic?.disableDhcp)
    add("interfaces", "Flatcar's first boot needs DHCP on an untagged network, to fetch Kubernetes");
  if (annotationOf(hardware, "networkData") && !JSON.stringify(node.snippets).includes("/etc/systemd/network/")) {
    add(
      "networkData",
      "is for cloud-init, which Flatcar does not run. Give the pool a snippet with networkd units instead",
    );
  }
  for (const range of ["podCidr", "serviceCidr"] as const) {
    if (address && contains(node.cluster[range], address))
      add(range, `${node.cluster[range]} contains its address, ${address}`);
  }
  if (!hardware.spec?.disks?.length) {
    // The disk may be unknown until inspection. If it is really missing, the check before the run reports that.
    return problems;
  }
  collect(problems, { subject }, () => dataDisks(node, hardware));
  return problems;
}

function quorumProblems(node: NodeRole, rollout: Rollout, plan: RolloutPlan, kube: KubeView, ca: string): Problem[] {
  const { owner, settings } = rollout;
  const serves = ({ record }: { record: MachineRecord }): boolean => {
    const layer = heldLayerOf(record, owner);
    return layer !== undefined && isInService(layer, record);
  };
  // The plan's records come first, as they may have been restored from the state.
  const ours = new Set([...plan.members, ...plan.leaving].filter(serves).map(({ name }) => name));
  const known = controllersOf(kube, settings.namespace, ca, isInService).map(({ metadata }) => metadata.name);
  const members = new Set([...ours, ...known]).size;
  const leaving = plan.leaving.filter(serves).map(({ hardware }) => hardware);
  const reinstalled = plan.members
    .filter((member) => member.decision.action === "run" && serves(member))
    .map(({ hardware }) => hardware);
  const subject = someNames([...leaving, ...reinstalled].map(({ metadata }) => metadata.name));
  const staying = members - leaving.length;
  if (leaving.length > Math.max(1, Math.floor((members - 1) / 2))) {
    return [
      {
        subject,
        message: `taking ${leaving.length} of ${members} members out at once would lose etcd's quorum. Take one out in each \`up\``,
      },
    ];
  }
  if (subject && (staying === 0 || (reinstalled.length > 0 && members === 1))) {
    return [
      {
        subject,
        message:
          "is etcd's only member, so this would lose the cluster. Add control-plane machines first, or destroy the cluster to start over",
      },
    ];
  }
  const [first] = [...leaving, ...reinstalled];
  if (!first || node.waitForNodes) return [];
  if (settings.hooks.before) {
    const isAlone = leaving.length + reinstalled.length === 1;
    const message =
      "would each be removed before the previous one has rejoined, which loses etcd's quorum. Set `waitForNodes`, or the pool's `hooks.ready`";
    return isAlone || settings.hooks.ready ? [] : [{ subject, message }];
  }
  const ways = `Set \`waitForNodes: true\` to have that done, or do it in the pool's \`hooks.before\`: ${removalSteps(first)}`;
  return [{ subject, message: `must first be drained and removed from etcd. ${ways}` }];
}

/** Refuses a run that would leak the cluster's keys, or report settings that the node does not get. */
function runProblems(node: NodeRole, kube: KubeView, namespace: string, ca: string): Problem[] {
  const problems: Problem[] = [];
  if (kube.dialect?.generation.logsVariables && !node.allowKeysInLogs) {
    const message =
      "this Tinkerbell's server and agent log every action's variables, and so the cluster's CA keys and token. Set it only if those logs are as safe as the keys";
    problems.push({ field: "allowKeysInLogs", message });
  }
  const [controller] = controllersOf(kube, namespace, ca, (layer) => layer.served);
  const founded =
    controller && layersInUse(recordOf(controller)).find(({ install }) => isControllerOf(ca, install))?.install.node;
  if (!founded) return problems;
  const now = markOf(node, ca);
  for (const field of Object.keys(founded.founding).filter((key) => now.founding[key] !== founded.founding[key])) {
    problems.push({
      field,
      message:
        "takes effect only when the cluster is created, so a reinstall cannot change it. Set it back, and change it in the cluster itself",
    });
  }
  if (now.version !== founded.version && !node.waitForNodes) {
    problems.push({
      field: "kubernetesVersion",
      message: `was ${founded.version}. Run \`kubeadm upgrade\` first, and set \`waitForNodes\` so that this can be checked`,
    });
  }
  return problems;
}

/** The checks that a Cluster adds to those of any pool. `ca` is the fingerprint of its PKI. */
export function clusterProblems(
  node: NodeRole,
  rollout: Rollout,
  plan: RolloutPlan,
  kube: KubeView,
  ca: string,
): Problem[] {
  const layerOn = (record: MachineRecord): Layer | undefined =>
    heldLayerOf(asIfFinal(record, rollout.owner), rollout.owner);
  const isEstranged = (layer: Layer | undefined): unknown => layer?.served && (layer.install.node?.ca ?? ca) !== ca;
  const estranged = [...plan.members, ...plan.leaving]
    .filter(({ record }) => isEstranged(layerOn(record)))
    .map(({ name }) => name);
  if (estranged.length > 0) {
    const ways =
      "Restore the stack's state from a backup, or give a renamed Cluster an alias. To start over, run `up --skip-preview`, then `destroy`";
    return [
      {
        message: `the cluster's PKI is lost: ${someNames(estranged)} trust a CA that is not in the state. ${ways}`,
      },
    ];
  }
  const problems = plan.members.flatMap(({ decision, hardware }) =>
    decision.action === "run" ? machineProblems(node, hardware) : [],
  );
  if (plan.members.some(({ decision }) => decision.action === "run"))
    problems.push(...runProblems(node, kube, rollout.settings.namespace, ca));
  const byNodeName = new Map<string, string>();
  for (const { name, hardware, decision, record } of plan.members) {
    const other = byNodeName.get(nodeNameOf(hardware));
    if (other)
      problems.push({
        subject: name,
        field: "hostname",
        message: `is also the hostname of ${other}, and must be unique`,
      });
    byNodeName.set(nodeNameOf(hardware), name);
    const isHeir = record.claims[rollout.owner]?.status === "heir";
    if (decision.action === "keep" && isHeir && layerOn(record)?.install.node?.controls !== controls(node)) {
      problems.push({
        subject: name,
        message:
          "was installed by another resource, and not as this kind of node. Name it in `exclude`, or remove the old resource in an `up` of its own",
      });
    }
  }
  return [...problems, ...(controls(node) ? quorumProblems(node, rollout, plan, kube, ca) : [])];
}
