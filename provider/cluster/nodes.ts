import { someNames } from "../../model/common/problems";
import { KubeCondition, trueCondition } from "../../model/tinkerbell/kubernetes";
import { Client, hasStatus } from "../kube/client";
import { poll } from "../rollout/lifecycle";

interface Node {
  metadata: { name: string };
  status?: { conditions?: KubeCondition[] };
}

interface Pod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    deletionTimestamp?: string;
    ownerReferences?: { kind: string }[];
  };
  status?: { phase?: string };
}

const LIST_MS = 1000;
const isReady = (node: Node | undefined): boolean => trueCondition(node?.status?.conditions, "Ready") !== undefined;
const unlessGone = (error: unknown): unknown => (hasStatus(error, 404) ? undefined : Promise.reject(error));

/** The nodes of a cluster that we made. */
export class Nodes {
  private list?: { time: number; nodes: Promise<Node[]> };

  constructor(private readonly client: Client) {}

  /** However many machines wait, they share one request a second. */
  private all(): Promise<Node[]> {
    if (!this.list || Date.now() - this.list.time > LIST_MS) {
      this.list = {
        time: Date.now(),
        nodes: this.client.request<{ items: Node[] }>("GET", "/api/v1/nodes").then(({ items }) => items),
      };
    }
    return this.list.nodes;
  }

  /** Without a pod network no node becomes Ready, and `mustBeReady` is false. */
  untilJoined(name: string, mustBeReady: boolean, timeout: number): Promise<void> {
    const check = async (): Promise<void> => {
      const node = (await this.all()).find(({ metadata }) => metadata.name === name);
      if (!node) throw new Error("it has not joined. See `journalctl -u kubeadm` on it");
      const ready = node.status?.conditions?.find(({ type }) => type === "Ready");
      if (mustBeReady && !isReady(node)) throw new Error(ready?.message ?? "its kubelet has not reported");
    };
    return poll(check, timeout, `node ${name} was not Ready`);
  }

  async version(): Promise<string> {
    return (await this.client.request<{ gitVersion: string }>("GET", "/version")).gitVersion;
  }

  async exists(name: string): Promise<boolean> {
    return (await this.client.find(`/api/v1/nodes/${name}`)) !== undefined;
  }

  /** Evicts the node's pods, as their disruption budgets allow, and deletes it. */
  async remove(name: string, timeout: number): Promise<void> {
    const path = `/api/v1/nodes/${name}`;
    const node = (await this.client
      .request<Node>("PATCH", path, { spec: { unschedulable: true } })
      .catch(unlessGone)) as Node | undefined;
    if (!node) return;
    // A Pod that tolerates the cordon comes back, so only those that were there at first are waited for.
    let first: Set<string> | undefined;
    const evict = async (): Promise<void> => {
      const { items } = await this.client.request<{ items: Pod[] }>(
        "GET",
        `/api/v1/pods?fieldSelector=spec.nodeName%3D${name}`,
      );
      first ??= new Set(items.map(({ metadata }) => metadata.uid));
      const movable = items.filter(
        ({ metadata, status }) =>
          first?.has(metadata.uid) &&
          !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node") &&
          !["Succeeded", "Failed"].includes(status?.phase ?? ""),
      );
      // A dead node's pods never finish stopping.
      const left = movable.filter(({ metadata }) => isReady(node) || !metadata.deletionTimestamp);
      for (const {
        metadata: { name: pod, namespace, deletionTimestamp },
      } of left) {
        const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod, namespace } };
        if (!deletionTimestamp)
          await this.client.probe(`/api/v1/namespaces/${namespace}/pods/${pod}/eviction`, eviction);
      }
      if (left.length > 0)
        throw new Error(
          `${someNames(left.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`))} remain; see their disruption budgets`,
        );
    };
    await poll(evict, timeout, `node ${name} was not drained`);
    await this.client.request("DELETE", path).catch(unlessGone);
    this.list = undefined;
  }
}
