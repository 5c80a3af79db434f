import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/cli";
import { open, save } from "../support/fixtures";
import { CORE, useSandbox } from "../support/sandbox";

const UPGRADES = join(__dirname, "../fixtures/stored-upgrade");

/** Without the Kubernetes plugin's resources, which hold copies of upstream's CRDs and Deployments. */
describe("upgrades that earlier releases stored", () => {
  const lab = useSandbox({ machines: 1, kubernetesPlugin: true, asAdministrator: true });
  const project = () =>
    new Project(lab.sandbox, "stored").config({ upgrade: { version: "v0.12.2", manifests: "../manifests/v0.12.2" } });
  const pods = async () =>
    (await lab.sandbox.api("GET", `${CORE}/pods`)).items.map(({ metadata }: any) => metadata.uid);

  if (process.env.SAVE_FIXTURE) {
    it("saves a fixture", async () => {
      const saving = project();
      await saving.up();
      await save(UPGRADES, saving, {}, ({ type }) => !type.includes("kubernetes"));
    });
    return;
  }

  for (const file of readdirSync(UPGRADES)) {
    it(`opens ${file}, restarts nothing, and destroys it`, async () => {
      const opened = await open(project(), JSON.parse(readFileSync(join(UPGRADES, file), "utf8")));
      const before = [await opened.outputs(), await pods()];
      assert.equal(before[0].upgrade.version, "v0.12.2");
      await opened.passes("refresh", "--yes", "--skip-preview");
      await opened.up();
      const outputs = await opened.outputs();
      await opened.destroy();
      await opened.passes("stack", "rm", "--yes");
      assert.deepEqual([outputs, await pods()], before);
    });
  }
});
