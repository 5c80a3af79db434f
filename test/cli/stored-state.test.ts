import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/cli";
import { open, save } from "../support/fixtures";
import { BMC, CORE, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";

const FIXTURES = join(__dirname, "../fixtures/stored");
const COLLECTIONS = [`${CORE}/secrets`, `${BMC}/machines`, `${TINK}/hardware`, `${TINK}/templates`];

/** What each release stored. `SAVE_FIXTURE=<version>` adds today's; those that exist are never rewritten. */
describe("state and records of earlier releases", () => {
  const lab = useSandbox({ machines: 5 });
  const project = (sections: Record<string, unknown>) => new Project(lab.sandbox, "stored").config(sections);
  const stored = () => Promise.all(COLLECTIONS.map(async (path) => (await lab.sandbox.api("GET", path)).items));

  if (process.env.SAVE_FIXTURE) {
    it("saves a fixture", async () => {
      const machines = (...names: string[]) => Object.fromEntries(names.map((name) => [name, lab.args(name)]));
      const image = { url: "http://127.0.0.1/a.raw.gz", checksum: "a".repeat(64) };
      const keep = { rerunOnChange: true, onRelease: { powerOff: false } };
      const sections = {
        hardware: machines("node-1"),
        inventories: {
          rack: { machines: machines("node-2", "node-3", "node-4"), defaults: { details: { ramMebibytes: 8192 } } },
        },
        templates: { t: steps("install") },
        hosts: { "node-5": { ...lab.args("node-5"), bmc: undefined, image, adopt: ["node-5"] } },
        classifications: { c: { inventory: "rack", hardwareCharacteristics: { ram: { minimumSizeGB: 8 } } } },
        workflows: { w: { hardware: "node-1", template: "t", revision: "1", bootOptions: NETBOOT, ...keep } },
        pools: { p: { inventory: "rack", members: ["node-2"], template: "t", revision: "1", ...keep } },
        cluster: {
          inventory: "rack",
          dnsZone: "example.invalid",
          flatcarInstallBaseUrl: "http://127.0.0.1/flatcar",
          sshPublicKeys: ["ssh-ed25519 AAAA"],
          waitForNodes: false,
          certsValidityPeriodHours: 876_000,
          onRelease: { powerOff: false },
          controlPlane: { members: ["node-3"] },
          workerPools: { w: { members: ["node-4"] } },
        },
      };
      const saving = project(sections);
      await saving.up();
      const objects = (await stored()).map((items) =>
        items.map(({ metadata: { name, labels, annotations }, status: _status, ...rest }: any) => ({
          ...rest,
          metadata: { name, labels, annotations },
        })),
      );
      await save(FIXTURES, saving, { sections, objects });
    });
    return;
  }

  for (const file of readdirSync(FIXTURES)) {
    it(`opens ${file}, runs nothing, and destroys it`, async () => {
      // The sandbox's machines were not on loopback when these were saved.
      const fixture = JSON.parse(readFileSync(join(FIXTURES, file), "utf8").replaceAll("10.0.0.", "127.1.0."));
      for (const [index, path] of COLLECTIONS.entries())
        for (const object of fixture.objects[index]) await lab.sandbox.api("POST", path, object);
      const opened = await open(project(fixture.sections), fixture);
      const before = await opened.outputs("--show-secrets");
      await opened.passes("refresh", "--yes", "--skip-preview");
      assert.doesNotMatch(
        await opened.passes("up", "--yes", "--suppress-outputs"),
        /will run|reinstalled|released|outdated|replace/,
      );
      assert.deepEqual(await opened.outputs("--show-secrets"), before);
      assert.deepEqual(
        [before.workflows.w.state, before.pools.p.succeeded, before.cluster.succeeded],
        ["STATE_SUCCESS", ["node-2"], true],
      );
      await opened.destroy();
      await opened.passes("stack", "rm", "--yes");
      assert.deepEqual([lab.sandbox.events(), (await stored()).flat()], [[], []]);
    });
  }
});
