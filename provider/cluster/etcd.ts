import { kubeconfigFor, Pki } from "../../model/cluster/pki";
import { Client } from "../kube/client";
import { issue } from "./certificates";

interface EtcdMember {
  ID: string;
  name?: string;
  clientURLs?: string[];
  isLearner?: boolean;
}

/** A cluster's etcd, through the JSON gateway that kubeadm's members serve. */
export class Etcd {
  private constructor(
    private readonly at: (url: string) => Client,
    private readonly url: string,
    private readonly members: EtcdMember[],
  ) {}

  /** Through the first of these members that answers, if one does. */
  static async reach(pki: Pki, urls: string[]): Promise<Etcd | undefined> {
    const identity = await issue("CN=pulumi-tinkerbell", 2, pki.etcdCa);
    const at = (url: string): Client => new Client({ kubeconfig: kubeconfigFor("etcd", url, pki.etcdCa, identity) });
    for (const url of urls) {
      const answer = await at(url)
        .request<{ members: EtcdMember[] }>("POST", "/v3/cluster/member/list", {})
        .catch(() => undefined);
      if (answer) return new Etcd(at, url, answer.members);
    }
    return undefined;
  }

  /** Throws unless the members other than this one would have a quorum by themselves. etcd takes a member back only if all are healthy. */
  async checkQuorumWithout(name: string, returns: boolean = false): Promise<void> {
    const others = this.members.filter((member) => member.name !== name && !member.isLearner);
    const isHealthy = ({ clientURLs: [url] = [] }: EtcdMember): Promise<boolean> =>
      url
        ? this.at(url)
            .probe<{ health: string }>("/health")
            .then((answer) => answer?.health === "true")
        : Promise.resolve(false);
    const healthy = (await Promise.all(others.map(isHealthy))).filter(Boolean).length;
    if (healthy * 2 <= others.length || (returns && healthy < others.length)) {
      throw new Error(
        `only ${healthy} of etcd's other ${others.length} members are healthy, so it would lose its quorum or not take this one back. Repair or exclude them first`,
      );
    }
  }

  async remove(name: string): Promise<void> {
    const member = this.members.find((each) => each.name === name);
    if (member) await this.at(this.url).request("POST", "/v3/cluster/member/remove", { ID: member.ID });
  }
}
