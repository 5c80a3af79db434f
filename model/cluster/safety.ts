import { addressOf, bootInterfaceOf } from "../hardware";
import { annotationOf, HardwareObject } from "../kubernetes";
import { collect, Problem, refuse, someNames } from "../problems";
import { Entry, entryOf, Goal, othersOf, recordOf } from "../record";
import { Rollout, RolloutPlan } from "../rollout-plan";
import { World } from "../world";
import { dataDisks } from "./disks";
import { nodeNameOf } from "./kubeadm";
import { contains } from "./networks";
import { controls, markOf, NodeRole } from "./role";

const isControllerOf = (ca: string, goal: Goal | undefined): boolean => goal?.node?.ca === ca && goal.node.controls;

/** The machines that the record gives to the control plane of the cluster with this CA. */
export function controllersOf(
  world: World,
  namespace: string,
  ca: string,
  qualifies: (entry: Entry) => unknown,
): HardwareObject[] {
  const has = (hardware: HardwareObject): boolean =>
    othersOf(recordOf(hardware)).some(([, entry]) => isControllerOf(ca, entry.goal) && qualifies(entry));
  return world.list("Hardware", namespace).filter(has);
}

/** A cluster is founded once: never again after any machine has been installed for its control plane. */
export function founds(world: World, node: NodeRole, hardware: HardwareObject, ca: string): boolean {
  const { namespace, name } = hardware.metadata;
  if (node.role !== "master" || controllersOf(world, namespace, ca, (entry) => entry.served).length > 0) return false;
  const rival = world
    .list("Hardware", namespace)
    .find((other) => other.metadata.name !== name && isControllerOf(ca, recordOf(other).run?.goal));
  if (rival) refuse({ message: `${rival.metadata.name} may be founding the cluster, and its run has not ended` });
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
    // Hints that wait for an inspection have no disk yet, and the rehearsal finds a real lack.
    return problems;
  }
  collect(problems, { subject }, () => dataDisks(node, hardware));
  return problems;
}

function quorumProblems(node: NodeRole, rollout: Rollout, plan: RolloutPlan, world: World, ca: string): Problem[] {
  const { owner, settings } = rollout;
  const serves = (hardware: HardwareObject): boolean => entryOf(recordOf(hardware), owner)?.success !== undefined;
  const members = controllersOf(world, settings.namespace, ca, (entry) => entry.success).length;
  const leaving = plan.leaving.filter(serves);
  const reinstalled = plan.members
    .filter(({ decision, hardware }) => decision.action === "run" && serves(hardware))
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
      "would each be taken out before the last is back, and etcd be lost. Set `waitForNodes`, or the pool's `hooks.ready`";
    return isAlone || settings.hooks.ready ? [] : [{ subject, message }];
  }
  const ways = `Set \`waitForNodes: true\` to have that done, or do it in the pool's \`hooks.before\`: ${removalSteps(first)}`;
  return [{ subject, message: `must first be drained and removed from etcd. ${ways}` }];
}

/** A run would report settings that the node does not get, or leak its keys. */
function runProblems(node: NodeRole, world: World, namespace: string, ca: string): Problem[] {
  const problems: Problem[] = [];
  if (world.dialect?.generation.logsVariables && !node.allowKeysInLogs) {
    const message =
      "this Tinkerbell's server and agent log every action's variables, and so the cluster's CA keys and token. Set it only if those logs are as safe as the keys";
    problems.push({ field: "allowKeysInLogs", message });
  }
  const [controller] = controllersOf(world, namespace, ca, (entry) => entry.served);
  const founded =
    controller && othersOf(recordOf(controller)).find(([, { goal }]) => isControllerOf(ca, goal))?.[1].goal?.node;
  if (!founded) return problems;
  const now = markOf(node, ca);
  for (const field of Object.keys(founded.founding).filter((key) => now.founding[key] !== founded.founding[key])) {
    problems.push({
      field,
      message:
        "took effect when the cluster was founded, and no install changes it. Set it back, and change it in the cluster itself",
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

/** What a Cluster refuses beyond what any pool does. `ca` is the fingerprint of its PKI. */
export function clusterProblems(
  node: NodeRole,
  rollout: Rollout,
  plan: RolloutPlan,
  world: World,
  ca: string,
): Problem[] {
  const entries = [
    ...plan.members.map(({ name, record }) => [name, entryOf(record, rollout.owner)] as const),
    ...plan.leaving.map((hardware) => [hardware.metadata.name, entryOf(recordOf(hardware), rollout.owner)] as const),
  ];
  const estranged = entries
    .filter(([, entry]) => entry?.served && entry.goal?.node && entry.goal.node.ca !== ca)
    .map(([name]) => name);
  if (estranged.length > 0) {
    const ways =
      "Restore the stack's state from a backup, or give a renamed Cluster an alias. To start over, run `up --skip-preview`, then `destroy`";
    return [
      { message: `the cluster's PKI is lost: ${someNames(estranged)} hold one that is not in the state. ${ways}` },
    ];
  }
  const problems = plan.members.flatMap(({ decision, hardware }) =>
    decision.action === "run" ? machineProblems(node, hardware) : [],
  );
  if (plan.members.some(({ decision }) => decision.action === "run"))
    problems.push(...runProblems(node, world, rollout.settings.namespace, ca));
  const byNodeName = new Map<string, string>();
  for (const { name, hardware, decision, record } of plan.members) {
    const other = byNodeName.get(nodeNameOf(hardware));
    if (other)
      problems.push({ subject: name, field: "hostname", message: `is also that of ${other}, and names the node` });
    byNodeName.set(nodeNameOf(hardware), name);
    const installed = entryOf(record, rollout.owner);
    if (decision.action === "keep" && installed?.inheritedFrom && installed.goal?.node?.controls !== controls(node)) {
      problems.push({
        subject: name,
        message:
          "was installed as something else, and is no such node. Name it in `exclude`, or remove the old resource in an `up` of its own",
      });
    }
  }
  return [...problems, ...(controls(node) ? quorumProblems(node, rollout, plan, world, ca) : [])];
}
