import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { Folder, writePrivate } from "../folder";
import { KubernetesObject } from "../kubernetes-object";
import { freePort, isListening, LOOPBACK } from "../ports";
import { Services } from "../services";
import { waitFor } from "../wait";
import { Api, unlessStatus } from "./api";

export const NAMESPACE = "tink-system";
const TOKEN_SECONDS = 365 * 24 * 3600;

interface Crd {
  spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] };
}

/** etcd, kube-apiserver and kube-controller-manager. */
export class ControlPlane {
  private constructor(
    readonly api: Api,
    private readonly bin: string,
    private readonly folder: Folder,
    private readonly services: Services,
  ) {}

  static async start(bin: string, folder: Folder, services: Services): Promise<ControlPlane> {
    const etcd = await startEtcd(bin, folder, services);
    const port = await freePort();
    const token = randomUUID();
    const api = new Api(`https://${LOOPBACK}:${port}`, folder.path("pki", "apiserver.crt"), token);
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const pem = privateKey.export({ type: "sec1", format: "pem" }).toString();
    const signingKey = writePrivate(folder.path("pki", "service-accounts.key"), pem);
    await services.start("kube-apiserver", {
      command: [
        join(bin, "kube-apiserver"),
        `--etcd-servers=${etcd}`,
        `--cert-dir=${folder.path("pki")}`,
        `--bind-address=${LOOPBACK}`,
        `--advertise-address=${LOOPBACK}`,
        `--secure-port=${port}`,
        "--endpoint-reconciler-type=none",
        `--service-account-key-file=${signingKey}`,
        `--service-account-signing-key-file=${signingKey}`,
        `--service-account-issuer=${api.server}`,
        `--token-auth-file=${writePrivate(folder.path("pki", "tokens.csv"), `${token},admin,admin,system:masters\n`)}`,
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
      ],
      isReady: async () => (await api.request("GET", "/readyz")) === "ok",
    });
    const controlPlane = new ControlPlane(api, bin, folder, services);
    controlPlane.writeKubeconfig(folder.path("kubeconfig"), token);
    await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
    return controlPlane;
  }

  async installCrds(crds: KubernetesObject[]): Promise<void> {
    await Promise.all(crds.map((crd) => this.api.create(crd)));
    await this.crdsAreServed();
  }

  async crdsAreServed(): Promise<void> {
    const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    const { items } = await this.api.request<{ items: Crd[] }>("GET", path);
    for (const { group, names, versions } of items.map((crd) => crd.spec)) {
      const version = `apis/${group}/${versions.find(({ served }) => served)?.name}`;
      await waitFor(`${names.plural}.${group} to be served`, async () => {
        const { resources } = await this.api.request<{ resources: { name: string }[] }>("GET", `/${version}`);
        if (!resources.some(({ name }) => name === names.plural)) return false;
        const { paths } = await this.api.request<{ paths: object }>("GET", `/openapi/v3/${version}`);
        return `/${version}/${names.plural}` in paths;
      });
    }
  }

  /** Call after the CRDs are served: the garbage collector looks for new kinds only twice a minute. */
  async startControllerManager(): Promise<void> {
    await this.services.start("kube-controller-manager", {
      command: [
        join(this.bin, "kube-controller-manager"),
        `--kubeconfig=${this.folder.path("kubeconfig")}`,
        "--controllers=garbagecollector,namespace,deployment,replicaset",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=500",
        "--kube-api-burst=500",
      ],
      isReady: async (output) => output().includes("Proceeding to collect garbage"),
    });
  }

  /** The path of a kubeconfig for a service account, which is created if it is missing. */
  async kubeconfigFor(namespace: string, name: string): Promise<string> {
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name } };
    await this.api.create(account).catch(unlessStatus(409));
    const { status } = await this.api.request<{ status: { token: string } }>(
      "POST",
      `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
      { spec: { expirationSeconds: TOKEN_SECONDS } },
    );
    return this.writeKubeconfig(this.folder.path("pki", `${namespace}.${name}.kubeconfig`), status.token, namespace);
  }

  /** How many requests for Tinkerbell's kinds and for Secrets the API server has answered, from any client. */
  async countRequests(): Promise<number> {
    const metrics = await this.api.request<string>("GET", "/metrics");
    const counters = metrics.matchAll(/^apiserver_request_total\{.*(?:tinkerbell\.org"|"secrets").*\} (\S+)$/gm);
    return [...counters].reduce((sum, [, count]) => sum + Number(count), 0);
  }

  private writeKubeconfig(path: string, token: string, namespace = NAMESPACE): string {
    const name = "sandbox";
    const authority = readFileSync(this.api.certificateFile, "base64");
    const kubeconfig = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name, cluster: { server: this.api.server, "certificate-authority-data": authority } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
      "current-context": name,
    };
    return writePrivate(path, stringify(kubeconfig, { lineWidth: 0 }));
  }
}

async function startEtcd(bin: string, folder: Folder, services: Services): Promise<string> {
  const port = await freePort();
  const clients = `http://${LOOPBACK}:${port}`;
  const peers = `http://${LOOPBACK}:${await freePort()}`;
  await services.start("etcd", {
    command: [
      join(bin, "etcd"),
      `--data-dir=${folder.path("etcd")}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
      "--unsafe-no-fsync",
      // The only member need not wait a second to elect itself.
      "--heartbeat-interval=20",
      "--election-timeout=100",
    ],
    isReady: () => isListening(port),
  });
  return clients;
}
