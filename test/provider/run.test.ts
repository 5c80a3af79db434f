import assert from "node:assert/strict";
import { ALL_BOOT, BMC, CORE, eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";
import { Stack } from "../support/stack";

describe("one run", () => {
  const lab = useSandbox({ machines: 46 });

  function install(name: string, workflow: object, { hardware = {}, template = steps("one", "two") as object } = {}) {
    const stack = new Stack(lab.sandbox.kubeconfig);
    const program = {
      hardware: { [name]: lab.args(name, hardware) },
      templates: { [name]: template },
      workflows: { w: { hardware: name, template: name, ...workflow } as any },
    };
    return { stack, program, up: async () => (await stack.up(program)).w![name]! };
  }
  const ACTIONS = ["action-start", "action-end", "action-start", "action-end"];

  for (let bits = 0; bits < 8; bits++) {
    const [toggleAllowNetboot, oneTimeNetboot, bootFromDisk] = [1, 2, 4].map((bit) => (bits & bit) > 0);
    const bootOptions = { toggleAllowNetboot, oneTimeNetboot, bootFromDisk };
    it(`does just what ${JSON.stringify(bootOptions)} says`, async () => {
      const name = lab.fresh();
      const { stack, up } = install(name, { bootOptions }, { hardware: { allowPXE: !toggleAllowNetboot } });
      const running = up();
      if (!oneTimeNetboot) {
        await eventually(
          () => stack.messages.some((line) => line.startsWith(`${name}: boot it from the network now`)),
          "the request",
        );
        await lab.sandbox.press(name);
      }
      const result = await running;
      assert.equal(result.state, "STATE_SUCCESS", result.error);
      const fromDisk = bootFromDisk ? ["power-off", "power-on", "disk-boot"] : [];
      await eventually(() => lab.events(name).length >= 6 + fromDisk.length, "the last boot");
      assert.deepEqual(lab.events(name), ["power-on", "netboot", ...ACTIONS, ...fromDisk]);
      assert.equal(await lab.netbootOpen(name), !toggleAllowNetboot);
      assert.equal(
        stack.writes.filter((write) => /^POST .*jobs$/.test(write)).length,
        Number(oneTimeNetboot) + Number(bootFromDisk),
      );
      assert.deepEqual(
        result.conditions.map(({ type }) => type),
        [
          "TemplateRenderedSuccess",
          ...(toggleAllowNetboot ? ["ToggleAllowNetbootTrue"] : []),
          ...(oneTimeNetboot ? ["NetbootJobSetupComplete", "NetbootJobRunning", "NetbootJobComplete"] : []),
          ...(toggleAllowNetboot ? ["ToggleAllowNetbootFalse"] : []),
        ],
      );
      const [workflow, ...others] = await lab.workflows(name);
      assert.deepEqual([others, await lab.jobs(name), workflow.spec.bootOptions], [[], [], undefined]);
      assert.equal(
        workflow.status.conditions.some(({ type }: any) => type === "AllowNetbootFalse"),
        toggleAllowNetboot,
      );
    });
  }

  const refused: [string, object, object, RegExp][] = [
    [
      "a netboot that is closed",
      { bootOptions: { oneTimeNetboot: true } },
      {},
      /netboot is closed.*toggleAllowNetboot/,
    ],
    ["a netboot without a BMC", { bootOptions: NETBOOT }, { bmc: undefined }, /oneTimeNetboot: needs a BMC/],
    [
      "a worker that is another machine",
      { bootOptions: NETBOOT, hardwareMap: { device_1: "52:54:00:ff:ff:ff" } },
      {},
      /not this machine/,
    ],
    [
      "a missing BMC Secret",
      { bootOptions: NETBOOT },
      { bmc: { address: "redfish://127.0.0.1:1", secret: "absent" } },
      /Secret tink-system\/absent does not exist/,
    ],
    ["a missing Template", { bootOptions: NETBOOT, template: "absent" }, {}, /no Template absent/],
  ];
  for (const [what, workflow, hardware, message] of refused) {
    it(`refuses ${what}, at preview too`, async () => {
      const name = lab.fresh();
      const { stack, program, up } = install(name, workflow, { hardware });
      await stack.up(program, { preview: true });
      assert.match(stack.refusals.join(), message);
      assert.deepEqual(stack.writes, []);
      assert.match((await up()).error!, message);
      assert.deepEqual([lab.events(name), await lab.netbootOpen(name)], [[], false]);
    });
  }

  it("refuses to switch one of two systems that Rufio cannot tell apart", async () => {
    const [name, other] = [lab.fresh(), lab.fresh()];
    const system = (id: number) => ({
      bmc: { ...lab.args(name).bmc, address: `${lab.args(name).bmc.address}/redfish/v1/Systems/${id}` },
    });
    await install(other, { adopt: [other] }, { hardware: system(2) }).up();
    assert.match(
      (await install(name, { bootOptions: NETBOOT }, { hardware: system(1) }).up()).error!,
      /bmc.systemName: .* has the same BMC/,
    );
  });

  it("fails a template that cannot render before any power event, and quotes none of it", async () => {
    const cases = [
      ["{{ index .Hardware.Disks 7 }}", /index out of range/],
      ["{{ .absent }}", /no entry for key "absent"/],
      ['{{ "a: b: [" }}', /yaml: line \d+/],
    ] as const;
    for (const [expression, message] of cases) {
      const name = lab.fresh();
      const data = `name: t\nglobal_timeout: 9\ntasks:\n- name: t\n  worker: "{{.device_1}}"\n  actions:\n  - name: a\n    image: a\n    timeout: 9\n    environment:\n      KEY: hunter2\n      B: ${expression}\n`;
      const result = await install(name, { bootOptions: NETBOOT }, { template: { data, secret: true } }).up();
      assert.match(result.error!, message);
      assert.doesNotMatch(JSON.stringify([result, await lab.record(name)]), /hunter2/);
      assert.deepEqual([result.templateRendering, lab.events(name), await lab.workflows(name)], ["failed", [], []]);
    }
  });

  it("hands users' text to the action unchanged, and picks the partition", async () => {
    const name = await lab.inInstaller();
    const contents = '{{ .jinja }} {{{ "q" \\ \t\u0085\u2028é😀\n  # a: b\r\n$(x) }} {';
    const write = (disk: number) => ({ writefile: { disk, partition: 2, fsType: "ext4", path: `/${disk}`, contents } });
    const disks = ["/dev/sda", "/dev/nvme0n1", "/dev/disk/by-id/wwn-0x5", "/dev/mmcblk0"];
    await install(name, {}, { hardware: { disks }, template: { actions: [0, 1, 2, 3].map(write) } }).up();
    const files = Object.values(lab.sandbox.files(name));
    assert.deepEqual(
      files.map((file) => file.device),
      ["/dev/sda2", "/dev/nvme0n1p2", "/dev/disk/by-id/wwn-0x5-part2", "/dev/mmcblk0p2"],
    );
    assert.equal(files[0]!.contents, contents);
  });

  it("loses no action of a machine that is already in the installer", async () => {
    const name = await lab.inInstaller();
    const before = lab.events(name).length;
    await install(name, { bootOptions: NETBOOT }).up();
    assert.deepEqual(lab.events(name).slice(before), ["power-off", "power-on", "netboot", ...ACTIONS]);
  });

  it("names a failed action, closes netboot, and runs again at the next up", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "action-fails");
    const { up } = install(name, { bootOptions: ALL_BOOT });
    const result = await up();
    assert.match(result.error!, /action "two" failed/);
    assert.deepEqual([result.state, result.currentAction, await lab.netbootOpen(name)], ["STATE_FAILED", "two", false]);
    assert.ok(!lab.events(name).includes("disk-boot"));
    await lab.sandbox.fault(name, "none");
    assert.ok((await up()).succeeded);
    assert.equal((await lab.workflows(name)).length, 1);
  });

  it("tries a refused password only once", async () => {
    const name = lab.fresh();
    const { stack, up } = install(
      name,
      { bootOptions: NETBOOT },
      { hardware: { bmc: { ...lab.args(name).bmc, password: "wrong-password" } } },
    );
    const { error } = await up();
    assert.match(error!, /^powering on: the BMC refused the password[^\n]*401[^\n]*$/);
    assert.equal(stack.writes.filter((write) => /^POST .*jobs$/.test(write)).length, 1);
    assert.equal(await lab.netbootOpen(name), false);
  });

  it("gives the one useful line for a dead BMC", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "bmc-down");
    const result = await install(name, { bootOptions: NETBOOT }).up();
    const { port } = new URL(lab.args(name).bmc.address);
    assert.match(
      result.error!,
      new RegExp(`cannot be reached[^\n]*:${port}: connect: connection refused[^\n]*tried 4 times`),
    );
    assert.doesNotMatch(result.error!, /:443|16992/);
    assert.ok(result.conditions.some(({ type }) => type === "NetbootJobFailed"));
    assert.deepEqual([await lab.netbootOpen(name), await lab.jobs(name)], [false, []]);
  });

  it("retries a BMC that fails now and then", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "bmc-flaky");
    const result = await install(name, { bootOptions: ALL_BOOT }).up();
    assert.ok(result.succeeded, result.error);
    assert.deepEqual(lab.actions(name), ["one", "two"]);
  });

  it("rides out a BMC that takes its time to power off", async () => {
    const name = lab.fresh();
    await lab.sandbox.setPower(name, "on");
    await lab.sandbox.fault(name, "slow-power-off", 6000);
    const result = await install(name, { bootOptions: ALL_BOOT }).up();
    assert.deepEqual([result.error, lab.actions(name)], [undefined, ["one", "two"]]);
    await eventually(() => lab.events(name).at(-1) === "disk-boot", "the boot");
  });

  it("withdraws the Workflow of a machine that never boots, and the earlier success stands", async () => {
    const name = lab.fresh();
    const { program, up } = install(name, { bootOptions: NETBOOT, revision: "1", timeouts: { boot: "3s" } });
    await up();
    await lab.sandbox.fault(name, "never-boots");
    program.workflows.w.revision = "2";
    const result = await up();
    assert.match(result.error!, /did not call in as 52:54.* within 3s.*UEFI.*DHCP.*NIC.*name servers.*vlan/);
    assert.deepEqual(
      [result.state, await lab.workflows(name), await lab.netbootOpen(name)],
      ["STATE_TIMEOUT", [], false],
    );
    assert.deepEqual(
      lab
        .events(name)
        .filter((event) => event.startsWith("power"))
        .slice(-4),
      ["power-off", "power-on", "power-off", "power-on"],
    );
    program.workflows.w.revision = "1";
    assert.ok((await up()).succeeded);
    assert.deepEqual(lab.actions(name), ["one", "two"]);
  });

  it("leaves a hung action alone, and records its success when it comes", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "action-hangs");
    const { up } = install(name, { bootOptions: { toggleAllowNetboot: true }, timeouts: { run: "1s" } });
    for (const result of [await up(), await up()]) {
      assert.equal(result.state, "STATE_TIMEOUT");
      assert.match(result.error!, /action "one" is still running.*`revision`.*`adopt`/);
    }
    assert.equal(await lab.netbootOpen(name), false);
    await lab.sandbox.fault(name, "none");
    await eventually(async () => /SUCCESS/.test((await lab.workflows(name))[0].status.state), "the Workflow's end");
    assert.ok((await up()).succeeded);
    assert.deepEqual(lab.actions(name), ["one", "two"]);
  });

  it("repeats only the closing when the boot from disk fails", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "bmc-down");
    const { up, program } = install(name, { bootOptions: { bootFromDisk: true }, timeouts: { bmc: "1s" } });
    const result = await up();
    assert.match(result.error!, /^rebooting: it is installed, but/);
    assert.equal(result.succeeded, false);
    await lab.sandbox.fault(name, "none");
    delete program.workflows.w.timeouts;
    assert.ok((await up()).succeeded);
    await eventually(() => lab.events(name).at(-1) === "disk-boot", "the boot");
    assert.deepEqual(lab.actions(name), ["one", "two"]);
  });

  it("removes the Workflow of a secret template once its result is recorded", async () => {
    const name = await lab.inInstaller();
    const { up } = install(name, {}, { template: { ...steps("one"), secret: true } });
    assert.deepEqual((await up()).actions, [{ name: "one", state: "STATE_SUCCESS" }]);
    assert.deepEqual(await lab.workflows(name), []);
    assert.ok((await up()).succeeded);
    assert.deepEqual(lab.actions(name), ["one"]);
  });

  for (const drivenBy of ["provider", "controller"]) {
    for (const fault of ["none", "action-fails"] as const) {
      it(`boots an ISO and ejects it (${drivenBy}, ${fault})`, async () => {
        const name = lab.fresh();
        await lab.sandbox.fault(name, fault);
        const bootOptions = { bootMode: "isoboot", isoURL: "http://127.0.0.1/iso/:macAddress/hook.iso" };
        const result = await install(name, { bootOptions, drivenBy }).up();
        assert.equal(result.succeeded, fault === "none", result.error);
        const inserted = lab.sandbox.events().find((event) => event.machine === name && event.event === "media-insert");
        assert.match(inserted!.detail, /iso\/52-54-00/);
        assert.ok(lab.events(name).includes("iso-boot"));
        assert.deepEqual([lab.sandbox.media(name), await lab.jobs(name)], [undefined, []]);
      });
    }
  }

  it("runs custom BMC actions before and after", async () => {
    const name = lab.fresh();
    const preparingActions = [{ powerAction: "soft" }, { bootDevice: { device: "pxe" } }, { powerAction: "on" }];
    const custombootConfig = { preparingActions, postActions: [{ powerAction: "off" }] };
    const result = await install(name, {
      bootOptions: { toggleAllowNetboot: true, bootMode: "customboot", custombootConfig },
    }).up();
    assert.ok(result.succeeded, result.error);
    assert.deepEqual(lab.events(name), ["power-on", "netboot", ...ACTIONS, "power-off"]);
  });

  it("gives the same outputs when the controller drives, and makes no boot Job itself", async () => {
    const results = [];
    for (const drivenBy of ["provider", "controller"]) {
      const name = lab.fresh();
      const { stack, up } = install(name, { bootOptions: NETBOOT, drivenBy });
      const result = await up();
      results.push({ ...result, conditions: result.conditions.map(({ time: _time, ...condition }) => condition) });
      assert.equal(
        stack.writes.some((write) => /^POST .*jobs$/.test(write)),
        drivenBy === "provider",
      );
      assert.deepEqual(
        [lab.actions(name), await lab.netbootOpen(name), await lab.jobs(name)],
        [["one", "two"], false, []],
      );
    }
    assert.deepEqual(results[1], results[0]);
  });

  it("closes netboot after a failure when the controller drives", async () => {
    for (const [fault, message] of [
      ["action-fails", /action "two" failed/],
      ["bmc-down", /connection refused/],
    ] as const) {
      const name = lab.fresh();
      await lab.sandbox.fault(name, fault);
      const result = await install(name, {
        bootOptions: NETBOOT,
        drivenBy: "controller",
        timeouts: { bmc: "8s" },
      }).up();
      assert.match(result.error!, message);
      assert.deepEqual([await lab.netbootOpen(name), await lab.jobs(name)], [false, []]);
    }
  });

  it("wipes at destroy if asked, and leaves none of our objects", async () => {
    const name = lab.fresh();
    const { stack, program } = install(name, { bootOptions: NETBOOT, onRelease: { template: "wipe", powerOff: true } });
    await stack.up({ ...program, templates: { ...program.templates, wipe: { actions: [{ wipe: { disks: [0] } }] } } });
    await lab.sandbox.fault(name, "action-fails");
    await assert.rejects(stack.destroy(), /action "wipe" failed.*stays held/);
    assert.ok(await lab.record(name));
    await lab.sandbox.fault(name, "none");
    await stack.destroy();
    assert.deepEqual([lab.actions(name), lab.sandbox.power(name)], [["one", "two", "wipe", "wipe"], "off"]);
    const paths = [
      `${TINK}/hardware/${name}`,
      `${TINK}/templates/${name}`,
      `${BMC}/machines/bmc-${name}`,
      `${CORE}/secrets/bmc-${name}-auth`,
    ];
    assert.deepEqual(await Promise.all(paths.map(lab.exists)), [false, false, false, false]);
    assert.deepEqual([await lab.workflows(name), await lab.jobs(name)], [[], []]);
  });

  it("only warns at destroy when the BMC cannot power off", async () => {
    const name = await lab.inInstaller();
    const { stack, up } = install(name, { onRelease: { powerOff: true } });
    await up();
    await lab.sandbox.fault(name, "bmc-down");
    await stack.destroy();
    assert.match(stack.messages.join("\n"), /released, but not powered off/);
    assert.equal(await lab.exists(`${TINK}/hardware/${name}`), false);
  });
});
