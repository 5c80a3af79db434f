import assert from "node:assert/strict";
import { Project, UP } from "../support/cli";
import { QUICK } from "../support/rack";
import { steps, useSandbox } from "../support/sandbox";

describe("what the real CLI shows and stores of a pool", () => {
  const lab = useSandbox({ machines: 1 });

  it("wipes nothing when its Lease is replaced, stores no hook's output, and names its machines at destroy", async () => {
    const name = await lab.inInstaller();
    const pool: any = { ...QUICK, inventory: "rack", template: "os", onRelease: { template: "wipe", powerOff: false } };
    const project = new Project(lab.sandbox);
    const config = () =>
      project.config({
        inventories: { rack: { machines: { [name]: lab.args(name) } } },
        templates: { os: steps("install"), wipe: steps("wipe") },
        pools: { p: pool },
      });
    await config().up();
    const replaced = await project.passes("up", "--yes", "--target-replace", "**dynamic/tinkerbell:Lease::p");
    assert.match(replaced, /node-1: will stay as before/);

    Object.assign(pool, { revision: "2", hooks: { before: ["sh", "-c", "echo hush-$((6 * 7)); exit 1"] } });
    assert.match(await config().fails(...UP), /hush-42/);
    assert.doesNotMatch(project.stateText(), /hush-42/);

    const preview = await project.passes("destroy", "--preview-only", "--diff");
    assert.match(preview, /node-1 \(if this is deleted: released, erased by wipe\)/);
    assert.deepEqual(lab.actions(name), ["install"]);
    await project.destroy();
    assert.deepEqual(lab.actions(name), ["install", "wipe"]);
  });
});
