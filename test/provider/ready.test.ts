import assert from "node:assert/strict";
import { once } from "node:events";
import { AddressInfo, createServer } from "node:net";
import { rackOf, singleOn } from "../support/rack";
import { ALL_BOOT, eventually, useSandbox } from "../support/sandbox";

describe("ready", () => {
  const lab = useSandbox({ machines: 8 });
  const timeouts = { ready: "2s" };

  it("fails a machine that never answers, and then waits again without reinstalling", async () => {
    const name = lab.fresh();
    await lab.sandbox.fault(name, "no-ssh");
    const { up } = singleOn(lab, name, { bootOptions: ALL_BOOT, ready: "ssh", timeouts });
    for (const result of [await up(), await up()]) {
      assert.deepEqual([result.succeeded, result.ready], [false, false]);
      assert.match(result.error, /^waiting for the OS: .*nothing answered at 127\.1\.0\.\d+, port \d+ within 2s/);
    }
    await lab.sandbox.fault(name, "none");
    const result = await up();
    assert.deepEqual([result.succeeded, result.ready, lab.actions(name)], [true, true, ["install"]]);
  });

  it("by default stops a rolling change at the first machine that does not come back", async () => {
    const { names, pool, program, stack, runs } = await rackOf(lab, 2, {
      bootOptions: ALL_BOOT,
      revision: "1",
      timeouts,
    });
    const up = async () =>
      Object.values((await stack.up(program)).p!).map(({ succeeded, ready }) => [succeeded, ready]);
    assert.deepEqual(await up(), [
      [true, undefined],
      [true, undefined],
    ]);
    await eventually(() => names.every((name) => lab.events(name).at(-1) === "disk-boot"), "the systems");
    pool.revision = "2";
    const rolling = up();
    await eventually(() => lab.events(names[0]!).at(-1) !== "disk-boot", "the power cycle");
    await lab.sandbox.fault(names[0]!, "no-ssh");
    assert.deepEqual(
      [(await rolling)[0], runs()],
      [
        [false, false],
        [2, 1],
      ],
    );
    pool.revision = "3";
    await up();
    assert.deepEqual(runs(), [3, 1]);
    await lab.sandbox.fault(names[0]!, "none");
    pool.timeouts = {};
    assert.deepEqual(
      [await up(), runs()],
      [
        [
          [true, true],
          [true, true],
        ],
        [3, 2],
      ],
    );
  });

  it("takes no answer for the new system's unless the machine has restarted", async () => {
    const name = await lab.inInstaller();
    const installer = createServer((socket) => socket.end()).listen(0, lab.args(name).interfaces[0].ip.split("/")[0]);
    await once(installer, "listening");
    const { port } = installer.address() as AddressInfo;
    try {
      const { up, workflow } = singleOn(lab, name, { ready: { port }, timeouts });
      assert.match((await up()).error, /not seen to restart.*`adopt`/);
      workflow.adopt = [name];
      assert.deepEqual([(await up()).succeeded, lab.actions(name)], [true, ["install"]]);
    } finally {
      installer.close();
    }
  });
});
