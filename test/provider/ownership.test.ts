import assert from "node:assert/strict";
import { BMC, CORE, eventually, steps, TINK, useSandbox } from "../support/sandbox";
import { Program, Stack } from "../support/stack";

describe("who may run on a machine", () => {
  const lab = useSandbox({ machines: 30 });
  const newStack = () => new Stack(lab.sandbox.kubeconfig);

  async function installed(more: object = {}) {
    const name = await lab.inInstaller();
    const stack = newStack();
    const templates = { [name]: steps("install"), [`${name}-wipe`]: steps("wipe") };
    const workflow = { hardware: name, template: name, onRelease: { template: `${name}-wipe` }, ...more };
    const program = {
      hardware: { [name]: lab.args(name) },
      templates,
      workflows: { w: workflow },
    } as Required<Program>;
    assert.ok((await stack.up(program)).w![name]!.succeeded);
    return { name, stack, program, workflow };
  }

  /** Another stack's program for the same machine. */
  const rival = (name: string, more: object = {}) => ({
    templates: { [`${name}-theirs`]: steps("theirs") },
    workflows: { theirs: { hardware: name, template: `${name}-theirs`, ...more } },
  });

  it("writes nothing at a second up, and marks an edited template outdated", async () => {
    const { name, stack, program } = await installed();
    await stack.up(program);
    assert.deepEqual([stack.changed, stack.writes], [[], []]);
    program.templates[name] = steps("edited");
    assert.equal((await stack.up(program)).w![name]!.outdated, true);
    assert.match(stack.messages.join(), /outdated.*`revision`/);
    program.workflows.w.rerunOnChange = true;
    assert.equal((await stack.up(program)).w![name]!.outdated, false);
    assert.deepEqual(lab.actions(name), ["install", "edited"]);
  });

  it("refuses a replaced machine until adopt decides, and never wipes it meanwhile", async () => {
    const { name, stack, program } = await installed();
    program.hardware[name].interfaces[0].mac = "52:54:00:aa:00:01";
    assert.match((await stack.up(program)).w![name]!.error!, /no MAC in common/);
    program.workflows.w.adopt = [name];
    assert.equal((await stack.up(program)).w![name]!.adopted, true);
    assert.deepEqual(lab.actions(name), ["install"]);
  });

  it("runs a second Workflow only with `after`, and removing it wipes nothing", async () => {
    const { name, stack, program, workflow } = await installed();
    program.templates[`${name}-b`] = steps("second");
    program.workflows.b = { ...workflow, template: `${name}-b` };
    assert.match((await stack.up(program)).b![name]!.error!, /add "w" to `after`/);
    program.workflows.b.after = ["w"];
    assert.ok((await stack.up(program)).b![name]!.succeeded);
    delete program.workflows.b;
    assert.ok((await stack.up(program)).w![name]!.succeeded);
    assert.deepEqual(lab.actions(name), ["install", "second"]);
  });

  it("refuses two new Workflows on one machine at preview", async () => {
    const name = lab.fresh();
    const stack = newStack();
    const workflow = { hardware: name, template: name };
    await stack.up(
      {
        hardware: { [name]: lab.args(name) },
        templates: { [name]: steps("a") },
        workflows: { a: workflow, b: workflow },
      },
      { preview: true },
    );
    assert.match(stack.refusals.join(), /`after`/);
  });

  it("takes a removed Workflow's success over in a rename, and releases nothing", async () => {
    const { name, stack, program, workflow } = await installed();
    assert.ok((await stack.up({ ...program, workflows: { renamed: workflow } })).renamed![name]!.succeeded);
    assert.deepEqual(lab.actions(name), ["install"]);
    await stack.destroy();
    assert.deepEqual([lab.actions(name), await lab.workflows(name)], [["install", "wipe"], []]);
  });

  it("lets another stack in only with overwrite, after which the first neither succeeds nor wipes", async () => {
    const { name, stack, program } = await installed();
    const other = newStack();
    assert.match(
      (await other.up(rival(name))).theirs![name]!.error!,
      new RegExp(`stack test/${stack.name}.*overwrite`),
    );
    assert.ok((await other.up(rival(name, { overwrite: [name] }))).theirs![name]!.succeeded);
    assert.match((await stack.up(program)).w![name]!.error!, /taken over/);
    await stack.destroy();
    assert.deepEqual(lab.actions(name), ["install", "theirs"]);
    assert.ok(await lab.exists(`${TINK}/hardware/${name}`), "Hardware that is held is only marked");
    await other.destroy();
    assert.deepEqual(
      [await lab.exists(`${TINK}/hardware/${name}`), await lab.exists(`${CORE}/secrets/bmc-${name}-auth`)],
      [false, false],
    );
  });

  it("refuses a machine with a foreign Workflow, and overwrite removes only a finished one", async () => {
    const name = lab.fresh();
    const stack = newStack();
    const base = { hardware: { [name]: lab.args(name) }, ...rival(name, { overwrite: [name] }) };
    await stack.up({ ...base, workflows: {} });
    const spec = { templateRef: `${name}-theirs`, hardwareMap: { device_1: lab.args(name).interfaces[0].mac } };
    await lab.sandbox.api("POST", `${TINK}/workflows`, {
      apiVersion: "tinkerbell.org/v1alpha1",
      kind: "Workflow",
      metadata: { name: "foreign" },
      spec,
    });
    assert.match((await stack.up(base)).theirs![name]!.error!, /foreign is not ours and has not finished/);
    await lab.sandbox.fault(name, "in-installer");
    await eventually(
      async () => /SUCCESS/.test((await lab.sandbox.api("GET", `${TINK}/workflows/foreign`)).status?.state),
      "its end",
    );
    assert.match((await stack.up({ ...base, ...rival(name) })).theirs![name]!.error!, /Workflow foreign is for it/);
    assert.ok((await stack.up(base)).theirs![name]!.succeeded);
    assert.equal(await lab.exists(`${TINK}/workflows/foreign`), false);
  });

  it("lets one of two racing stacks win, and the other names it", async () => {
    const name = await lab.inInstaller();
    await newStack().up({ hardware: { [name]: lab.args(name) }, templates: rival(name).templates });
    const stacks = [newStack(), newStack()];
    const results = await Promise.all(
      stacks.map(async (stack) => (await stack.up({ workflows: rival(name).workflows })).theirs![name]!),
    );
    const winner = results.findIndex((result) => result.succeeded);
    assert.match(results[1 - winner]!.error!, new RegExp(`stack test/${stacks[winner]!.name}`));
    assert.deepEqual(lab.actions(name), ["theirs"]);
  });

  it("ends a stuck run with a new revision", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "action-hangs");
    const stack = newStack();
    const program = (revision: string) => ({
      hardware: { [name]: lab.args(name) },
      ...rival(name, {
        revision,
        timeouts: { run: revision === "1" ? "1s" : "3s" },
        bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true },
      }),
    });
    assert.equal((await stack.up(program("1"))).theirs![name]!.state, "STATE_TIMEOUT");
    await new Promise((resolve) => setTimeout(resolve, 3000));
    const rerun = stack.up(program("2"));
    await eventually(() => lab.events(name).includes("action-cut"), "the power cycle");
    await lab.sandbox.fault(name, "none");
    assert.ok((await rerun).theirs![name]!.succeeded);
    assert.equal((await lab.workflows(name)).length, 1);
  });

  describe("Objects", () => {
    it("writes what Smee needs, closed", async () => {
      const name = lab.fresh();
      const [nic] = lab.args(name).interfaces;
      const interfaces = [{ mac: "52-54-00-BB-00-01" }, { ...nic, vlan: 7, netboot: true }];
      await newStack().up({
        hardware: { [name]: lab.args(name, { interfaces, nameServers: ["127.0.0.53"], uefi: false }) },
      });
      const { spec } = await lab.hardware(name);
      assert.deepEqual(
        spec.interfaces.map((each: any) => [each.dhcp.mac, each.netboot]),
        [
          ["52:54:00:bb:00:01", { allowPXE: false }],
          [nic.mac, { allowPXE: false }],
        ],
      );
      const { ip, vlan_id, lease_time, name_servers, uefi } = spec.interfaces[1].dhcp;
      assert.deepEqual(
        [ip.netmask, vlan_id, lease_time, name_servers, uefi],
        ["255.255.0.0", "7", 86400, ["127.0.0.53"], false],
      );
      assert.equal(spec.metadata.instance.hostname, name);
    });

    it("keeps the live allowPXE and what it does not declare, and removes what it no longer declares", async () => {
      const name = lab.fresh();
      const stack = newStack();
      await stack.up({ hardware: { [name]: lab.args(name, { labels: { a: "1" }, userData: "x" }) } });
      const { spec } = await lab.hardware(name);
      spec.interfaces[0].netboot = { allowPXE: true, ipxe: { url: "http://127.0.0.1/x" } };
      await lab.sandbox.api("PATCH", `${TINK}/hardware/${name}`, { metadata: { labels: { theirs: "1" } }, spec });
      assert.deepEqual(await stack.refresh(), {});
      await stack.up({ hardware: { [name]: lab.args(name, { labels: { b: "2" }, nameServers: ["127.0.0.53"] }) } });
      const after = await lab.hardware(name);
      assert.deepEqual([after.metadata.labels, after.spec.userData], [{ theirs: "1", b: "2" }, undefined]);
      assert.deepEqual(after.spec.interfaces[0].netboot, spec.interfaces[0].netboot);
    });

    it("shows drift at refresh, and repairs it", async () => {
      const name = lab.fresh();
      const stack = newStack();
      const program = { hardware: { [name]: lab.args(name) } };
      await stack.up(program);
      await lab.sandbox.api("PATCH", `${TINK}/hardware/${name}`, { spec: { disks: [{ device: "/dev/sdz" }] } });
      await lab.sandbox.api("DELETE", `${CORE}/secrets/bmc-${name}-auth`);
      assert.deepEqual(await stack.refresh(), { [name]: "Secret is missing, Hardware was changed" });
      await stack.up(program);
      assert.deepEqual(
        [await stack.refresh(), (await lab.hardware(name)).spec.disks[0].device],
        [{}, lab.args(name).disks[0]],
      );
    });

    it("adopts an object that no stack owns, adds no default to it, and leaves it behind with its BMC", async () => {
      const name = lab.fresh();
      const spec = {
        interfaces: [{ dhcp: { mac: lab.args(name).interfaces[0].mac, hostname: "old" }, netboot: { allowPXE: true } }],
      };
      await lab.sandbox.api("POST", `${TINK}/hardware`, {
        apiVersion: "tinkerbell.org/v1alpha1",
        kind: "Hardware",
        metadata: { name },
        spec,
      });
      const stack = newStack();
      await stack.up({ hardware: { [name]: lab.args(name) } });
      await stack.destroy();
      const { dhcp, netboot } = (await lab.hardware(name)).spec.interfaces[0];
      assert.deepEqual([dhcp.hostname, dhcp.uefi, netboot.allowPXE], ["old", undefined, true]);
      assert.ok(await lab.exists(`${BMC}/machines/bmc-${name}`));
    });

    it("refuses another stack's object, MAC and IP, and an unknown field, before it writes anything", async () => {
      const [name, other] = [lab.fresh(), lab.fresh()];
      await newStack().up({ hardware: { [name]: lab.args(name) } });
      const stack = newStack();
      await assert.rejects(
        stack.up({ hardware: { [name]: lab.args(name) } }),
        /belongs to Hardware "node-\d+" of stack/,
      );
      const twin = lab.args(other, { interfaces: lab.args(name).interfaces, spec: { nonsense: 1 } });
      await assert.rejects(
        stack.up({ hardware: { [other]: twin } }),
        /mac: .* is taken by[^]*ip: .* is taken by[^]*spec.nonsense/,
      );
      assert.deepEqual(stack.writes, []);
    });

    it("moves a machine from one inventory to another with its record", async () => {
      const [name, spare] = [await lab.inInstaller(), lab.fresh()];
      const stack = newStack();
      const program = (a: string[], b: string[]) => ({
        inventories: Object.fromEntries(
          Object.entries({ a, b }).map(([key, names]) => [
            key,
            { machines: Object.fromEntries(names.map((n) => [n, lab.args(n)])) },
          ]),
        ),
        ...rival(name),
      });
      await stack.up(program([name], [spare]));
      assert.ok((await stack.up(program([spare], [name]))).theirs![name]!.succeeded);
      assert.deepEqual([lab.actions(name), await stack.refresh()], [["theirs"], {}]);
    });
  });
});
