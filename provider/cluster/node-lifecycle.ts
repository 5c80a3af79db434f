import { nodeNameOf } from "../../model/cluster/kubeadm";
import { ignitionFor } from "../../model/cluster/node";
import { fingerprintOf, Pki } from "../../model/cluster/pki";
import { controls, NodeRole } from "../../model/cluster/role";
import { controllersOf, founds, isInService, removalSteps } from "../../model/cluster/safety";
import { messageOf } from "../../model/common/problems";
import { parseBmcAddress } from "../../model/machine/bmc-address";
import { Settings } from "../../model/settings/rollout-spec";
import { addressOf } from "../../model/tinkerbell/hardware";
import { HardwareObject } from "../../model/tinkerbell/kubernetes";
import { RedfishSession } from "../bmc/redfish-session";
import { Client } from "../kube/client";
import { commandHooks, Lifecycle } from "../rollout/lifecycle";
import { RunEnvironment } from "../runtime/environment";
import { adminKubeconfig } from "./certificates";
import { Etcd } from "./etcd";
import { Nodes } from "./nodes";

const ETCD_PORT = 2379;
const FENCING_CHECK_MS = 30_000;
/** Our own certificate need only outlast one `up`. */
const ACCESS_HOURS = 7 * 24;

/** Rufio verifies no certificate, so that is done from here. */
async function checkFencing({ fencing }: NodeRole): Promise<void> {
  for (const { hostName, username, password, certificateVerification, ...given } of fencing) {
    const address = parseBmcAddress(given.address);
    if (!address || certificateVerification === "Disabled") continue;
    const session = new RedfishSession({ address, username, password, verifyCertificate: true }, FENCING_CHECK_MS);
    try {
      if (!address.tls)
        throw new Error("is plain HTTP, so there is no certificate to verify; set certificateVerification to Disabled");
      await session.get("/redfish/v1/Systems");
    } catch (error) {
      throw new Error(`checking: the fencing credential of ${hostName}: ${messageOf(error)}`, { cause: error });
    } finally {
      session.close();
    }
  }
}

/** Makes a pool's machines nodes of their cluster, and takes them out of it before they are reinstalled or leave. */
export function nodeLifecycle(
  node: NodeRole,
  pki: Pki,
  env: RunEnvironment,
  { hooks, namespace }: Pick<Settings, "hooks" | "namespace">,
): Lifecycle {
  const { cluster, waitForNodes } = node;
  const ca = fingerprintOf(pki);
  const commands = commandHooks(hooks, env);
  const { kube } = env;
  let connected: Promise<Nodes> | undefined;
  const nodes = (): Promise<Nodes> =>
    (connected ??= adminKubeconfig(pki, cluster.name, cluster.endpoint, ACCESS_HOURS).then(
      (kubeconfig) => new Nodes(new Client({ kubeconfig })),
    ));

  async function takeOut(hardware: HardwareObject, returns: boolean): Promise<void> {
    const name = nodeNameOf(hardware);
    const controllers = controllersOf(kube, namespace, ca, isInService);
    const peers = controllers.filter(({ metadata }) => metadata.name !== hardware.metadata.name);
    const runsEtcd = peers.length < controllers.length;
    if (!waitForNodes) {
      if (runsEtcd && !commands.before)
        throw new Error(
          `it must first be taken out of its cluster, with \`waitForNodes\` set: ${removalSteps(hardware)}`,
        );
      return;
    }
    const etcd = runsEtcd
      ? await Etcd.reach(
          pki,
          peers.map((peer) => `https://${addressOf(peer)}:${ETCD_PORT}`),
        )
      : undefined;
    if (runsEtcd && !etcd && (!commands.before || (await (await nodes()).exists(name)))) {
      const ways = `Take it out in the pool's \`hooks.before\`, or by hand and with that hook set to ["true"]: ${removalSteps(hardware)}`;
      throw new Error(`etcd cannot be reached from here on port ${ETCD_PORT}. ${ways}`);
    }
    await etcd?.checkQuorumWithout(name, returns);
    await (await nodes()).remove(name, hooks.timeout);
    await etcd?.remove(name);
  }

  async function ready(hardware: HardwareObject): Promise<void> {
    if (waitForNodes) await (await nodes()).untilJoined(nodeNameOf(hardware), cluster.calico, hooks.timeout);
    await commands.ready?.(hardware);
  }

  /** A node that joins cannot upgrade the cluster, and must not be newer than it. */
  async function checkVersion(): Promise<void> {
    const running = await (await nodes()).version();
    if (running === cluster.kubernetesVersion) return;
    throw new Error(
      `checking: kubernetesVersion is ${cluster.kubernetesVersion}, but the cluster runs ${running}. Set that, or run \`kubeadm upgrade\` first`,
    );
  }

  let fencingChecked: Promise<void> | undefined;
  return {
    async before(hardware, reason) {
      await commands.before?.(hardware, reason);
      await takeOut(hardware, reason === "reinstall");
    },
    leavesCluster: waitForNodes || controls(node),
    ready: waitForNodes || commands.ready ? ready : undefined,
    async variables(hardware) {
      await (fencingChecked ??= checkFencing(node));
      const isFounder = founds(kube, node, hardware, ca);
      if (waitForNodes && !isFounder) await checkVersion();
      return { ignition: ignitionFor(node, hardware, pki, isFounder) };
    },
  };
}
