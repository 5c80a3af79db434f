import assert from "node:assert/strict";
import { findOnPath } from "../../sandbox/child";
import { singleOn } from "../support/rack";
import { ALL_BOOT, BMC, useSandbox } from "../support/sandbox";

(findOnPath("ipmitool") ? describe : describe.skip)("a site that has turned IPMI off", () => {
  const lab = useSandbox({ machines: 2, slowIpmi: true });

  it("installs a Redfish machine without waiting for ipmitool", async () => {
    const name = lab.fresh();
    // Waiting for ipmitool, one power cycle takes Rufio about a minute.
    const { up } = singleOn(lab, name, { bootOptions: ALL_BOOT, timeouts: { bmc: "30s" } });
    assert.deepEqual([(await up()).error, lab.actions(name)], [undefined, ["install"]]);
  });

  it("leaves IPMI as it is on a BMC Machine that it adopts", async () => {
    const name = lab.fresh();
    const connection = { host: "127.0.0.1", insecureTLS: true, providerOptions: { ipmitool: { cipherSuite: "17" } } };
    await lab.sandbox.api("POST", `${BMC}/machines`, {
      apiVersion: "bmc.tinkerbell.org/v1alpha1",
      kind: "Machine",
      metadata: { name: `bmc-${name}` },
      spec: { connection },
    });
    const { stack, program } = singleOn(lab, name);
    await stack.up({ hardware: program.hardware });
    const { spec } = await lab.sandbox.api("GET", `${BMC}/machines/bmc-${name}`);
    assert.deepEqual(spec.connection.providerOptions.ipmitool, { cipherSuite: "17" });
  });
});
