import assert from "node:assert/strict";
import { Project } from "../support/cli";
import { INSTALL_CONFIG, TABLE } from "../support/inventories";
import { useSandbox } from "../support/sandbox";
import { scratchFile } from "../support/scratch-files";

describe("pulumi preview, of people's files", () => {
  const lab = useSandbox({ machines: 1, controllers: false });
  const rack = () => ({ files: [scratchFile("rack.csv", TABLE.replace("notes", "disk2"))] });

  it("warns of a column that is not read, and of a template that is not checked", async () => {
    const templates = { t: { data: "name: t\nglobal_timeout: 60\n{{ .tasks }}\n" } };
    const output = await new Project(lab.sandbox)
      .config({ inventories: { rack: rack() }, templates })
      .passes("preview");
    assert.match(output, /warning: .*rack.csv:1: the column "disk2" is not read/);
    assert.match(output, /warning: line \d of the template: .* could not be checked/);
  });

  it("has one error for a fencing credential whose MAC is no machine's", async () => {
    const installConfig = scratchFile("c.yaml", INSTALL_CONFIG.replace(/ {4}hosts:[^]*/, "").replace("00:01", "00:09"));
    const cluster = { installConfig, inventory: "rack", flatcarInstallBaseUrl: "http://127.0.0.1/flatcar" };
    const output = await new Project(lab.sandbox).config({ inventories: { rack: rack() }, cluster }).fails("preview");
    assert.match(output, /credentials\[0\].macAddress: names no machine of this inventory/);
    assert.doesNotMatch(output, /\d problems|\n\s+at /);
  });
});
