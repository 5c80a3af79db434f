import { stringify } from "yaml";
import { MachineEntry } from "../sandbox";

const NAMESPACE = "tink-system";

export const TEMPLATE = stringify({
  version: "0.1",
  name: "bench",
  global_timeout: 1800,
  tasks: [
    {
      name: "os",
      worker: "{{.device_1}}",
      actions: ["image", "config", "finish"].map((name) => ({ name, image: "alpine", timeout: 600 })),
    },
  ],
});

/** What a user of plain Kubernetes tools would write for one machine. */
export function manifestsOf(name: string, { interfaces: [nic], disks, labels, bmc }: MachineEntry): object[] {
  const metadata = { name, namespace: NAMESPACE };
  const ip = { address: nic?.ip.split("/")[0], netmask: "255.255.0.0", gateway: nic?.gateway };
  const providerOptions = { preferredOrder: ["gofish"], redfish: { port: Number(new URL(bmc.address).port) } };
  return [
    { apiVersion: "v1", kind: "Secret", metadata, stringData: { username: bmc.username, password: bmc.password } },
    {
      apiVersion: "bmc.tinkerbell.org/v1alpha1",
      kind: "Machine",
      metadata,
      spec: { connection: { host: "127.0.0.1", insecureTLS: true, authSecretRef: metadata, providerOptions } },
    },
    {
      apiVersion: "tinkerbell.org/v1alpha1",
      kind: "Hardware",
      metadata: { ...metadata, labels },
      spec: {
        bmcRef: { apiGroup: "bmc.tinkerbell.org", kind: "Machine", name },
        disks: disks.map((device) => ({ device })),
        interfaces: [
          {
            dhcp: { mac: nic?.mac, ip, hostname: name, arch: "x86_64", uefi: true, lease_time: 86_400 },
            netboot: { allowPXE: false },
          },
        ],
      },
    },
  ];
}

/** The same fleet as plain @pulumi/kubernetes resources. It reads `manifests.json`: by machine, its three objects. */
export function peerProgram(provisions: boolean): string {
  return `const k8s = require("@pulumi/kubernetes");
const { CustomResource } = k8s.apiextensions;
const [apiVersion, namespace] = ["tinkerbell.org/v1alpha1", "${NAMESPACE}"];
const template = ${provisions} && new CustomResource("t", { apiVersion, kind: "Template", metadata: { name: "t", namespace }, spec: { data: ${JSON.stringify(TEMPLATE)} } });
for (const [name, [secret, bmc, hardware]] of Object.entries(require("./manifests.json"))) {
  const made = [new k8s.core.v1.Secret(name, secret), new CustomResource(name, bmc), new CustomResource(name, hardware)];
  if (!template) continue;
  const annotations = { "pulumi.com/waitFor": "jsonpath={.status.state}=STATE_SUCCESS", "pulumi.com/timeoutSeconds": "3000" };
  const bootOptions = { toggleAllowNetboot: true, bootMode: "netboot" };
  const spec = { templateRef: "t", hardwareRef: name, hardwareMap: { device_1: hardware.spec.interfaces[0].dhcp.mac }, bootOptions };
  new CustomResource(name, { apiVersion, kind: "Workflow", metadata: { name, namespace, annotations }, spec }, { dependsOn: [template, ...made] });
}`;
}

const OURS = 'const tink = require("pulumi-tinkerbell");';
const OUR_TEMPLATE = `const template = new tink.Template("t", { data: ${JSON.stringify(TEMPLATE)} });`;

export const EMPTY = 'require("@pulumi/pulumi");';
export const INVENTORY = `${OURS}\nconst inventory = new tink.Inventory("all", { files: ["../hardware.csv"] });`;
export const POOL = `${INVENTORY}\n${OUR_TEMPLATE}\nexports.succeeded = new tink.MachinePool("p", { inventory, template, bootOptions: { bootFromDisk: false } }).succeeded;`;
export const WORKFLOW = `${OURS}\n${OUR_TEMPLATE}
const hardware = new tink.Hardware("node-1", machines["node-1"]);
exports.state = new tink.Workflow("node-1", { hardware, template, bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true } }).state;`;
