import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { AddressInfo } from "node:net";
import { join } from "node:path";
import { Sandbox, startSandbox } from "../../sandbox";
import { create, story } from "../sandbox/support";
import { Project, ROOT, start, UP } from "../support/cli";
import { eventually, TINK } from "../support/sandbox";

const APPS = "/apis/apps/v1/namespaces/tink-system/deployments";
const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const WORKFLOW_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/workflows.tinkerbell.org";
const OURS = "labelSelector=app.kubernetes.io/part-of=pulumi-tinkerbell";
const NEW_IMAGES = ["quay.io/tinkerbell/tink-controller:v0.12.2", "quay.io/tinkerbell/tink:v0.12.2"];
const INSTALL = ["power-on", "netboot", "action-start image2disk", "action-end image2disk: success"];
const templates = { os: { actions: [{ image2disk: { url: "http://127.0.0.1/os.raw.gz" } }] } };

function workflow(hardware: string, drivenBy: string) {
  return { hardware, template: "os", drivenBy, bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true } };
}

describe("TinkerbellUpgrade", function () {
  this.timeout(30 * 60_000);
  let sandbox: Sandbox;
  let project: Project;
  let upgrade: { version: string; manifests: string };

  function startsAt(tinkerbell: string) {
    before(async () => {
      sandbox = await startSandbox({ tinkerbell, kubernetesPlugin: true, actionTime: 0 });
      project = new Project(sandbox);
      upgrade = { version: "v0.12.2", manifests: join(sandbox.dir, "manifests/v0.12.2") };
    });
    after(() => sandbox?.stop());
  }

  const list = async (path: string) => (await sandbox.api("GET", path)).items as any[];
  const images = async () => (await list(APPS)).map(({ spec }) => spec.template.spec.containers[0].image);
  const generations = async () =>
    [...(await list(APPS)), await sandbox.api("GET", WORKFLOW_CRD)].map(({ metadata }) => metadata.generation);

  async function kubectl(...args: string[]) {
    const { code, output } = await start(["kubectl", ...args], ROOT, sandbox.env).ended;
    assert.equal(code, 0, output);
    return output;
  }

  /** Replaces the kustomize layout with a Helm chart's. */
  async function installChart({ tag, scoped }: { tag: string; scoped: boolean }) {
    await sandbox.api("DELETE", APPS);
    await eventually(async () => (await list("/api/v1/pods")).length === 0, "the Pods to go");
    await sandbox.api("DELETE", `${RBAC}/clusterrolebindings/tink-manager-rolebinding`);
    const kind = scoped ? "Role" : "ClusterRole";
    const scope = scoped ? `${RBAC}/namespaces/tink-system/role` : `${RBAC}/clusterrole`;
    const metadata = { name: "chart" };
    await sandbox.api("POST", `${scope}s`, {
      metadata,
      rules: [{ apiGroups: ["tinkerbell.org"], resources: ["*"], verbs: ["*"] }],
    });
    await sandbox.api("POST", `${scope}bindings`, {
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: "chart" },
      subjects: [{ kind: "ServiceAccount", namespace: "tink-system", name: "tink-controller" }],
    });
    const containers = {
      "tink-controller": {
        name: "tink-controller",
        image: `quay.io/tinkerbell/tink-controller:${tag}`,
        args: scoped ? ["--namespace=tink-system"] : [],
      },
      "tink-server": { name: "server", image: `quay.io/tinkerbell/tink:${tag}`, args: ["--backend=kubernetes"] },
    };
    for (const [name, container] of Object.entries(containers)) {
      const labels = { app: name };
      const template = { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } };
      await sandbox.api("POST", `${APPS}?fieldManager=helm`, {
        metadata: { name },
        spec: { selector: { matchLabels: labels }, template },
      });
    }
  }

  describe("from v0.10.1 in the kustomize layout", () => {
    startsAt("v0.10.1");
    const byProvider = { "node-1": workflow("node-1", "provider") };
    const both = { ...byProvider, "node-2": workflow("node-2", "controller") };
    const configure = (more: object) => project.config({ hardware: sandbox.machines, templates, ...more });

    it("has a provider-driven run succeed, and a controller-driven one refused", async () => {
      await configure({ workflows: byProvider }).up();
      assert.deepEqual(story(sandbox, "node-1"), INSTALL);
      assert.match(await configure({ workflows: both }).fails("up", "--yes"), /cannot drive.*TinkerbellUpgrade/);
      assert.deepEqual(story(sandbox, "node-2"), []);
    });

    it("refuses, before any change, an unfinished Workflow and manifests that are not the release's", async () => {
      const before = await generations();
      await create(sandbox, `${TINK}/workflows`, "Workflow", "waiting", { templateRef: "none" });
      assert.match(
        await configure({ workflows: byProvider, upgrade }).fails(...UP),
        /unfinished: tink-system\/waiting/,
      );
      await sandbox.api("DELETE", `${TINK}/workflows/waiting`);
      configure({ workflows: byProvider, upgrade: { ...upgrade, version: "v0.10.1" } });
      assert.match(await project.fails(...UP), /not the Workflow CRD of tink v0.10.1/);
      assert.deepEqual(await generations(), before);
    });

    it("upgrades and runs it in one up, and leaves the earlier Workflow whole", async () => {
      const [earlier] = await list(`${TINK}/workflows`);
      const output = await configure({ workflows: both, upgrade }).passes("up", "--yes");
      assert.deepEqual(await images(), NEW_IMAGES);
      assert.deepEqual([story(sandbox, "node-1"), story(sandbox, "node-2")], [INSTALL, INSTALL]);
      assert.match(await kubectl("get", "workflow"), /CURRENT-ACTION +TEMPLATE-RENDERING/);
      const { spec, status } = await sandbox.api("GET", `${TINK}/workflows/${earlier.metadata.name}`);
      assert.deepEqual({ spec, status }, { spec: earlier.spec, status: earlier.status });
      const outputs = await project.outputs();
      assert.equal(outputs.workflows["node-2"].state, "STATE_SUCCESS");
      assert.equal(outputs.upgrade.serviceAccount, "tink-system/tink-controller-manager");
      const steps = ["CrdsServed", "ClusterRoleBinding", "RightsGranted", "DeploymentPatch", "ImagesRunning"];
      assert.match(output, new RegExp(steps.map((step) => `${step} \\S+ created`).join("[^]*")));
    });

    it("changes nothing in a second up, even with a Workflow under way or after a refresh", async () => {
      await create(sandbox, `${TINK}/workflows`, "Workflow", "waiting", { templateRef: "none" });
      await project.passes("up", "--yes", "--expect-no-changes");
      await sandbox.api("DELETE", `${TINK}/workflows/waiting`);
      await project.passes("refresh", "--yes");
      await project.up("--expect-no-changes");
    });

    it("puts back an image that someone has rolled back", async () => {
      await kubectl("set", "image", "deployment/tink-server", "tink-server=quay.io/tinkerbell/tink:v0.10.1");
      await project.up();
      assert.deepEqual(await images(), NEW_IMAGES);
    });

    it("leaves Tinkerbell working after destroy", async () => {
      const before = await generations();
      await project.destroy();
      assert.deepEqual(await generations(), before);
      await configure({ workflows: { "node-3": workflow("node-3", "controller") } }).up();
      assert.deepEqual(story(sandbox, "node-3"), INSTALL);
    });
  });

  describe("in the layout of chart 0.4.5", () => {
    startsAt("v0.10.1");

    it("takes the CRDs from a URL and the images from a mirror", async () => {
      await installChart({ tag: "v0.10.1", scoped: false });
      const server = createServer((request, response) =>
        response.end(readFileSync(join(upgrade.manifests, request.url!))),
      );
      await once(server.listen(0, "127.0.0.1"), "listening");
      const manifests = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
      const workflows = { "node-1": workflow("node-1", "controller") };
      project.config({
        upgrade: { ...upgrade, manifests, registry: "127.0.0.1:5000/tink" },
        hardware: sandbox.machines,
        templates,
        workflows,
      });
      await project.up().finally(() => server.close());
      assert.deepEqual(await images(), [
        "127.0.0.1:5000/tink/tink-controller:v0.12.2",
        "127.0.0.1:5000/tink/tink:v0.12.2",
      ]);
      assert.deepEqual((await list(APPS))[1].spec.template.spec.containers[0].args, ["--backend=kubernetes"]);
      assert.deepEqual(story(sandbox, "node-1"), INSTALL);
    });
  });

  describe("in the layout of chart 0.6", () => {
    startsAt("v0.12.2");
    before(() => installChart({ tag: "v0.12.1", scoped: true }));

    it("refuses a downgrade at preview", async () => {
      project.config({ upgrade: { ...upgrade, version: "v0.11.0" } });
      assert.match(await project.fails("preview"), /downgrade.*tink-controller runs v0.12.1/);
    });

    it("says why a Pod does not start", async () => {
      project.config({ upgrade: { ...upgrade, version: "v0.12.1", timeout: "3s" } });
      assert.match(await project.fails(...UP), /after 3s: Deployment tink-controller .*ErrImagePull/);
    });

    it("grants rights only in the namespace that the controller watches", async () => {
      await project
        .config({
          upgrade,
          hardware: sandbox.machines,
          templates,
          workflows: { "node-1": workflow("node-1", "controller") },
        })
        .up();
      assert.deepEqual(story(sandbox, "node-1"), INSTALL);
      assert.deepEqual(await list(`${RBAC}/clusterrolebindings?${OURS}`), []);
      const bindings = await list(`${RBAC}/rolebindings?${OURS}`);
      assert.deepEqual(
        bindings.map(({ metadata, subjects }) => [metadata.namespace, subjects[0].name]),
        [["tink-system", "tink-controller"]],
      );
    });

    it("refuses a cluster with the monorepo's CRD", async () => {
      const crd = await sandbox.api("GET", WORKFLOW_CRD);
      crd.spec.versions[0].schema.openAPIV3Schema.properties.status.properties.currentState = { type: "object" };
      await sandbox.api("PUT", WORKFLOW_CRD, crd);
      assert.match(await project.fails("preview"), /monorepo, which manages its own CRDs/);
    });
  });
});
