import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Sandbox, startSandbox } from "../../sandbox";
import { findOnPath } from "../../sandbox/child";
import { eventually } from "../support/sandbox";
import { register, runJob } from "./support";

describe("a sandbox with slow IPMI", () => {
  let sandbox: Sandbox;
  before(async function () {
    if (!findOnPath("ipmitool")) this.skip();
    this.timeout(900_000);
    sandbox = await startSandbox({ machines: 1, slowIpmi: true });
  });
  after(() => sandbox?.stop());

  it("has Rufio wait for the real ipmitool, and then switch the machine through Redfish", async () => {
    await register(sandbox, "node-1", false);
    const job = runJob(sandbox, "node-1", [{ powerAction: "on" }], 100_000);
    const waiting = () =>
      execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
        .split("\n")
        .find((line) => line.startsWith(`${findOnPath("ipmitool")} `));
    assert.match(await eventually(waiting, "ipmitool"), /-H 127\.0\.0\.1 -p (?!623 )\d+ /);
    assert.deepEqual([await job, sandbox.power("node-1")], ["Completed", "on"]);
  });
});
