import { refuse } from "../common/problems";
import { HardwareObject } from "../tinkerbell/kubernetes";
import { addons } from "./addons";
import { dataDisks } from "./disks";
import { file, IgnitionPart, mergeIgnition } from "./ignition";
import { kubeadmConfig, nodeNameOf } from "./kubeadm";
import { caHashOf, Pki } from "./pki";
import { renewal } from "./renewal";
import { controls, NodeRole } from "./role";

const CONFIG = "/etc/kubeadm/config.yaml";
const SCRIPT = "/etc/kubeadm/bootstrap.sh";

const UNIT = `[Unit]
Description=Make this machine a Kubernetes node
Wants=containerd.service network-online.target
After=containerd.service network-online.target
ConditionPathExists=${CONFIG}

[Service]
Type=oneshot
Restart=on-failure
RestartSec=15
ExecStart=/bin/sh ${SCRIPT}

[Install]
WantedBy=multi-user.target
`;

/** Resets an unfinished attempt and restores the CAs. A success deletes the config, so `kubeadm init` never reruns. */
function bootstrapScript(command: string): string {
  return `set -eu
mkdir -p /etc/kubernetes/pki
[ -d /etc/kubeadm/pki ] || cp -a /etc/kubernetes/pki /etc/kubeadm/pki
if [ -e /etc/kubeadm/tried ]; then kubeadm reset --force; fi
touch /etc/kubeadm/tried
mkdir -p /etc/kubernetes/pki
cp -a /etc/kubeadm/pki/. /etc/kubernetes/pki/
sync
kubeadm ${command} --config ${CONFIG}
rm -r ${CONFIG} /etc/kubeadm/pki
sync
`;
}

function pkiFiles({ ca, frontProxyCa, etcdCa, serviceAccount }: Pki): IgnitionPart {
  const at = (name: string, text: string): ReturnType<typeof file> =>
    file(`/etc/kubernetes/pki/${name}`, text, name.endsWith(".key") ? 0o600 : 0o644);
  const pairs = Object.entries({ ca, "front-proxy-ca": frontProxyCa, "etcd/ca": etcdCa });
  const files = pairs.flatMap(([name, { cert, key }]) => [at(`${name}.crt`, cert), at(`${name}.key`, key)]);
  return { storage: { files: [...files, at("sa.key", serviceAccount.key), at("sa.pub", serviceAccount.pub)] } };
}

function base(node: NodeRole, hardware: HardwareObject, pki: Pki, founds: boolean): IgnitionPart {
  const { kubernetesVersion, extensionsBaseUrl } = node.cluster;
  const extension = `kubernetes-${kubernetesVersion}-${node.architecture === "arm64" ? "arm64" : "x86-64"}.raw`;
  const path = `/opt/extensions/kubernetes/${extension}`;
  const joining = { token: pki.token, caHash: caHashOf(pki) };
  return {
    passwd: { users: [{ name: "core", sshAuthorizedKeys: node.sshPublicKeys }] },
    kernelArguments: node.hyperthreading === "Disabled" ? { shouldExist: ["nosmt"] } : undefined,
    storage: {
      files: [
        file("/etc/hostname", `${nodeNameOf(hardware)}\n`),
        { path, mode: 0o644, contents: { source: `${extensionsBaseUrl.replace(/\/+$/, "")}/${extension}` } },
        file(CONFIG, kubeadmConfig(node, hardware, joining, founds), 0o600),
        file(SCRIPT, bootstrapScript(founds ? "init --skip-token-print" : "join"), 0o700),
      ],
      links: [{ path: "/etc/extensions/kubernetes.raw", target: path }],
    },
    systemd: {
      units: [
        // It would reboot nodes for updates without draining them.
        { name: "locksmithd.service", mask: true },
        { name: "kubeadm.service", enabled: true, contents: UNIT },
      ],
    },
  };
}

/** One machine's Ignition config. Only those that control the cluster get its keys. */
export function ignitionFor(node: NodeRole, hardware: HardwareObject, pki: Pki, founds: boolean): string {
  const parts = [
    base(node, hardware, pki, founds),
    ...(controls(node) ? [pkiFiles(pki), renewal(node.cluster)] : []),
    founds ? addons(node) : {},
    ...dataDisks(node, hardware),
    ...node.snippets,
  ];
  return JSON.stringify(mergeIgnition(parts));
}

/** An action's variable holds 128 KiB, and our own part stays under 32. */
const MAX_SNIPPET_KIB = 96;

export function checkIgnitionSize({ snippets }: NodeRole): void {
  if (Buffer.byteLength(JSON.stringify(mergeIgnition(snippets))) <= MAX_SNIPPET_KIB * 1024) return;
  refuse({
    message: `come to more than ${MAX_SNIPPET_KIB} KiB once encoded; let Ignition fetch large files from a URL`,
  });
}
