import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { attempts } from "../../provider/kube/retry";
import { LeapingClock } from "../support/clock";
import { singleOn } from "../support/rack";
import { BMC, eventually, NETBOOT, useSandbox } from "../support/sandbox";

const [SECOND, MINUTE] = [1000, 60_000];
const MARGIN = 10 * SECOND;

describe("attempts", () => {
  async function timesOf(pace: object, stop?: AbortController) {
    let now = 0;
    const clock = { now: () => now, sleep: async (milliseconds: number) => void (now += milliseconds) };
    const times = [];
    for await (const attempt of attempts(clock, { pause: 100, ...pace, signal: stop?.signal })) {
      times.push(now);
      if (attempt === 3) stop?.abort();
    }
    return times;
  }

  it("doubles the pause up to the longest, and makes the last attempt at the deadline", async () => {
    assert.deepEqual(await timesOf({ longest: 400, deadline: 1200 }), [0, 100, 300, 700, 1100, 1200]);
  });

  it("ends at the signal", async () => {
    assert.deepEqual(await timesOf({}, new AbortController()), [0, 100, 200]);
  });
});

describe("each step's default deadline", () => {
  const lab = useSandbox({ machines: 8, asAdministrator: true });

  /** Starts a run, and once it `isWaiting` shows that it ends after `limit`, and not before. */
  async function timesOut(name: string, workflow: object, isWaiting: () => unknown, limit: number) {
    const clock = new LeapingClock();
    const { up, stack } = singleOn(lab, name, workflow);
    let result: any;
    const running = up({ clock }).then((ended) => (result = ended));
    await eventually(isWaiting, "the step");
    await sleep(300);
    clock.leap(limit - MARGIN);
    await sleep(300);
    assert.deepEqual([result, (await lab.record(name)).run.result?.effect === "none"], [undefined, false]);
    clock.leap(2 * MARGIN);
    await eventually(async () => result ?? (await lab.record(name)).run?.result, "the step's end", 5000);
    // Cleaning up has deadlines too.
    await eventually(() => (clock.leap(5 * SECOND), result), "the run's end");
    await running;
    assert.deepEqual([result.succeeded, await lab.netbootOpen(name)], [false, false]);
    return `${result.error}\n${stack.warnings.join("\n")}`;
  }
  const isAt = (name: string, step: string) => async () =>
    (await lab.record(name).catch(() => null))?.run?.step === step;
  const hasJob = (name: string) => async () => (await lab.jobs(name)).length > 0;

  it("waits 20 minutes for the installer", async () => {
    const name = lab.fresh();
    const error = await timesOut(name, { bootOptions: { toggleAllowNetboot: true } }, isAt(name, "wait"), 20 * MINUTE);
    assert.match(error, /^waiting for the installer: the machine did not call in .* within 20m/);
  });

  it("waits for the actions as long as timeouts.run says", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "action-hangs");
    const error = await timesOut(name, { timeouts: { run: "3h" } }, isAt(name, "install"), 180 * MINUTE);
    assert.match(error, /^installing: action "install" is still running after 3h/);
  });

  describe("without Rufio", () => {
    before(async function () {
      if (process.env.TINKERBELL_BINARY) this.skip();
      await lab.sandbox.stopProcess("rufio");
    });

    /** As if Rufio had begun the machine's Job, and the BMC hung. */
    const hangs = (name: string) => async () => {
      const [job] = await lab.jobs(name);
      const status = { conditions: [{ type: "Running", status: "True" }] };
      return job && lab.sandbox.api("PATCH", `${BMC}/jobs/${job.metadata.name}/status`, { status });
    };

    it("gives it 30 seconds to pick a Job up", async () => {
      const name = lab.fresh();
      const error = await timesOut(name, { bootOptions: NETBOOT }, hasJob(name), 30 * SECOND);
      assert.match(error, /^powering on: Rufio has not picked up/);
    });

    it("gives the power cycle 10 minutes", async () => {
      const name = lab.fresh();
      const error = await timesOut(name, { bootOptions: NETBOOT }, hangs(name), 10 * MINUTE);
      assert.match(error, /^powering on: the BMC did not finish Job .* within timeouts.bmc/);
    });

    it("gives the boot from disk 10 minutes", async () => {
      const name = await lab.inInstaller();
      const error = await timesOut(name, { bootOptions: { bootFromDisk: true } }, hangs(name), 10 * MINUTE);
      assert.match(error, /^rebooting: it is installed, but the BMC did not finish Job/);
    });

    it("gives the controller 30 seconds to render the rehearsal", async () => {
      await lab.sandbox.stopProcess("tink-controller");
      const name = lab.fresh();
      const error = await timesOut(name, { bootOptions: NETBOOT }, isAt(name, "rehearse"), 30 * SECOND);
      assert.match(error, /^checking: the Tink controller has not rendered/);
    });
  });
});
