import assert from "node:assert/strict";
import { rolloutObstacle } from "../../model/upgrade/layout";
import { compileUpgrade, crdLocation, readCrd, schemaOf, shapeOf } from "../../model/upgrade/release";
import { planUpgrade } from "../../model/upgrade/upgrade";
import { assertRefused } from "../support/scratch-files";

function crd(plural: string, spec: object = {}, status: object = {}): any {
  const openAPIV3Schema = { properties: { spec: { properties: spec }, status: { properties: status } } };
  return {
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.tinkerbell.org`, generation: 1 },
    spec: { versions: [{ name: "v1alpha1", schema: { openAPIV3Schema } }] },
  };
}

const OLD = crd("workflows");
const PR_1000 = crd("workflows", { bootOptions: { properties: { oneTimeNetboot: {} } } });
const NEW = crd("workflows", { bootOptions: { properties: { bootMode: {} } } });
const MONOREPO = crd("workflows", { bootOptions: { properties: { bootMode: {} } } }, { currentState: {} });

function deployment(name: string, container: object, namespace = "tink-system"): any {
  const containers = [{ name: "proxy", image: "kube-rbac-proxy:v0.15.0" }, container];
  return {
    metadata: { name, namespace, generation: 1 },
    spec: { template: { spec: { serviceAccountName: `${name}-account`, containers } } },
  };
}

function chart(tag: string, more: object = {}, namespace?: string) {
  return [
    deployment(
      "tink-controller",
      { name: "tink-controller", image: `quay.io/tinkerbell/tink-controller:${tag}`, ...more },
      namespace,
    ),
    deployment("tink-server", { name: "server", image: `quay.io/tinkerbell/tink:${tag}` }, namespace),
  ];
}

function plan({
  version = "v0.12.2",
  live = OLD,
  deployments = chart("v0.10.1"),
  states = [] as string[],
  earlier = undefined as any,
}) {
  const plain = shapeOf(schemaOf(OLD));
  const target = {
    ...compileUpgrade({ version }),
    shapes: { hardware: plain, templates: plain, workflows: shapeOf(schemaOf(NEW)) },
  };
  const workflows = states.map((state, index) => ({
    metadata: { namespace: "a", name: `w${index}` },
    status: { state },
  }));
  return planUpgrade(
    target,
    { crds: { hardware: crd("hardware"), templates: crd("templates"), workflows: live }, deployments, workflows },
    earlier,
  );
}

describe("an upgrade's arguments", () => {
  it("default to upstream's files and images", () => {
    const { manifests, images } = compileUpgrade({ version: "v0.12.2" });
    assert.equal(
      crdLocation(manifests, "hardware"),
      "https://raw.githubusercontent.com/tinkerbell/tink/v0.12.2/config/crd/bases/tinkerbell.org_hardware.yaml",
    );
    assert.deepEqual(images, {
      controller: "quay.io/tinkerbell/tink-controller:v0.12.2",
      server: "quay.io/tinkerbell/tink:v0.12.2",
    });
  });

  it("are refused with every fault", () => {
    assertRefused(
      () => compileUpgrade({ version: "latest", registry: "https://x", image: "y" }),
      /version: must be a tink release/,
      /registry/,
      /image: is not a known/,
    );
    assertRefused(() => compileUpgrade({ version: "v0.25.0" }), /monorepo/);
    assertRefused(() => compileUpgrade({}), /version: is required/);
  });

  it("must lead to that release's CRDs", () => {
    const read =
      (document: unknown, version = "v0.12.2") =>
      () =>
        readCrd(JSON.stringify(document), "f", "workflows", version);
    assert.deepEqual(read(NEW)().spec, NEW.spec);
    assert.deepEqual(read(OLD, "v0.10.1")().spec, OLD.spec);
    for (const other of [OLD, PR_1000, MONOREPO]) assertRefused(read(other), /not the Workflow CRD of tink v0.12.2/);
    for (const junk of [crd("hardware"), "<html>", null]) assertRefused(read(junk), /f: is not the CRD workflows/);
    assertRefused(() => readCrd("a: [", "f", "workflows", "v0.12.2"), /f: is not YAML/);
  });
});

describe("planning an upgrade", () => {
  it("knows a program by its place, or else by its image", () => {
    const deployments = [
      deployment("tink-controller-manager", { name: "manager", image: "mirror:5000/renamed" }),
      deployment("api", { name: "main", image: "mirror:5000/tink@sha256:00" }),
      deployment("rufio", { name: "manager", image: "quay.io/tinkerbell/rufio:v0.6.3" }),
    ];
    const { workloads, serviceAccount } = plan({ deployments });
    assert.deepEqual(
      Object.values(workloads).map((each) => `${each.deployment}/${each.container}`),
      ["tink-controller-manager/manager", "api/main"],
    );
    assert.equal(serviceAccount, "tink-controller-manager-account");
  });

  it("finds the namespace that the controller watches", () => {
    const own = { valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } };
    const cases: [object, string | undefined][] = [
      [{ args: ["--leader-elect"] }, undefined],
      [{ args: ["--namespace="] }, undefined],
      [{ args: ["--namespace=a"], env: [{ name: "NAMESPACE", value: "b" }] }, "a"],
      [{ command: ["tink-controller", "--namespace", "a"] }, "a"],
      [{ env: [{ name: "NAMESPACE", value: "b" }] }, "b"],
      [{ args: ["--namespace=$(OWN)"], env: [{ name: "OWN", ...own }] }, "tink-system"],
    ];
    for (const [more, expected] of cases)
      assert.equal(plan({ deployments: chart("v0.12.1", more) }).watchedNamespace, expected);
    const hidden = chart("v0.12.1", { env: [{ name: "NAMESPACE", valueFrom: { configMapKeyRef: {} } }] });
    assertRefused(() => plan({ deployments: hidden }), /Give it a plain value/);
  });

  it("refuses no installation, several, and the monorepo", () => {
    assertRefused(() => plan({ deployments: [] }), /runs tink-controller/, /runs tink-server/);
    assertRefused(
      () => plan({ deployments: [...chart("v0.10.1"), ...chart("v0.10.1", {}, "lab")] }),
      /lab\/tink-controller.*`namespace`/,
      /lab\/tink-server/,
    );
    assertRefused(() => plan({ live: MONOREPO, deployments: [] }), /monorepo/);
  });

  it("refuses a downgrade, by the images' tags or else by the CRD", () => {
    assert.ok(plan({ deployments: chart("v0.9.0") }));
    assert.ok(plan({ live: PR_1000, deployments: chart("sha-6841e81") }));
    assertRefused(
      () => plan({ version: "v0.12.1", live: NEW, deployments: chart("v0.12.2") }),
      /downgrade.*runs v0.12.2/,
    );
    assertRefused(() => plan({ version: "v0.10.1", live: PR_1000, deployments: chart("latest") }), /downgrade.*CRD/);
  });

  it("refuses unfinished Workflows only while something is to change", () => {
    const states = ["STATE_SUCCESS", "STATE_FAILED", "", "STATE_WAITING", "STATE_RUNNING"];
    assertRefused(() => plan({ states }), /unfinished: a\/w2, a\/w3, a\/w4\./);
    assertRefused(() => plan({ states, live: NEW }), /unfinished/);
    assertRefused(() => plan({ states, deployments: chart("v0.12.2") }), /unfinished/);
    assert.ok(plan({ states, live: NEW, deployments: chart("v0.12.2") }));
  });

  it("stays the same once applied, and changes when an image is rolled back", () => {
    const earlier = plan({});
    const edited = (tag: string) =>
      chart(tag).map((each) => ({ ...each, metadata: { ...each.metadata, generation: 3 } }));
    assert.deepEqual(plan({ earlier, live: NEW, deployments: edited("v0.12.2") }), earlier);
    assert.notEqual(plan({ earlier, live: NEW, deployments: edited("v0.10.1") }).attempt, earlier.attempt);
  });
});

describe("waiting for an image", () => {
  const done = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const pod = (image: string, status: object = {}) => ({
    metadata: { name: "p" },
    spec: { containers: [{ name: "c", image }] },
    status,
  });
  const obstacle = (status: object, pods: any[], image = "new") =>
    rolloutObstacle({ ...deployment("d", { name: "c", image }), status }, pods, "c", "new");

  it("ends only when no old Pod is left running", () => {
    assert.equal(obstacle(done, [pod("new"), pod("old", { phase: "Failed" })]), undefined);
    assert.match(obstacle(done, [pod("new"), pod("old")])!, /does not run only new/);
    assert.match(obstacle({ ...done, observedGeneration: 0 }, [])!, /does not run only new/);
    assert.match(obstacle(done, [pod("old")], "old")!, /has been given another image/);
  });

  it("quotes why a Pod is not scheduled", () => {
    const conditions = [{ type: "PodScheduled", status: "False", message: "no free ports" }];
    assert.match(obstacle({ ...done, replicas: 2 }, [pod("new", { conditions })])!, /Pod p: no free ports/);
  });
});
