import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, start, UP } from "../support/cli";

const PROGRAM = `import * as pulumi from "@pulumi/pulumi";
import * as tink from "pulumi-tinkerbell";
import { readFileSync } from "node:fs";

const machines = JSON.parse(readFileSync(".sandbox/machines.json", "utf8"));
const node = new tink.Hardware("node-1", machines["node-1"]);
const ubuntu = new tink.Template("ubuntu", {
  actions: [
    tink.actions.image2disk({ url: "http://127.0.0.1/noble.raw.gz" }),
    tink.actions.writefile({ partition: 1, fsType: "ext4", path: "/etc/motd", contents: "Hello\\n" }),
  ],
});
const install = new tink.Workflow("node-1", {
  hardware: node,
  template: ubuntu,
  bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true },
});
export const state: pulumi.Output<string> = install.state;
`;

describe("in a project outside the checkout", function () {
  this.timeout(20 * 60_000);
  let dir: string;
  const shell = async (script: string, cwd = dir) => {
    const { code, output, stdout } = await start(["bash", "-ec", script], cwd, {}).ended;
    assert.equal(code, 0, output);
    return stdout;
  };
  beforeEach(() => (dir = mkdtempSync(join(tmpdir(), "outside-"))));
  afterEach(async () => {
    await shell("[ ! -d .sandbox ] || npx tinkerbell-sandbox down");
    rmSync(dir, { recursive: true });
  });

  const sources = {
    "the packed tarball": async () => {
      await shell(`npm pack --pack-destination "${dir}"`, ROOT);
      return `./${readdirSync(dir)[0]}`;
    },
    "a git URL": async () => `git+file://${ROOT}`,
  };
  for (const [what, source] of Object.entries(sources)) {
    it(`installs from ${what}, and provisions a machine of its own sandbox`, async () => {
      const from = await source();
      await shell(
        `npm init -y; npm install --prefer-offline "${from}" @pulumi/pulumi@3.248.0 typescript@5 @types/node@20`,
      );
      writeFileSync(join(dir, "Pulumi.yaml"), "name: outside\nruntime: nodejs\nmain: index.ts\n");
      const compilerOptions = { strict: true, target: "es2020", module: "commonjs", moduleResolution: "node" };
      writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ compilerOptions }));
      writeFileSync(join(dir, "index.ts"), PROGRAM);
      writeFileSync(join(dir, "stack.ts"), 'export { declareStack } from "pulumi-tinkerbell/stacks";');
      // Pulumi checks only the program's own files, and not our declarations.
      await shell("npx tsc --noEmit");
      const pulumi = `. .sandbox/env; PATH="\${PULUMI_BIN:+$PULUMI_BIN:}$PATH"; pulumi`;
      await shell(`npx tinkerbell-sandbox up; ${pulumi} stack init try; pulumi ${UP.join(" ")}`);
      assert.equal((await shell(`${pulumi} stack output state`)).trim(), "STATE_SUCCESS");
      assert.equal(readFileSync(join(dir, ".sandbox/events.jsonl"), "utf8").match(/action-end/g)!.length, 2);
      await shell(`${pulumi} destroy --yes --skip-preview`);
    });
  }
});

describe("npm start", function () {
  this.timeout(20 * 60_000);
  for (const stack of ["sandbox", "fleet", "hosts", "cluster", "upgrade"]) {
    it(`runs the stack ${stack}`, async () => {
      const { code, output } = await start(["node", "dist/sandbox/demo.js", stack], ROOT, {}).ended;
      assert.equal(code, 0, output);
      assert.match(output, /"state": "STATE_SUCCESS"/);
      assert.doesNotMatch(output, /STATE_FAILED/);
    });
  }
});
