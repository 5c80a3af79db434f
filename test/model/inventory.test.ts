import assert from "node:assert/strict";
import { assembleInventory, readInventory } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const machine = (n: number, more = {}) => ({ interfaces: [{ mac: `52:54:00:00:00:0${n}` }], ...more });
const assemble = (args: object) => assembleInventory(args, "tink-system");
const login = { username: "admin", password: "hunter2" };

describe("assembleInventory", () => {
  it("lays overrides over the machine, and the machine over defaults", () => {
    const { a, constructor } = assemble({
      defaults: { labels: { site: "x", rack: "1", type: "spare" }, bmc: login },
      machines: {
        a: machine(1, { labels: { rack: "2", type: "cp" }, bmc: { address: "10.0.0.1" } }),
        constructor: machine(2),
      },
      overrides: { a: { labels: { type: "worker" }, bmc: { password: "other" }, namespace: "lab" } },
    });
    assert.deepEqual(a.labels, { site: "x", rack: "2", type: "worker" });
    assert.deepEqual(a.bmc, { address: "10.0.0.1", username: "admin", password: "other" });
    assert.equal(a.namespace, "lab");
    assert.deepEqual(
      constructor,
      machine(2, { namespace: "tink-system", labels: { site: "x", rack: "1", type: "spare" } }),
    );
  });

  it("completes a file that leaves passwords out", () => {
    const text =
      "hostname,bmc_ip,mac,ip_address,netmask,gateway,nameservers,labels,disk\na,b:6230,525400000001,10.0.0.2,24,,,,/dev/sda";
    const files = [scratchFile("h.csv", text)];
    assert.deepEqual(readInventory(files).a.bmc, { address: "b:6230" });
    assert.deepEqual(assemble({ files, defaults: { bmc: login } }).a.bmc, { address: "b:6230", ...login });
    assertRefused(() => assemble({ files }), /^h.csv:2: a: bmc: needs a username and password/);
  });

  it("keeps a machine's own password out of the default Secret", () => {
    const machines = { a: machine(1, { bmc: { address: "a", ...login } }), b: machine(2, { bmc: { address: "b" } }) };
    const { a, b } = assemble({ machines, defaults: { bmc: { secret: "shared" } } });
    assert.deepEqual([a.bmc?.secret, b.bmc?.secret], [undefined, "shared"]);
  });

  it("lets named disks beat the hints of a lower layer", () => {
    const hints = { rootDeviceHints: { model: "X" } };
    const { a, b } = assemble({
      defaults: hints,
      machines: { a: machine(1, { disks: ["/dev/sdb"] }), b: machine(2, hints) },
      overrides: { b: { disks: ["/dev/sdc"] } },
    });
    assert.deepEqual([a.rootDeviceHints, b.rootDeviceHints, b.disks], [undefined, undefined, ["/dev/sdc"]]);
  });

  it("blames the layer that is at fault, and a default only once", () => {
    const args = {
      defaults: { arch: "sparc" },
      machines: { a: machine(1), B: machine(2, { disk: "/dev/sda" }) },
      overrides: { a: { uefi: "maybe" }, c: {} },
    };
    assertRefused(
      () => assemble(args),
      /^overrides.c: is not a machine/,
      /^defaults.arch: /,
      /^a: overrides.a.uefi: /,
      /^B: name: /,
      /^B: disk: is not a known argument/,
    );
  });

  it("refuses what two machines cannot share", () => {
    const one = (n: number, password: string) => ({
      interfaces: [{ mac: `52:54:00:00:00:0${n}`, ip: "10.0.0.1/24" }],
      agentID: "x",
      bmc: { address: "redfish://bmc:8000/redfish/v1/Systems/1", name: "m", secret: "s", username: "u", password },
    });
    assertRefused(
      () => assemble({ machines: { a: one(1, "p"), b: one(2, "q"), c: machine(3, { agentID: "52:54:00:00:00:01" }) } }),
      /b: interfaces\[0\].ip: the IP 10.0.0.1 is also used by a$/,
      /b: agentID: /,
      /b: bmc.address: the BMC bmc port 8000 system /,
      /b: bmc.name: /,
      /b: bmc.secret: the Secret tink-system\/s has other credentials for a$/,
      /c: agentID: the MAC /,
    );
  });

  it("tells BMCs on one host apart by port and system", () => {
    const addresses = ["h:6230", "h:6231", "redfish://h/redfish/v1/Systems/1", "redfish://h/redfish/v1/Systems/2"];
    const machines = addresses.map((address, n) => [`m${n}`, machine(n, { bmc: { address, secret: "s", ...login } })]);
    assert.equal(Object.keys(assemble({ machines: Object.fromEntries(machines) })).length, 4);
  });

  it("inspects Redfish machines, and needs details of the others", () => {
    const machines = { a: machine(1, { bmc: { address: "redfish://a", ...login } }), b: machine(2, { details: {} }) };
    const { a, b } = assemble({ machines, inspect: "redfish" });
    assert.deepEqual([a.inspect, b.inspect], ["redfish", undefined]);
    assertRefused(
      () => assemble({ machines: { c: machine(3) }, inspect: "redfish" }),
      /^c: bmc.address: must be a Redfish/,
    );
  });
});
