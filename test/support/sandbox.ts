import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { Sandbox, SandboxOptions, startSandbox } from "../../sandbox";

export const TINK = "/apis/tinkerbell.org/v1alpha1/namespaces/tink-system";
export const BMC = "/apis/bmc.tinkerbell.org/v1alpha1/namespaces/tink-system";
export const CORE = "/api/v1/namespaces/tink-system";
export const ALL_BOOT = { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true };
export const NETBOOT = { toggleAllowNetboot: true, oneTimeNetboot: true };

export async function eventually<T>(check: () => T | Promise<T>, what: string, timeout = 30_000) {
  for (const deadline = Date.now() + timeout; ; await sleep(25)) {
    const result = await check();
    if (result) return result as NonNullable<T>;
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
  }
}

/** The kubeconfig of a service account with just the Role in the docs. */
async function leastAccess(sandbox: Sandbox) {
  const role = parse(/```yaml\n([^`]*)/.exec(readFileSync(join(__dirname, "../../docs/access.md"), "utf8"))![1]!);
  const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/tink-system";
  const subjects = [{ kind: "ServiceAccount", name: "deployer", namespace: "tink-system" }];
  await sandbox.api("POST", `${rbac}/roles`, role);
  await sandbox.api("POST", `${rbac}/rolebindings`, {
    metadata: role.metadata,
    subjects,
    roleRef: { kind: "Role", name: role.metadata.name },
  });
  return sandbox.kubeconfigFor("tink-system", "deployer");
}

/** A sandbox for one suite, and what its tests judge by. TINKERBELL_BINARY points the suite at a monorepo build. */
export function useSandbox({ asAdministrator, ...options }: SandboxOptions & { asAdministrator?: boolean }) {
  let used = 0;
  const lab = {
    sandbox: undefined as unknown as Sandbox,
    /** A machine that no other test has had. */
    fresh() {
      const name = `node-${++used}`;
      assert.ok(lab.sandbox.machines[name], "the suite needs more machines");
      return name;
    },
    /** One whose worker is polling already, so that a run needs no BMC Job. */
    async inInstaller() {
      const name = lab.fresh();
      await lab.sandbox.fault(name, "in-installer");
      return name;
    },
    args: (name: string, more: object = {}): any => ({ ...structuredClone(lab.sandbox.machines[name]), ...more }),
    events: (name: string) =>
      lab.sandbox
        .events()
        .filter((e) => e.machine === name)
        .map((e) => e.event),
    /** The actions that began on a machine, in order. */
    actions: (name: string) =>
      lab.sandbox
        .events()
        .filter((e) => e.machine === name && e.event === "action-start")
        .map((e) => e.detail),
    hardware: (name: string) => lab.sandbox.api("GET", `${TINK}/hardware/${name}`),
    exists: (path: string) =>
      lab.sandbox.api("GET", path).then(
        () => true,
        (error) => (error.status === 404 ? false : Promise.reject(error)),
      ),
    record: async (name: string) =>
      JSON.parse((await lab.hardware(name)).metadata.annotations?.["pulumi-tinkerbell/record"] ?? "null"),
    netbootOpen: async (name: string) =>
      (await lab.hardware(name)).spec.interfaces.some((nic: any) => nic.netboot?.allowPXE),
    workflows: async (name: string) =>
      (await lab.sandbox.api("GET", `${TINK}/workflows`)).items.filter((w: any) => w.spec.hardwareRef === name),
    jobs: async (name: string) =>
      (await lab.sandbox.api("GET", `${BMC}/jobs`)).items.filter((j: any) => j.spec.machineRef.name === `bmc-${name}`),
  };
  before(async function () {
    this.timeout(30 * 60_000);
    lab.sandbox = await startSandbox({ actionTime: 0, tinkerbell: process.env.TINKERBELL_BINARY, ...options });
    if (!asAdministrator) lab.sandbox.kubeconfig = lab.sandbox.env.KUBECONFIG = await leastAccess(lab.sandbox);
  });
  after(() => lab.sandbox?.stop());
  return lab;
}
export type Lab = ReturnType<typeof useSandbox>;

export const steps = (...names: string[]) => ({
  actions: names.map((name) => ({ container: { name, image: "alpine" } })),
});
