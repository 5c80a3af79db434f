import assert from "node:assert/strict";
import { Project, UP } from "../support/cli";
import { steps, TINK, useSandbox } from "../support/sandbox";

const image = (name: string) => ({ url: `http://127.0.0.1/${name}.raw.gz`, checksum: "a".repeat(64) });

describe("hosts, through the real CLI", () => {
  const lab = useSandbox({ machines: 10 });
  const inspected = (name: string) =>
    lab.args(name, { inspect: "redfish", bmc: { ...lab.args(name).bmc, certificateVerification: "Disabled" } });

  it("lives a host's whole life", async function () {
    this.timeout(300_000);
    const name = lab.fresh();
    const project = new Project(lab.sandbox);
    const host: any = { ...inspected(name), online: false, userData: "#cloud-config\npassword: host-secret\n" };
    const up = async (change: object, ...flags: string[]) => {
      const output = await project
        .config({ hosts: { [name]: Object.assign(host, change) }, templates: { wipe: steps("wipe") } })
        .passes("up", "--yes", ...flags);
      assert.doesNotMatch(output, /host-secret/);
      return { ...(await project.outputs()).hosts[name], output };
    };
    const registered = await up({});
    assert.deepEqual(
      [
        registered.provisioningState,
        registered.operationalStatus,
        registered.poweredOn,
        registered.credentialsAccepted,
        registered.available,
      ],
      ["available", "OK", false, true, true],
    );
    const { serialNumber } = registered.hardwareDetails.storage.at(-1);
    assert.equal(
      (await up({ image: image("one"), disks: undefined, rootDeviceHints: { serialNumber } })).provisioningState,
      "available",
    );
    assert.match((await lab.hardware(name)).spec.disks[0].device, /^\/dev\/disk\/by-id\//);
    assert.deepEqual(lab.events(name), []);

    const provisioned = await up({ online: true });
    assert.deepEqual(
      [provisioned.provisioningState, provisioned.poweredOn, provisioned.provisionedImage, provisioned.state],
      ["provisioned", true, image("one"), "STATE_SUCCESS"],
    );
    assert.deepEqual(await lab.workflows(name), [], "its user data was in the Workflow");
    await up({}, "--expect-no-changes");
    await up({
      userData: "#cloud-config\n{}\n",
      image: { ...image("one"), checksum: "b".repeat(64) },
      description: "edited",
    });
    assert.equal((await up({ online: false })).poweredOn, false);
    assert.equal(lab.sandbox.power(name), "off");
    assert.equal((await up({ online: true })).poweredOn, true);
    await lab.sandbox.setPower(name, "off");
    await project.passes("refresh", "--yes", "--skip-preview");
    assert.match((await up({})).output, /will be powered on/);
    assert.deepEqual([lab.sandbox.power(name), lab.actions(name)], ["on", ["write-image"]]);

    const reimaged = await up({ image: image("two") });
    assert.match(reimaged.output, /will be reinstalled .*image URL is new/);
    assert.deepEqual(reimaged.provisionedImage, image("two"));
    const deprovisioned = await up({ image: undefined, onRelease: { template: "wipe" } });
    assert.deepEqual([deprovisioned.provisioningState, deprovisioned.provisionedImage], ["available", undefined]);
    assert.deepEqual(lab.actions(name), ["write-image", "write-image", "wipe"]);
    assert.doesNotMatch(project.stateText(), /host-secret/);
    await project.destroy();
    assert.equal(await lab.exists(`${TINK}/hardware/${name}`), false);
  });

  it("reinstalls nothing for a new signature or password in the URL, and keeps both out of the state", async () => {
    const name = await lab.inInstaller();
    const signed = (key: string) => `http://user:${key}@127.0.0.1/one.raw.gz?signature=${key}`;
    const project = new Project(lab.sandbox);
    const up = (key: string, wrap = "String") =>
      project
        .program(
          `new tink.BareMetalHost("${name}", { ...machines["${name}"], bmc: undefined, image: { ...${JSON.stringify(image("one"))}, url: ${wrap}("${signed(key)}") } });`,
        )
        .up();
    const shown = [await up("first-key"), await up("second-key"), project.stateText()].join();
    assert.doesNotMatch(shown, /first-key|second-key/);
    await up("third-key", "pulumi.secret");
    assert.deepEqual(lab.actions(name), ["write-image"]);
  });

  it("only powers an externally provisioned host, also when that ends", async () => {
    const name = lab.fresh();
    const host = { ...lab.args(name), image: image("one"), onRelease: { template: "wipe2" } };
    const project = new Project(lab.sandbox);
    const up = async (externallyProvisioned: boolean) => {
      await project
        .config({ hosts: { [name]: { ...host, externallyProvisioned } }, templates: { wipe2: steps("wipe") } })
        .up();
      return (await project.outputs()).hosts[name].provisioningState;
    };
    assert.deepEqual(
      [await up(true), await up(false), await up(true)],
      ["externally provisioned", "provisioned", "externally provisioned"],
    );
    await project.destroy();
    assert.deepEqual(lab.events(name), ["power-on", "disk-boot"]);
  });

  it("says that the BMC refused the password, and verifies its certificate by default", async () => {
    const name = lab.fresh();
    const project = new Project(lab.sandbox).config({
      hosts: { [name]: lab.args(name, { inspect: "redfish", bmc: { ...lab.args(name).bmc, password: "not-this" } }) },
    });
    assert.match(await project.fails(...UP), /certificateVerification/);
    const host = (await project.outputs()).hosts[name];
    assert.deepEqual(
      [host.credentialsAccepted, host.errorType, host.available, host.provisioningState],
      [false, "registration error", false, "registering"],
    );
  });

  it("classifies, fills a pool from the result in the same up, and keeps a member that stops matching", async () => {
    const names = [lab.fresh(), lab.fresh(), lab.fresh()];
    const project = new Project(lab.sandbox);
    const inventories = { all: { machines: Object.fromEntries(names.map((name) => [name, inspected(name)])) } };
    await project.config({ inventories }).up();
    const gibibytes = await Promise.all(
      names.map(
        async (name) =>
          JSON.parse((await lab.hardware(name)).metadata.annotations["pulumi-tinkerbell/inspection"]).details
            .ramMebibytes / 1024,
      ),
    );
    await project.destroy();
    const most = Math.max(...gibibytes);
    const big = names.filter((_, index) => gibibytes[index] === most);
    const config = (minimumSizeGB: number) => ({
      inventories,
      classifications: { big: { inventory: "all", hardwareCharacteristics: { ram: { minimumSizeGB } } } },
      pools: { p: { inventory: "all", classification: "big", template: { cloudImage: image("pool") } } },
    });
    await project.config(config(most)).passes("up", "--yes");
    const { classifications, pools } = await project.outputs();
    assert.ok(big.length < names.length);
    assert.deepEqual(
      [classifications.big.matched, pools.p.succeeded, classifications.big.unmatchedCount],
      [big, big, names.length - big.length],
    );
    assert.match(Object.values<string>(classifications.big.unmatched)[0]!, /minimumSizeGB/);
    const label = async () => (await lab.hardware(big[0]!)).metadata.labels["hardwareclassification.metal3.io/big"];
    assert.equal(await label(), "matches");
    assert.match(await project.config(config(most + 1)).up(), /no longer matches the classification/);
    assert.deepEqual([await label(), (await project.outputs()).pools.p.succeeded], [undefined, big]);
  });
});
