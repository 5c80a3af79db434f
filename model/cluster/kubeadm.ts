import { stringify } from "yaml";
import { JsonObject, plain } from "../common/json";
import { Taint } from "../common/values";
import { addressOf, hostnameOf, taintsOf } from "../tinkerbell/hardware";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { ClusterSettings, controls, NodeRole } from "./role";

const API_VERSION = "kubeadm.k8s.io/v1beta4";
/** Flatcar's /usr, where these belong by default, is read-only. */
const VOLUME_PLUGINS = "/opt/libexec/kubernetes/kubelet-plugins/volume/exec/";

export interface Joining {
  token: string;
  caHash: string;
}

export function nodeNameOf(hardware: HardwareObject): string {
  return hostnameOf(hardware).toLowerCase();
}

const flags = (values: Record<string, string | undefined>): JsonObject[] =>
  Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : { name, value }));

function registrationOf(node: NodeRole, hardware: HardwareObject): JsonObject {
  const roleTaint = (role: string): Taint => ({ key: `node-role.kubernetes.io/${role}`, effect: "NoSchedule" });
  const taints = [
    ...(node.role === "arbiter" ? [roleTaint("control-plane"), roleTaint("arbiter")] : []),
    ...(node.taints ?? (node.role === "master" ? [roleTaint("control-plane")] : [])),
    ...taintsOf(hardware),
  ];
  const labels = { "node.kubernetes.io/pool": node.pool, [`node.kubernetes.io/${node.role}`]: "", ...node.labels };
  return {
    name: nodeNameOf(hardware),
    taints: [...new Map(taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()],
    kubeletExtraArgs: flags({
      "node-ip": addressOf(hardware),
      "node-labels": Object.entries(labels)
        .map(([key, value]) => `${key}=${value}`)
        .join(","),
      "fail-swap-on": node.diskSetup.some(({ type }) => type === "swap") ? "false" : undefined,
    }),
  };
}

function clusterDocuments(cluster: ClusterSettings): JsonObject[] {
  return [
    {
      apiVersion: API_VERSION,
      kind: "ClusterConfiguration",
      clusterName: cluster.name,
      kubernetesVersion: cluster.kubernetesVersion,
      controlPlaneEndpoint: cluster.endpoint,
      certificateValidityPeriod: `${cluster.certsValidityPeriodHours}h`,
      networking: {
        podSubnet: cluster.podCidr,
        serviceSubnet: cluster.serviceCidr,
        dnsDomain: cluster.clusterDomainSuffix,
      },
      controllerManager: {
        extraArgs: flags({
          "flex-volume-plugin-dir": VOLUME_PLUGINS,
          "node-cidr-mask-size": String(cluster.hostPrefix),
        }),
      },
    },
    { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration", volumePluginDir: VOLUME_PLUGINS },
    {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      conntrack: { maxPerCore: cluster.conntrackMaxPerCore },
    },
  ];
}

/** kubeadm reads YAML 1.1, in which more words need quotes. */
export function yamlDocuments(documents: JsonObject[]): string {
  return documents.map((document) => stringify(plain(document), { version: "1.1", lineWidth: 0 })).join("---\n");
}

/** The config for `kubeadm init` on the first control-plane node, and for `kubeadm join` on every other machine. */
export function kubeadmConfig(
  node: NodeRole,
  hardware: HardwareObject,
  { token, caHash }: Joining,
  founds: boolean,
): string {
  const nodeRegistration = registrationOf(node, hardware);
  const localAPIEndpoint = { advertiseAddress: addressOf(hardware) };
  const init = {
    apiVersion: API_VERSION,
    kind: "InitConfiguration",
    bootstrapTokens: [{ token, ttl: "0s" }],
    localAPIEndpoint,
    nodeRegistration,
  };
  const join = {
    apiVersion: API_VERSION,
    kind: "JoinConfiguration",
    discovery: { bootstrapToken: { apiServerEndpoint: node.cluster.endpoint, token, caCertHashes: [caHash] } },
    controlPlane: controls(node) ? { localAPIEndpoint } : undefined,
    nodeRegistration,
  };
  return yamlDocuments(founds ? [init, ...clusterDocuments(node.cluster)] : [join]);
}
