import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/cli";
import { BMC, CORE, steps, TINK, useSandbox } from "../support/sandbox";

describe("the fleet guides, through the real CLI", () => {
  const lab = useSandbox({ machines: 5 });
  const names = ["node-1", "node-2", "node-3"];
  let project: Project;
  let rows: string[];
  const pool: any = { inventory: "rack", selector: { type: "worker" }, replicas: 3, template: "os" };
  const templates: any = { os: steps("old"), wipe: { actions: [{ wipe: { disks: [0] } }] } };
  const apply = (machines: number[]) => {
    project.write("hardware.csv", [0, ...machines].map((row) => rows[row]).join("\n"));
    return project.config({ inventories: { rack: { files: ["hardware.csv"] } }, templates, pools: { workers: pool } });
  };

  before(async () => {
    project = new Project(lab.sandbox);
    rows = readFileSync(join(lab.sandbox.dir, "hardware.csv"), "utf8").trim().split("\n");
    for (const name of names) {
      await lab.sandbox.setPower(name, "on");
      const spec = { interfaces: [{ dhcp: { mac: lab.args(name).interfaces[0].mac }, netboot: {} }] };
      await lab.sandbox.api("POST", `${TINK}/hardware`, {
        apiVersion: "tinkerbell.org/v1alpha1",
        kind: "Hardware",
        metadata: { name },
        spec,
      });
    }
  });

  it("brings a running site under Pulumi with no reboot", async () => {
    const events = lab.sandbox.events().filter(({ event }) => event === "power-on" || event === "power-off").length;
    assert.match(await apply([1, 2, 3]).fails("preview"), /`adopt`/);
    pool.adopt = names;
    assert.match(await apply([1, 2, 3]).passes("up", "--yes"), /node-1, node-2, node-3: will be adopted/);
    assert.deepEqual((await project.outputs()).pools.workers.succeeded, names);
    delete pool.adopt;
    await apply([1, 2, 3]).up();
    assert.equal(
      lab.sandbox.events().filter(({ event }) => event === "power-on" || event === "power-off").length,
      events,
    );
  });

  it("rolls a new image, a canary first", async () => {
    templates.next = steps("new");
    pool.overrides = { "node-2": { revision: "canary", template: "next" } };
    await apply([1, 2, 3]).up();
    assert.deepEqual(names.map(lab.actions), [[], ["new"], []]);
    delete pool.overrides;
    Object.assign(pool, { template: "next", revision: "2", hooks: { before: ["true"], ready: ["true"] } });
    assert.match(
      await apply([1, 2, 3]).passes("up", "--yes"),
      /node-1, node-3: will be reinstalled[^]*node-2: will be reinstalled/,
    );
    assert.deepEqual(names.map(lab.actions), [["new"], ["new", "new"], ["new"]]);
  });

  it("replaces a dead machine with a spare", async () => {
    await lab.sandbox.fault("node-1", "bmc-down");
    pool.exclude = ["node-1"];
    assert.match(await apply([1, 2, 3, 4]).up(), /node-1 was released, but not powered off/);
    assert.deepEqual((await project.outputs()).pools.workers.succeeded, ["node-2", "node-3", "node-4"]);
    delete pool.exclude;
    await apply([2, 3, 4]).up();
    assert.deepEqual(lab.actions("node-4"), ["new"]);
  });

  it("retires a rack", async () => {
    Object.assign(pool, { onRelease: { template: "wipe" }, replicas: 0 });
    assert.match(await apply([2, 3, 4]).passes("up", "--yes"), /will be released.*will run wipe, will be powered off/);
    for (const name of ["node-2", "node-3", "node-4"])
      assert.deepEqual([lab.actions(name).at(-1), lab.sandbox.power(name)], ["wipe", "off"]);
    await project.config({}).up();
    const left = await Promise.all(
      [
        `${TINK}/hardware/node-4`,
        `${BMC}/machines/bmc-node-4`,
        `${CORE}/secrets/bmc-node-4-auth`,
        `${TINK}/hardware/node-2`,
      ].map(lab.exists),
    );
    assert.deepEqual(left, [false, false, false, true], "only adopted objects stay");
    assert.equal(await lab.record("node-2"), null);
  });
});

describe("two pools", () => {
  const lab = useSandbox({ machines: 2 });

  it("waits for another pool's adopt list, and keeps an unmarked registry password out of the state", async () => {
    const project = new Project(lab.sandbox).program(`
      const inventory = new tink.Inventory("all", { machines });
      const template = new tink.Template("t", { actions: [tink.actions.oci2disk({ url: "127.0.0.1/os:1", username: "u", password: "unmarked" })] });
      const installed = new Promise((resolve) => setTimeout(resolve, 5000, ["node-1"]));
      exports.a = new tink.MachinePool("a", { inventory, template, replicas: 1 }).succeeded;
      exports.b = new tink.MachinePool("b", { inventory, template, replicas: 1, adopt: installed }).succeeded;`);
    await project.up();
    assert.deepEqual([await project.outputs(), lab.events("node-1")], [{ a: ["node-2"], b: ["node-1"] }, []]);
    assert.doesNotMatch(project.stateText(), /unmarked/);
  });
});

describe("a thousand machines", () => {
  const lab = useSandbox({ machines: 1000, controllers: false });

  it("previews one changed row as that machine, and writes only its objects", async () => {
    const csv = readFileSync(join(lab.sandbox.dir, "hardware.csv"), "utf8");
    const project = new Project(lab.sandbox)
      .config({ inventories: { all: { files: ["hardware.csv"] } } })
      .write("hardware.csv", csv);
    await project.up();
    const versions = async () => {
      const lists = await Promise.all(
        [`${TINK}/hardware`, `${BMC}/machines`, `${CORE}/secrets`].map((path) => lab.sandbox.api("GET", path)),
      );
      return lists.flatMap(({ items }) =>
        items.map(({ metadata }: any) => `${metadata.name} ${metadata.resourceVersion}`),
      );
    };
    const before = new Set(await versions());
    assert.equal(before.size, 3000);
    project.write("hardware.csv", csv.replace(/^(node-500,.*)type=worker/m, "$1type=storage"));
    assert.deepEqual([...new Set((await project.passes("preview")).match(/node-\d+/g))], ["node-500"]);
    assert.deepEqual((await project.passes("preview", "--diff")).match(/(?<=[~+-] )node-\d+/g), ["node-500"]);
    await project.up();
    assert.deepEqual(
      (await versions()).filter((version) => !before.has(version)).map((version) => version.split(" ")[0]),
      ["node-500"],
    );
  });
});
