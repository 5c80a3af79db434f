import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { Project, ROOT } from "../support/cli";
import { assertCompiles } from "../support/consumer";
import { useSandbox } from "../support/sandbox";

const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((file) => file.endsWith(".md"))
    .map((file) => `docs/${file}`),
];
const textOf = (page: string) => readFileSync(join(ROOT, page), "utf8");

/** What an example may use without declaring it. */
const GIVEN = `import * as p from "@pulumi/pulumi";
import * as t from "pulumi-tinkerbell";
declare global {
  const pulumi: typeof p, tink: typeof t, config: p.Config, key: string;
  const inventory: t.Inventory, template: t.Template, hardware: t.Hardware, workers: t.MachinePoolArgs;
}`;

describe("the docs", () => {
  it("have TypeScript examples that compile", async () => {
    const examples = pages.flatMap((page) =>
      [...textOf(page).matchAll(/^```ts\n([^]*?)^```/gm)].map(([, code], index) => [
        `${page.replace(/\W/g, "-")}-${index}.ts`,
        `${code}\nexport {};`,
      ]),
    );
    assert.ok(examples.length > 10);
    await assertCompiles([...examples, ["given.ts", GIVEN]], { module: "node20" });
  });

  it("link only to files that exist", () => {
    const links = pages.flatMap((page) =>
      [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => join(dirname(page), target!)),
    );
    assert.deepEqual(
      links.filter((link) => !existsSync(join(ROOT, link))),
      [],
    );
  });

  describe("the example of a real site", () => {
    // Its BMCs are not on loopback, so it only meets an API server with no Rufio, and only in a preview.
    const lab = useSandbox({ machines: 1, controllers: false });

    it("previews", async () => {
      const { config } = parse(textOf("stacks/Pulumi.site.yaml"));
      const { "kubernetes:context": _context, ...ours } = config;
      const project = new Project(lab.sandbox).config(
        Object.fromEntries(Object.entries(ours).map(([key, value]) => [key.split(":")[1], value])),
      );
      // A preview dials the machines themselves.
      mkdirSync(join(project.dir, "stacks"));
      project.write("stacks/site-hardware.csv", textOf("stacks/site-hardware.csv").replaceAll("192.0.2.", "127.0.2."));
      await project.passes(
        "config",
        "set",
        "--secret",
        "--path",
        "tinkerbell:inventories.rack-1.defaults.bmc.password",
        "example",
      );
      assert.match(await project.passes("preview"), /web-1, web-2: will run/);
    });
  });
});
