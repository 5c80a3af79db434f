import { JsonObject } from "../common/json";
import { file, IgnitionPart } from "./ignition";
import { yamlDocuments } from "./kubeadm";
import { ClusterSettings, NodeRole } from "./role";

const FOLDER = "/etc/kubeadm/addons";
const IP_IN_IP_BYTES = 20;

function calicoPatches({ networkMtu, podCidr, enableReporting }: ClusterSettings): JsonObject[] {
  const env = [
    { name: "CALICO_IPV4POOL_CIDR", value: podCidr },
    { name: "IP_AUTODETECTION_METHOD", value: "kubernetes-internal-ip" },
    { name: "FELIX_USAGEREPORTINGENABLED", value: String(enableReporting) },
  ];
  const named = (name: string): JsonObject => ({ name, namespace: "kube-system" });
  return [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: named("calico-config"),
      data: { veth_mtu: String(networkMtu - IP_IN_IP_BYTES) },
    },
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: named("calico-node"),
      spec: { template: { spec: { containers: [{ name: "calico-node", env }] } } },
    },
  ];
}

const UNIT = `[Unit]
Description=Apply the cluster's first manifests
After=kubeadm.service
ConditionPathExists=${FOLDER}/kustomization.yaml

[Service]
Type=oneshot
Restart=on-failure
RestartSec=15
ExecStart=/usr/bin/env kubectl --kubeconfig /etc/kubernetes/admin.conf apply --server-side --kustomize ${FOLDER}
ExecStartPost=/usr/bin/env rm -r ${FOLDER}

[Install]
WantedBy=multi-user.target
`;

/** What the first control-plane node applies once: the pod network, and the fencing credentials. */
export function addons({ cluster, fencing }: NodeRole): IgnitionPart {
  const secrets = fencing.map(({ hostName, ...stringData }) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `fencing-credentials-${hostName}`, namespace: "kube-system" },
    stringData,
  }));
  const manifests = [
    ...(cluster.calico
      ? [{ path: `${FOLDER}/calico.yaml`, mode: 0o600, contents: { source: cluster.calicoManifestUrl } }]
      : []),
    ...(secrets.length > 0 ? [file(`${FOLDER}/fencing.yaml`, yamlDocuments(secrets), 0o600)] : []),
  ];
  if (manifests.length === 0) return {};
  const kustomization = {
    resources: manifests.map(({ path }) => String(path).slice(FOLDER.length + 1)),
    patches: cluster.calico ? calicoPatches(cluster).map((patch) => ({ patch: JSON.stringify(patch) })) : undefined,
  };
  return {
    storage: { files: [...manifests, file(`${FOLDER}/kustomization.yaml`, yamlDocuments([kustomization]), 0o600)] },
    systemd: { units: [{ name: "cluster-addons.service", enabled: true, contents: UNIT }] },
  };
}
