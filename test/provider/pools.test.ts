import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { QUICK, rackOf } from "../support/rack";
import { eventually, steps, TINK, useSandbox } from "../support/sandbox";
import { scratchFile } from "../support/scratch-files";
import { Killed, Stack } from "../support/stack";

describe("pools", () => {
  const lab = useSandbox({ machines: 94, actionTime: 50 });
  const rack = (size: number, pool?: object) => rackOf(lab, size, pool);

  it("chooses as the preview said, never shares a machine, and keeps its members when the inventory grows", async () => {
    const { names, program, stack, machines, pool } = await rack(5, { replicas: 2 });
    program.pools.a = { ...pool };
    const first = machines[names[0]!];
    delete machines[names[0]!];
    await stack.up(program, { preview: true });
    assert.deepEqual(stack.messages.map((line) => line.split(":")[0]).sort(), [
      names.slice(1, 3).join(", "),
      names.slice(3).join(", "),
    ]);
    const expected = [names.slice(1, 3), names.slice(3)];
    const members = async () => {
      const { a, p } = await stack.up(program);
      return [Object.keys(a!), Object.keys(p!)];
    };
    assert.deepEqual(await members(), expected);
    machines[names[0]!] = first;
    assert.deepEqual(await members(), expected);
    assert.deepEqual(lab.actions(names[0]!), []);
  });

  it("says how many matched and why the others did not, and runs nothing", async () => {
    const { id, names, program, stack, machines, pool, runs } = await rack(4, { replicas: 3 });
    Object.assign(pool, { selector: { rack: id }, exclude: [names[0]] });
    machines[names[1]!].labels = { rack: "elsewhere" };
    machines[names[2]!].labels["v1alpha1.tinkerbell.org/ownerName"] = "capi";
    const { refusal } = (await stack.up(program)).p!;
    assert.match(
      refusal,
      /needs 3 machines, and 1 matched.*1 excluded.*1 without the label rack=.*1 claimed by Cluster API/,
    );
    assert.deepEqual(runs(), [0, 0, 0, 0]);
  });

  it("keeps claims exclusive between racing stacks", async () => {
    const { id, names, program, stack, runs } = await rack(4);
    await stack.up({ ...program, pools: {} });
    const pools = { p: { selector: { rack: id }, replicas: 2, template: id, ...QUICK, overwrite: names } };
    const results = await Promise.all([1, 2].map(() => new Stack(lab.sandbox.kubeconfig).up({ pools })));
    assert.deepEqual(results.flatMap(({ p }) => Object.keys(p!)).sort(), [...names].sort());
    assert.deepEqual(runs(), [1, 1, 1, 1]);
    assert.match((await new Stack(lab.sandbox.kubeconfig).up({ pools })).p!.refusal, /2 taken by MachinePool/);
  });

  it("touches Hardware that it did not create only when adopt or overwrite names it", async () => {
    const { id, names, program, stack, runs } = await rack(2);
    await stack.up({ ...program, pools: {} });
    const other = new Stack(lab.sandbox.kubeconfig);
    const pool = { selector: { rack: id }, template: id, ...QUICK };
    assert.match((await other.up({ pools: { p: pool } })).p!.refusal, /did not create its Hardware/);
    const results = (await other.up({ pools: { p: { ...pool, adopt: [names[0]], overwrite: [names[1]] } } })).p!;
    assert.deepEqual(
      [Object.values(results).map(({ adopted }) => adopted), runs()],
      [
        [true, false],
        [0, 1],
      ],
    );
  });

  it("refuses a mistyped name in adopt", async () => {
    const { program, stack, runs } = await rack(1, { adopt: ["nod-1"] });
    assert.match((await stack.up(program)).p!.refusal, /adopt: names nod-1/);
    assert.deepEqual(runs(), [0]);
  });

  it("reinstalls nothing while a name in exclude, overrides or after is mistyped", async () => {
    const { program, stack, runs, pool } = await rack(1, { revision: "1" });
    await stack.up(program);
    for (const typo of [{ exclude: ["nod-1"] }, { overrides: { "nod-1": { template: "x" } } }, { after: ["nod-1"] }]) {
      const up = async (revision: string) =>
        (await stack.up({ ...program, pools: { p: { ...pool, ...typo, revision } } })).p!;
      assert.match((await up("2")).refusal, new RegExp(`${Object.keys(typo)}: names nod-1`));
      assert.equal((await up("1")).refusal, "");
    }
    assert.deepEqual(runs(), [1]);
  });

  it("remembers a machine that adopt named and the pool did not take", async () => {
    const { names, program, stack, runs, pool, states } = await rack(2, { replicas: 1 });
    pool.adopt = [names[0]];
    await states();
    pool.adopt = names;
    await states();
    Object.assign(pool, { adopt: [], replicas: 2 });
    assert.match((await stack.up(program)).p!.refusal, /perhaps in use/);
    assert.deepEqual(runs(), [0, 0]);
    pool.overwrite = [names[1]];
    await states();
    assert.deepEqual(runs(), [0, 1]);
  });

  it("does not install a machine that another pool's adopt names", async () => {
    const { names, program, stack, runs, pool } = await rack(2);
    program.pools.a = { ...pool, replicas: 1, adopt: names };
    assert.match((await stack.up(program)).p!.refusal, /an `adopt` list has called it installed/);
    assert.deepEqual(runs(), [0, 0]);
  });

  it("gives a machine to the pool that adopts it, whichever chooses first", async () => {
    const { names, program, stack, runs, pool } = await rack(4, { replicas: 2 });
    program.pools.a = { ...pool };
    pool.adopt = [names[0]];
    const { a, p } = await stack.up(program);
    assert.deepEqual(
      [Object.keys(a!), Object.keys(p!), runs()],
      [names.slice(1, 3), [names[0], names[3]], [0, 1, 1, 1]],
    );
  });

  describe("of imported Metal3 hosts", () => {
    async function imported(spec: object, state: string) {
      const site = await rack(1);
      const name = site.names[0]!;
      const host = {
        apiVersion: "metal3.io/v1alpha1",
        kind: "BareMetalHost",
        metadata: { name },
        spec: { bootMACAddress: lab.args(name).interfaces[0].mac, ...spec },
        status: { provisioning: { state } },
      };
      const inventory: any = { files: [scratchFile("hosts.json", JSON.stringify(host))] };
      const templates = { [site.id]: { cloudImage: { url: "http://127.0.0.1/a.raw", checksum: "a".repeat(64) } } };
      const up = async () => (await site.stack.up({ ...site.program, inventories: { rack: inventory }, templates })).p!;
      return { ...site, name, inventory, up };
    }

    it("installs none that the file shows as provisioned, unless told to", async () => {
      const { up, runs, pool, name } = await imported({}, "provisioned");
      assert.match((await up()).refusal, /its inventory file shows it as installed/);
      assert.deepEqual(runs(), [0]);
      pool.overwrite = [name];
      await up();
      assert.deepEqual(runs(), [1]);
    });

    it("installs none without the user data that it refers to", async () => {
      const { up, runs, inventory } = await imported({ userData: { name: "absent" } }, "available");
      assert.match((await up()).refusal, /userData: is in a Secret that the inventory's files lack/);
      assert.deepEqual(runs(), [0]);
      inventory.defaults = { userData: "#cloud-config\n" };
      await up();
      assert.deepEqual(runs(), [1]);
    });
  });

  it("switches no BMC whose address names a second system, until it has that system's name", async () => {
    const { names, program, stack, machines } = await rack(1, { bootOptions: {} });
    const { bmc } = machines[names[0]!];
    bmc.address += "/redfish/v1/Systems/2";
    await stack.up(program, { preview: true });
    assert.match(stack.refusals.join(), /bmc.systemName: its address names one of several systems/);
    bmc.systemName = "Two";
    await stack.up(program, { preview: true });
    assert.deepEqual(stack.refusals, []);
  });

  it("installs side by side, and one failure stops no other", async () => {
    const { names, states, stack } = await rack(3);
    await lab.sandbox.fault(names[0]!, "action-fails");
    assert.deepEqual(await states(), ["FAILED", "SUCCESS", "SUCCESS"]);
    assert.match(stack.messages.at(-1)!, /^1 failed, 2 done$/);
  });

  it("rolls one at a time, stops at a failure, and resumes with the machine that failed", async () => {
    const { names, states, pool, runs } = await rack(4, { revision: "1" });
    await states();
    const from = lab.sandbox.events().length;
    await lab.sandbox.fault(names[1]!, "action-fails");
    pool.revision = "2";
    assert.deepEqual(await states(), ["SUCCESS", "FAILED", "PENDING", "PENDING"]);
    assert.deepEqual(await states(), ["SUCCESS", "FAILED", "PENDING", "PENDING"]);
    await lab.sandbox.fault(names[1]!, "none");
    assert.deepEqual(
      [await states(), runs()],
      [
        ["SUCCESS", "SUCCESS", "SUCCESS", "SUCCESS"],
        [2, 4, 2, 2],
      ],
    );
    const events = lab.sandbox
      .events()
      .slice(from)
      .map(({ event }) => event);
    assert.deepEqual(
      events,
      events.map((_, index) => (index % 2 ? "action-end" : "action-start")),
    );
  });

  it("runs hooks: a failed before leaves power alone, and ready holds the turn across a kill", async () => {
    const [log, gate] = ["hooks.log", "gate"].map((file) => join(lab.sandbox.dir, file)) as [string, string];
    const { names, states, pool, runs, stack, program } = await rack(2, { revision: "1" });
    await states();
    Object.assign(pool, { revision: "2", hooks: { before: ["sh", "-c", "echo cannot drain >&2; exit 3"] } });
    assert.match(Object.values((await stack.up(program)).p!)[0]!.error!, /before: sh ended with 3\. Its power/);
    assert.match(stack.warnings.join(), /cannot drain/);
    assert.deepEqual(runs(), [1, 1]);
    const note = 'echo "$TINKERBELL_REASON $TINKERBELL_MACHINE $TINKERBELL_ADDRESS" >> "$0"';
    pool.hooks = {
      before: ["sh", "-c", note, log],
      ready: ["sh", "-c", `${note}; test -e "$1"`, log, gate],
      timeout: "1s",
    };
    await assert.rejects(
      stack.up(program, { killWhen: () => existsSync(log) && readFileSync(log, "utf8").includes("ready") }),
      Killed,
    );
    assert.deepEqual(
      [await states(), runs()],
      [
        ["FAILED", "PENDING"],
        [2, 1],
      ],
    );
    writeFileSync(gate, "");
    assert.deepEqual(
      [await states(), runs()],
      [
        ["SUCCESS", "SUCCESS"],
        [2, 2],
      ],
    );
    assert.equal(
      readFileSync(log, "utf8").split("\n")[0],
      `reinstall ${names[0]} ${lab.args(names[0]!).interfaces[0].ip.split("/")[0]}`,
    );
  });

  it("canaries one member, and removing the override runs nothing", async () => {
    const { id, names, states, pool } = await rack(2, { rerunOnChange: true });
    await states();
    pool.overrides = { [names[1]!]: { revision: "canary", template: `${id}-wipe` } };
    await states();
    delete pool.overrides;
    await states();
    assert.deepEqual(names.map(lab.actions), [["install"], ["install", "wipe"]]);
  });

  it("wipes a member whose row is removed, and only then deletes its Hardware", async () => {
    const { id, names, states, pool, machines, stack, program } = await rack(2);
    pool.onRelease = { template: `${id}-wipe` };
    await states();
    delete machines[names[0]!];
    await stack.up(program, { preview: true });
    assert.ok(
      stack.warnings.includes(
        `${names[0]}: will be released (no longer a member), will run ${id}-wipe, will be powered off. Its disk holds ${id}`,
      ),
    );
    assert.deepEqual(await states(), ["SUCCESS"]);
    assert.deepEqual(
      [names.map(lab.actions), lab.sandbox.power(names[0]!)],
      [[["install", "wipe"], ["install"]], "off"],
    );
    assert.equal(await lab.exists(`${TINK}/hardware/${names[0]}`), false);
  });

  it("installs a machine again that was wiped by an up that was then killed", async () => {
    const { id, names, states, pool, stack, program } = await rack(2);
    pool.onRelease = { template: `${id}-wipe`, powerOff: false };
    await states();
    const saved = new Map(stack.state);
    await stack.up({ ...program, pools: { p: { ...pool, exclude: [names[0]] } } });
    stack.state = saved;
    await states();
    assert.deepEqual(lab.actions(names[0]!), ["install", "wipe", "install"]);
  });

  it("does not adopt a machine again that it has wiped", async () => {
    const { id, names, states, pool, stack, program } = await rack(2);
    Object.assign(pool, { adopt: names, onRelease: { template: `${id}-wipe`, powerOff: false } });
    await states();
    await stack.up({ ...program, pools: { p: { ...pool, exclude: [names[0]] } } });
    assert.match((await stack.up(program)).p!.refusal, /was wiped when it was released/);
    pool.adopt = [];
    await states();
    assert.deepEqual(names.map(lab.actions), [["wipe", "install"], []]);
  });

  it("moves a machine to another pool only in an up whose preview says so", async () => {
    const { id, names, machines, pool, stack, program, runs } = await rack(3, { selector: { side: "a" } });
    Object.assign(pool, { onRelease: { template: `${id}-wipe`, powerOff: false } });
    program.pools.later = { ...pool, selector: { side: "b" }, after: ["p"] };
    names.forEach((name, index) => (machines[name].labels.side = index < 2 ? "a" : "b"));
    await stack.up(program);
    machines[names[0]!].labels.side = "b";
    await stack.up(program);
    assert.deepEqual(runs(), [2, 1, 1]);
    await stack.up(program, { preview: true });
    assert.match(stack.messages.join(), new RegExp(`${names[0]}: will run`));
  });

  it("keeps each record with its machine when rows are renumbered", async () => {
    const { names, machines, states, runs } = await rack(2);
    await lab.sandbox.fault(names[1]!, "action-fails");
    await states();
    await lab.sandbox.fault(names[1]!, "none");
    machines[`${names[1]}-b`] = machines[names[1]!];
    machines[names[1]!] = machines[names[0]!];
    delete machines[names[0]!];
    assert.deepEqual(
      [await states(), runs()],
      [
        ["SUCCESS", "SUCCESS"],
        [1, 2],
      ],
    );
  });

  it("brings in a spare for a dead machine without waiting for its BMC", async () => {
    const { names, pool, stack, program } = await rack(2, { replicas: 1, onRelease: {} });
    await stack.up(program);
    await lab.sandbox.fault(names[0]!, "bmc-down");
    pool.exclude = [names[0]];
    const replacing = stack.up(program);
    await eventually(() => lab.actions(names[1]!).length, "the spare");
    assert.ok(!stack.messages.some((line) => line.includes("not powered off")));
    assert.deepEqual(Object.keys((await replacing).p!), [names[1]]);
  });

  it("runs nothing when it is renamed, or when all passwords change", async () => {
    const { states, pool, stack, program, machines, runs } = await rack(3, { replicas: 2, onRelease: {} });
    await states();
    for (const machine of Object.values<any>(machines)) machine.bmc.password += "-new";
    const results = await stack.up({ ...program, pools: { renamed: pool } });
    assert.deepEqual(
      [Object.values(results.renamed!).map(({ succeeded }) => succeeded), runs()],
      [
        [true, true],
        [1, 1, 0],
      ],
    );
    assert.ok(!stack.writes.some((write) => write.includes("/jobs")));
  });

  it("asks a person to boot a machine that has no BMC", async () => {
    const name = lab.fresh();
    const stack = new Stack(lab.sandbox.kubeconfig);
    const running = stack.up({
      hardware: { [name]: lab.args(name, { bmc: undefined }) },
      templates: { manual: steps("a") },
      pools: { p: { members: [name], template: "manual" } },
    });
    await eventually(() => stack.messages.some((line) => line.startsWith(`${name}: boot it`)), "the request");
    await lab.sandbox.press(name);
    assert.ok((await running).p![name]!.succeeded);
  });

  it("saves a Task on machines that are off, and still boots one that was on after all", async () => {
    const names = Array.from({ length: 12 }, () => lab.fresh());
    const stack = new Stack(lab.sandbox.kubeconfig);
    const base = {
      inventories: { r: { machines: Object.fromEntries(names.map((name) => [name, lab.args(name)])) } },
      templates: { big: steps("a") },
    };
    await stack.up(base);
    const isSeenOff = async (name: string) =>
      (await lab.sandbox.api("GET", `/apis/bmc.tinkerbell.org/v1alpha1/namespaces/tink-system/machines/bmc-${name}`))
        .status?.powerState === "off";
    for (const name of names) await eventually(() => isSeenOff(name), "Rufio's first look");
    for (const name of names.slice(-3)) await lab.sandbox.setPower(name, "on");
    const pools = {
      p: { inventory: "r", template: "big", bootOptions: { bootFromDisk: false }, timeouts: { boot: "8s" } },
    };
    const results = Object.values((await stack.up({ ...base, pools })).p!);
    assert.deepEqual(
      results.map(({ error }) => error),
      names.map(() => undefined),
    );
    assert.deepEqual(
      names.map(lab.actions),
      names.map(() => ["a"]),
    );
  });
});
