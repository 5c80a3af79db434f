import assert from "node:assert/strict";
import { Project } from "../support/cli";
import { TABLE } from "../support/inventories";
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
});
