import { file, IgnitionPart } from "./ignition";
import { ClusterSettings } from "./role";

const SCRIPT = "/etc/kubeadm/renew.sh";

const SERVICE = `[Unit]
Description=Renew the control plane's certificates when they are due
ConditionPathExists=/etc/kubernetes/pki/apiserver.crt

[Service]
Type=oneshot
ExecStart=/bin/sh ${SCRIPT}
`;

/** kubeadm renews nothing by itself, and the cluster would stop when its certificates expire. */
export function renewal({ certsValidityPeriodHours: hours }: ClusterSettings): IgnitionPart {
  const script = `set -eu
if openssl x509 -checkend ${hours * 1200} -noout -in /etc/kubernetes/pki/apiserver.crt; then exit 0; fi
kubeadm certs renew all
# The kubelet starts them again, with the new certificates.
pkill -f '^(etcd|kube-apiserver|kube-controller-manager|kube-scheduler) '
`;
  // The random delay keeps the controllers from restarting together.
  const pause = Math.min(hours * 300, 86_400);
  const timer = `[Timer]\nOnBootSec=5min\nOnUnitInactiveSec=${pause}\nRandomizedDelaySec=${pause}\n\n[Install]\nWantedBy=timers.target\n`;
  return {
    storage: { files: [file(SCRIPT, script, 0o700)] },
    systemd: {
      units: [
        { name: "kubeadm-renew.service", contents: SERVICE },
        { name: "kubeadm-renew.timer", enabled: true, contents: timer },
      ],
    },
  };
}
