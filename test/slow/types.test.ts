import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/cli";
import { assertCompiles } from "../support/consumer";

const PROGRAM = `import { output, Output } from "@pulumi/pulumi";
import * as tink from "pulumi-tinkerbell";
export { declareStack } from "pulumi-tinkerbell/stacks";
declare const text: Output<string>, template: tink.Template, hardware: tink.Hardware, inventory: tink.Inventory;

new tink.Hardware("a", { interfaces: [output({ mac: text })], labels: { rack: text } });
new tink.Inventory("a", { machines: tink.readInventory([]), defaults: { bmc: { password: text } } });
new tink.Workflow("a", { hardware, template: text, after: [hardware, "b"], onRelease: { template } });
new tink.MachinePool("a", { inventory, template: { actions: [tink.actions.reboot({ delay: text })] } });
new tink.Cluster("a", { installConfig: "file", workerPools: { a: { taints: { key: text } } } });
export const mac: string = tink.readInventory([]).a.interfaces[0].mac;

// @ts-expect-error a required argument is missing
new tink.Workflow("a", { hardware });
// @ts-expect-error the wrong component
new tink.Workflow("a", { hardware, template: inventory });
// @ts-expect-error not one of the values
new tink.Workflow("a", { hardware, template, onFailure: "ignore" });
// @ts-expect-error an inventory cannot be given by name
new tink.MachinePool("a", { inventory: "a", template });
// @ts-expect-error a component cannot be inside an Output
new tink.Workflow("a", { hardware, template, onRelease: output({ template }) });
// @ts-expect-error the constructor reads the file
new tink.Cluster("a", { installConfig: text });
`;

describe("the published types", () => {
  it("take Inputs and components where the constructors do, with a new Pulumi project's settings", () =>
    assertCompiles([["index.ts", PROGRAM]], { module: "commonjs", moduleResolution: "node" }));

  it("describe an argument, with its schema's default as users write it", () => {
    const types = readFileSync(join(ROOT, "dist/bundles/program.d.ts"), "utf8");
    assert.match(types, /\/\*\* Machines that run at once\. @default 50 \*\/\s+concurrency\?/);
    assert.match(types, /@default "30m" \*\/\s+timeout\?/);
  });
});
