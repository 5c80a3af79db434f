import assert from "node:assert/strict";
import { createServer } from "node:net";
import { QUICK, rackOf, singleOn } from "../support/rack";
import { ALL_BOOT, eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";
import { Killed, Stack } from "../support/stack";

const CLUSTER_API = { "v1alpha1.tinkerbell.org/ownerName": "capi" };

describe("no disk is erased unasked", () => {
  const lab = useSandbox({ machines: 46 });
  const label = (name: string, labels: object) =>
    lab.sandbox.api("PATCH", `${TINK}/hardware/${name}`, { metadata: { labels } });
  const deleteHardware = (names: string[]) =>
    Promise.all(names.map((name) => lab.sandbox.api("DELETE", `${TINK}/hardware/${name}`)));

  describe("when an edit is undone", () => {
    it("gives a machine back its place after a mistyped label, fewer replicas, or exclude", async () => {
      const { id, names, machines, pool, states, runs } = await rackOf(lab, 3);
      pool.selector = { rack: id };
      await states();
      const edits = [
        (on: boolean) => (machines[names[0]!].labels.rack = on ? "typo" : id),
        (on: boolean) => (pool.replicas = on ? 1 : 3),
        (on: boolean) => Object.assign(pool, { replicas: undefined, exclude: on ? [names[1]] : [] }),
      ];
      for (const edit of edits) {
        edit(true);
        assert.ok((await states()).length < 3);
        edit(false);
        assert.deepEqual(
          [await states(), runs()],
          [
            ["SUCCESS", "SUCCESS", "SUCCESS"],
            [1, 1, 1],
          ],
        );
      }
    });

    it("shuts a released machine down softly, keeps other pools off it, and switches it on when it returns", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 1, { onRelease: {} });
      const name = names[0]!;
      await stack.up(program);
      await stack.up({ ...program, pools: { p: { ...pool, replicas: 0 } } });
      assert.equal(lab.sandbox.events().findLast((event) => event.machine === name)!.detail, "GracefulShutdown");
      const { other } = await stack.up({ ...program, pools: { p: { ...pool, replicas: 0 }, other: pool } });
      assert.match(other!.refusal, /may hold someone's data: its disk holds rack-\d+ of MachinePool "p"/);
      assert.ok((await stack.up(program)).p![name]!.succeeded);
      assert.deepEqual([lab.sandbox.power(name), runs()], ["on", [1]]);
      await stack.up(program);
      assert.deepEqual(stack.changed, []);
    });

    it("refuses a row that was cut off and put back, until adopt names it, which switches it on", async () => {
      const { names, machines, pool, program, stack, runs } = await rackOf(lab, 2, { onRelease: {} });
      const [name, row] = [names[1]!, machines[names[1]!]];
      await stack.up(program);
      delete machines[name];
      await stack.up(program);
      assert.deepEqual([await lab.exists(`${TINK}/hardware/${name}`), lab.sandbox.power(name)], [false, "off"]);
      machines[name] = row;
      assert.match((await stack.up(program)).p!.refusal, /when its record was lost.*`adopt`.*`overwrite`/);
      pool.adopt = [name];
      assert.ok((await stack.up(program)).p![name]!.adopted);
      assert.deepEqual([runs(), lab.sandbox.power(name)], [[1, 1], "on"]);
    });

    it("gives a removed Workflow its machine back, and no other", async () => {
      const { name, stack, program, workflow, up } = singleOn(lab, await lab.inInstaller());
      await up();
      await stack.up({ ...program, workflows: {} });
      assert.match(
        (await stack.up({ ...program, workflows: { other: workflow } })).other![name]!.error!,
        /may hold someone's data/,
      );
      assert.deepEqual([(await up()).succeeded, lab.actions(name)], [true, ["install"]]);
    });

    it("drops a reinstall whose Workflow was deleted and whose revision was taken back", async () => {
      for (const isKilled of [false, true]) {
        const { name, workflow, up } = singleOn(lab, await lab.inInstaller(), { revision: "1" });
        await up();
        await lab.sandbox.setPower(name, "off");
        workflow.revision = "2";
        const isWaiting = async () => (await lab.record(name)).run?.step === "wait";
        let kill = false;
        const waiting = up({ killWhen: () => kill }).catch((error) => assert.ok(error instanceof Killed));
        await eventually(isWaiting, "the Workflow");
        kill = isKilled;
        if (isKilled) await waiting;
        await lab.sandbox.api("DELETE", `${TINK}/workflows/${(await lab.workflows(name))[0].metadata.name}`);
        await waiting;
        workflow.revision = "1";
        await lab.sandbox.fault(name, "in-installer");
        // After a kill, nobody can know that it had not run in between.
        assert.deepEqual([(await up()).succeeded, lab.actions(name)], [!isKilled, ["install"]]);
      }
    });
  });

  describe("when an up is killed while it waits for the installer", () => {
    async function killedWhileWaiting(name: string, up: (options: object) => Promise<unknown>) {
      await lab.sandbox.setPower(name, "off");
      let kill = false;
      const waiting = up({ killWhen: () => kill }).catch((error) => assert.ok(error instanceof Killed));
      await eventually(async () => (await lab.record(name).catch(() => null))?.run?.step === "wait", "the Workflow");
      kill = true;
      await waiting;
    }

    it("calls the run off once overwrite is taken back, though the machine is refused", async () => {
      const { name, program, stack, up, workflow } = singleOn(lab, await lab.inInstaller());
      await up();
      program.workflows = { other: { ...workflow, template: `${name}-wipe`, overwrite: [name] } };
      await killedWhileWaiting(name, up);
      program.workflows.other.overwrite = [];
      await up({ preview: true });
      assert.deepEqual(stack.refusals, []);
      assert.match(stack.warnings.join(), /will call off the waiting run/);
      await up().catch(() => undefined);
      await lab.sandbox.fault(name, "in-installer");
      assert.deepEqual([(await lab.record(name)).run, lab.actions(name)], [undefined, ["install"]]);
      assert.ok((await lab.workflows(name)).every(({ status }) => status.state === "STATE_SUCCESS"));
    });

    it("calls the run off when the selection has gone wrong", async () => {
      const { names, pool, program, stack } = await rackOf(lab, 1);
      await killedWhileWaiting(names[0]!, (options) => stack.up(program, options));
      pool.selector = { rack: "typo" };
      await stack.up(program).catch(() => undefined);
      assert.deepEqual(await lab.workflows(names[0]!), []);
    });
  });

  describe("when a machine is serving", () => {
    it("refuses it, at preview once Rufio has seen it on, until overwrite names it", async () => {
      const { name, stack, workflow, up } = singleOn(lab, lab.fresh(), { bootOptions: NETBOOT });
      await lab.sandbox.fault(name, "serving");
      const events = lab.events(name);
      await up({ preview: true });
      assert.match(stack.warnings.join(), /shows an SSH banner/);
      assert.match((await up()).error, /SSH banner.*`adopt`.*`overwrite`/);
      await eventually(
        async () => (await up({ preview: true }), /SSH banner/.test(stack.refusals.join())),
        "the preview's refusal",
      );
      assert.deepEqual(lab.events(name), events);
      workflow.overwrite = [name];
      assert.deepEqual([(await up()).succeeded, lab.actions(name)], [true, ["install"]]);
    });

    it("takes a spare in its place", async () => {
      const { names, stack, program, runs } = await rackOf(lab, 2, { replicas: 1 });
      await lab.sandbox.fault(names[0]!, "serving");
      assert.deepEqual([Object.keys((await stack.up(program)).p!), runs()], [[names[1]], [0, 1]]);
    });

    it("only warns if the banner is another machine's", async () => {
      const { name, stack, program, up } = singleOn(lab, lab.fresh(), { bootOptions: NETBOOT });
      const squatter = createServer((socket) => socket.on("error", () => undefined).end("SSH-2.0-other\r\n"));
      await new Promise<void>((resolve) => squatter.listen(0, lab.args(name).interfaces[0].ip.split("/")[0], resolve));
      program.hardware[name].sshPort = (squatter.address() as any).port;
      const result = await up().finally(() => squatter.close());
      assert.ok(result.succeeded, result.error);
      assert.match(stack.warnings.join(), /another machine has that address/);
    });
  });

  describe("when the management cluster forgets", () => {
    it("keeps members, and spares that adopt or Cluster API had marked, after a rebuild", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 4, { replicas: 1 });
      pool.adopt = names.slice(0, 2);
      await stack.up(program);
      await label(names[2]!, CLUSTER_API);
      pool.adopt = [];
      await stack.up(program);
      await deleteHardware(names);
      pool.replicas = 2;
      assert.deepEqual(
        [Object.keys((await stack.up(program)).p!), runs()],
        [
          [names[0], names[3]],
          [0, 0, 0, 1],
        ],
      );
    });

    it("keeps a pool that is renamed just after a rebuild off the machines of its former name", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 2, { replicas: 2 });
      await stack.up(program);
      await deleteHardware(names);
      const renamed = { ...program, pools: { q: { ...pool, adopt: [] as string[] } } };
      for (const attempt of [1, 2]) {
        await stack.up(renamed).catch(() => undefined);
        assert.deepEqual([attempt, runs()], [attempt, [1, 1]]);
      }
      renamed.pools.q.adopt = names;
      assert.deepEqual([Object.keys((await stack.up(renamed)).q!), runs()], [names, [1, 1]]);
    });

    it("keeps a pool off another's members after a rebuild, whichever comes first", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 2, { replicas: 1 });
      await stack.up({ ...program, pools: { p: { ...pool, exclude: [names[0]] } } });
      const pools = { rest: { ...pool, replicas: undefined }, p: { ...pool, late: true } };
      await stack.up({ ...program, pools: { ...pools, p: pool } });
      await deleteHardware(names);
      await stack.up({ ...program, pools });
      assert.deepEqual(runs(), [1, 1]);
    });

    it("takes no revision for new after a restore, and closes the run that came back with it", async () => {
      const { name, workflow, up } = singleOn(lab, await lab.inInstaller(), {
        revision: "1",
        bootOptions: { toggleAllowNetboot: true },
      });
      await up();
      await lab.sandbox.fault(name, "action-hangs");
      workflow.revision = "2";
      const running = up();
      await eventually(() => lab.actions(name).length === 2, "the action");
      const { metadata, spec } = await lab.hardware(name);
      await lab.sandbox.fault(name, "none");
      await running;
      await lab.sandbox.api("PATCH", `${TINK}/hardware/${name}`, {
        metadata: { annotations: metadata.annotations },
        spec,
      });
      assert.deepEqual(
        [(await up()).succeeded, lab.actions(name).length, await lab.netbootOpen(name)],
        [true, 2, false],
      );
    });
  });

  it("does not run again when the last action never reported, until revision or adopt says so", async () => {
    const { name, workflow, up } = singleOn(lab, await lab.inInstaller(), {
      bootOptions: NETBOOT,
      timeouts: { run: "1s" },
    });
    await lab.sandbox.fault(name, "last-action-silent");
    assert.match((await up()).error, /may be working.*`revision`.*`adopt`/);
    // What the controller does once it notices.
    const [{ metadata, status }] = await lab.workflows(name);
    const timeout = status.state.replace("RUNNING", "TIMEOUT");
    await lab.sandbox.api("PATCH", `${TINK}/workflows/${metadata.name}/status`, { status: { state: timeout } });
    const events = lab.events(name);
    for (const result of [await up(), await up()]) assert.match(result.error, /may be working/);
    workflow.adopt = [name];
    assert.deepEqual([(await up()).adopted, lab.events(name)], [true, events]);
  });

  it("wipes nothing when only its Lease is replaced, and still wipes at destroy", async () => {
    const name = await lab.inInstaller();
    const { stack, up } = singleOn(lab, name, { onRelease: { template: `${name}-wipe` } });
    await up();
    await up({ replace: ["Lease"], target: ["Lease/Workflow/w"], preview: true });
    assert.match(stack.messages.join(), new RegExp(`${name}: will stay as before`));
    await up({ replace: ["Lease"], target: ["Lease/Workflow/w"] });
    assert.deepEqual(lab.actions(name), ["install"]);
    await stack.destroy();
    assert.deepEqual(lab.actions(name), ["install", "wipe"]);
  });

  describe("when a resource is declared after an await", () => {
    it("takes nothing from it if it is protected", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 2, { replicas: 1, protect: true, late: true });
      await stack.up(program);
      const { early, p } = await stack.up({
        ...program,
        pools: { p: pool, early: { ...pool, late: false, protect: false } },
      });
      assert.deepEqual([Object.keys(p!), Object.keys(early!), runs()], [[names[0]], [names[1]], [1, 1]]);
    });

    it("lets it keep its machine, and fails", async () => {
      const { names, pool, program, stack, runs } = await rackOf(lab, 2, {
        replicas: 1,
        late: true,
        rerunOnChange: true,
      });
      await stack.up(program);
      const { p } = await stack.up({
        ...program,
        pools: { p: pool, early: { ...pool, late: false, hardwareMap: { a: "b" } } },
      });
      assert.match(p!.refusal, /"early".* took it over as if this resource had been renamed/);
      assert.deepEqual([Object.keys((await stack.up(program)).p!), runs()], [[names[0]], [1, 0]]);
    });
  });

  it("leaves a member alone once Cluster API has claimed it, though overwrite has long named it", async () => {
    const { names, pool, program, stack } = await rackOf(lab, 1, { onRelease: {} });
    pool.overwrite = names;
    await stack.up(program);
    await label(names[0]!, CLUSTER_API);
    const events = lab.events(names[0]!);
    pool.revision = "2";
    assert.match((await stack.up(program)).p!.refusal, /Cluster API has claimed it/);
    await stack.destroy();
    assert.deepEqual(lab.events(names[0]!), events);
  });

  describe("when two states have one name", () => {
    it("releases and deletes only what its own state lists", async () => {
      const racks = [await rackOf(lab, 1), await rackOf(lab, 1)];
      const stacks = racks.map(() => new Stack(lab.sandbox.kubeconfig, "twins"));
      for (const [index, { id, program, pool }] of racks.entries()) {
        pool.onRelease = { template: `${id}-wipe`, powerOff: false };
        await stacks[index]!.up(program);
      }
      await stacks[1]!.destroy();
      assert.deepEqual(
        racks.map(({ runs }) => runs()),
        [[1], [2]],
      );
      await stacks[0]!.up(racks[0]!.program);
      assert.deepEqual(stacks[0]!.changed, []);
    });

    it("takes a machine back after a lost state, with a warning, and then refuses the old state", async () => {
      const { id, names, program, pool, runs } = await rackOf(lab, 1);
      pool.onRelease = { ...QUICK.onRelease, template: `${id}-wipe` };
      const [old, fresh] = [1, 2].map(() => new Stack(lab.sandbox.kubeconfig, "lost")) as [Stack, Stack];
      await old.up(program);
      assert.ok((await fresh.up(program)).p![names[0]!]!.succeeded);
      assert.match(fresh.warnings.join(), new RegExp(`${names[0]}: will be taken back`));
      await assert.rejects(old.up(program), /belongs to .*another state of that name/);
      await old.destroy();
      assert.deepEqual([runs(), (await fresh.up(program)).p![names[0]!]!.succeeded], [[1], true]);
    });
  });

  it("starts afresh after a pool's destroy, and warns of what each run erases", async () => {
    const { id, names, program, stack, runs, pool } = await rackOf(lab, 1, {
      bootOptions: ALL_BOOT,
      onRelease: {},
      revision: "1",
    });
    program.templates[id] = { actions: [{ image2disk: { url: "http://127.0.0.1/a.raw" } }] };
    await stack.up(program);
    await stack.up({ ...program, pools: { p: { ...pool, revision: "2" } } }, { preview: true });
    assert.deepEqual(stack.warnings, [
      `${names[0]}: will be reinstalled with ${id} (\`revision\` is new), which erases its disk. That holds ${id} at revision 1`,
    ]);
    await stack.destroy();
    await stack.up(program, { preview: true });
    assert.match(stack.warnings.join(), /\(first run\), which erases its disk. That holds nothing that we know of/);
    assert.deepEqual([(await stack.up(program)).p![names[0]!]!.succeeded, runs()], [true, [2]]);
  });

  it("switches nothing for a template that does not render, or whose second task is another machine's", async () => {
    const task = (name: string, worker: string) =>
      `  - name: ${name}\n    worker: ${worker}\n    actions:\n      - name: ${name}\n        image: a\n        timeout: 9\n`;
    const own = '"{{ (index .Hardware.Interfaces 0).DHCP.MAC }}"';
    const cases: [string, RegExp | undefined][] = [
      [task("a", '"{{.device_1}}"').replace("        image", "       image"), /cannot be rendered: yaml/],
      [
        task("a", own) + task("b", '"{{ printf "52:54:00:ff:ff:%s" "01" }}"'),
        /task 2's worker was rendered as 52:54:00:ff:ff:01/,
      ],
      [task("a", '"{{.device_1}}"') + task("b", '"52:54:00:ff:ff:01"'), /task 2's worker is not this machine/],
      [task("a", own), undefined],
    ];
    for (const [tasks, message] of cases) {
      const { name, program, up } = singleOn(lab, await lab.inInstaller(), { bootOptions: message && NETBOOT });
      program.templates[name] = { data: `name: t\nglobal_timeout: 9\ntasks:\n${tasks}` };
      const events = lab.events(name);
      const { error } = await up();
      if (message) assert.deepEqual([message.test(error), lab.events(name)], [true, events], error);
      else assert.deepEqual([error, lab.actions(name)], [undefined, ["a"]]);
    }
    const { items } = await lab.sandbox.api("GET", `${TINK}/templates`);
    assert.deepEqual(
      items.filter(({ metadata }: any) => metadata.name.endsWith("rehearsal")),
      [],
    );
  });

  it("puts only that machine out of reach when a record cannot be read", async () => {
    const { names, pool, program, stack, runs } = await rackOf(lab, 2);
    await stack.up({ ...program, pools: {} });
    const annotations = { "pulumi-tinkerbell/record": '{"version":3}' };
    await lab.sandbox.api("PATCH", `${TINK}/hardware/${names[0]}`, { metadata: { annotations } });
    assert.deepEqual([Object.keys((await stack.up(program)).p!), runs()], [[names[1]], [0, 1]]);
    const { w } = await stack.up({
      ...program,
      workflows: { w: { hardware: names[0], template: pool.template, overwrite: [names[0]] } },
      templates: { [pool.template]: steps("install") },
    });
    assert.match(w![names[0]!]!.error!, /damaged, or from a newer/);
    await stack.destroy();
    assert.deepEqual([runs(), await lab.record(names[0]!)], [[0, 1], { version: 3 }]);
  });
});
