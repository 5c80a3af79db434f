import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Sandbox } from "../../sandbox";
import { BMC, eventually, TINK } from "../support/sandbox";

export function create(sandbox: Sandbox, path: string, kind: string, name: string, spec: object) {
  const apiVersion = path.split("/").slice(2, 4).join("/");
  return sandbox.api("POST", path, { apiVersion, kind, metadata: { name }, spec });
}

/** Registers a simulated machine with Tinkerbell and Rufio. */
export async function register(sandbox: Sandbox, name: string, allowPXE: boolean) {
  const { interfaces, bmc } = sandbox.machines[name];
  await sandbox.api("POST", "/api/v1/namespaces/tink-system/secrets", {
    metadata: { name },
    stringData: { username: bmc.username, password: bmc.password },
  });
  await create(sandbox, `${BMC}/machines`, "Machine", name, {
    connection: {
      host: "127.0.0.1",
      insecureTLS: true,
      authSecretRef: { name, namespace: "tink-system" },
      providerOptions: { redfish: { port: Number(new URL(bmc.address).port) } },
    },
  });
  await create(sandbox, `${TINK}/hardware`, "Hardware", name, {
    interfaces: [{ dhcp: { mac: interfaces[0].mac }, netboot: { allowPXE } }],
  });
}

let jobs = 0;

/** Has Rufio run the tasks, and returns how the Job ended. */
export async function runJob(sandbox: Sandbox, machine: string, tasks: object[], timeout?: number): Promise<string> {
  const name = `job-${++jobs}`;
  await create(sandbox, `${BMC}/jobs`, "Job", name, { machineRef: { name: machine, namespace: "tink-system" }, tasks });
  return eventually(
    async () => {
      const { status } = await sandbox.api("GET", `${BMC}/jobs/${name}`);
      return status?.conditions?.find((each: any) => each.type !== "Running" && each.status === "True")?.type;
    },
    `${name} to end`,
    timeout,
  );
}

export function createTemplate(sandbox: Sandbox) {
  const environment = { DEST_DISK: "/dev/sda1", DEST_PATH: "/etc/motd", MODE: "0644", CONTENTS: "a=b\n" };
  const actions = [
    { name: "image", image: "quay.io/tinkerbell/actions/image2disk:latest", timeout: 60 },
    { name: "motd", image: "quay.io/tinkerbell/actions/writefile:latest", timeout: 60, environment },
  ];
  const data = { name: "os", global_timeout: 600, tasks: [{ name: "os", worker: "{{.device_1}}", actions }] };
  return create(sandbox, `${TINK}/templates`, "Template", "os", { data: JSON.stringify(data) });
}

export function createWorkflow(sandbox: Sandbox, machine: string, templateRef = "os") {
  const hardwareMap = { device_1: sandbox.machines[machine].interfaces[0].mac };
  const spec = { templateRef, hardwareRef: machine, hardwareMap };
  return create(sandbox, `${TINK}/workflows`, "Workflow", machine, spec);
}

export function reaches(sandbox: Sandbox, workflow: string, state: string) {
  return eventually(
    async () => (await sandbox.api("GET", `${TINK}/workflows/${workflow}`)).status?.state?.endsWith(state),
    `${workflow} to reach ${state}`,
  );
}

export async function redfish(
  sandbox: Sandbox,
  machine: string,
  path: string,
  { method = "GET", body = {}, password = "" } = {},
) {
  const { bmc } = sandbox.machines[machine];
  const outgoing = request(bmc.address.replace("redfish:", "https:") + path, {
    method,
    agent: false,
    auth: `${bmc.username}:${password || bmc.password}`,
    ca: readFileSync(join(sandbox.dir, "pki/apiserver.crt")),
  });
  const [response] = await once(outgoing.end(method === "GET" ? undefined : JSON.stringify(body)), "response");
  return { status: response.statusCode, ...JSON.parse((await text(response)) || "{}") };
}

/** What the machine's SSH port sends, or the error's code. */
export function banner(sandbox: Sandbox, machine: string): Promise<string> {
  const { interfaces, sshPort } = sandbox.machines[machine];
  return text(connect(sshPort, interfaces[0].ip.split("/")[0])).catch((error) => error.code);
}

export function story(sandbox: Sandbox, machine: string): string[] {
  return sandbox
    .events()
    .filter((entry) => entry.machine === machine)
    .map(({ event, detail }) => (event.startsWith("action") ? `${event} ${detail}` : event));
}
