import assert from "node:assert/strict";
import fc from "fast-check";
import { hardwareManifest } from "../../model/machine/manifests";
import { sshPortOf } from "../../model/tinkerbell/hardware";
import { assembleInventory, readInventory } from "../support/readers";
import { assertRefused, problemsOf, scratchFile } from "../support/scratch-files";

const HEADER = "hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk";

function row(n: number) {
  const [high, low] = [n >> 8, n & 255];
  const mac = `52:54:00:00:${high.toString(16)}:${low.toString(16)}`;
  const network = `10.0.${high}.${low},255.255.0.0,10.0.255.254,1.1.1.1|8.8.8.8`;
  return `node-${n},10.1.${high}.${low},admin,hunter2,${mac},${network},type=worker|rack=7,/dev/nvme0n1`;
}
const table = (...rows: string[]) => [HEADER, ...rows, ""].join("\n");
const read = (text: string) => readInventory([scratchFile("h.csv", text)]);

describe("hardware.csv", () => {
  it("reads a row", () => {
    assert.deepEqual(read(`${HEADER},vlan_id\n${row(1)},40`), {
      "node-1": {
        interfaces: [{ mac: "52:54:00:00:00:01", ip: "10.0.0.1/16", gateway: "10.0.255.254", vlan: 40 }],
        nameServers: ["1.1.1.1", "8.8.8.8"],
        disks: ["/dev/nvme0n1"],
        labels: { type: "worker", rack: "7" },
        bmc: { address: "redfish://10.1.0.1", username: "admin", password: "hunter2" },
      },
    });
  });

  it("carries ssh_port to the Hardware, and refuses what is no port", () => {
    const portOf = (cell: string) => {
      const machine = read(`ssh_port,${HEADER}\n${cell},${row(1)}`)["node-1"];
      return sshPortOf(hardwareManifest("node-1", { ...machine, namespace: "n" }, true));
    };
    assert.deepEqual(["2222", "22", ""].map(portOf), [2222, 22, undefined]);
    for (const cell of ["0", "65536", "ssh"]) assert.throws(() => portOf(cell), /ssh_port/);
  });

  it("gives the same machines however a spreadsheet saved them", () => {
    const clean = table(row(1), row(2));
    const expected = read(clean);
    const style = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t"),
      end: fc.constantFrom("\n", "\r\n", "\r"),
      title: fc.constantFrom("", "\ufeff", 'Rack 7, 19" units\n\n', "sep=;\n"),
      order: fc.shuffledSubarray([...Array(11).keys()], { minLength: 11 }),
      quote: fc.constantFrom("", '"'),
      pad: fc.constantFrom("", " "),
      heading: fc.constantFrom(String, (text: string) => text.toUpperCase().replace("_", " ")),
      emptyRows: fc.boolean(),
    });
    const property = fc.property(style, ({ delimiter, end, title, order, quote, pad, heading, emptyRows }) => {
      const lines = [heading(HEADER), row(1), row(2)].flatMap((line) => [
        order.map((index) => pad + quote + line.split(",")[index] + quote + pad).join(delimiter),
        ...(emptyRows ? [delimiter.repeat(10), ""] : []),
      ]);
      assert.deepEqual(read(title + lines.join(end)), expected);
    });
    fc.assert(property, { seed: 1 });
  });

  it("keeps a quoted password as it is", () => {
    const passwords = fc.string({ minLength: 1, unit: "grapheme" }).filter((text) => text.trim() !== "");
    const property = fc.property(passwords, (password) => {
      const text = table(row(1).replace("hunter2", () => `"${password.replaceAll('"', '""')}"`));
      assert.equal(read(text)["node-1"].bmc?.password, password);
    });
    fc.assert(property, { seed: 2 });
  });

  it("refuses a file cut off anywhere inside a row", () => {
    for (let length = 1; length < row(2).length; length++) {
      assert.match(problemsOf(() => read(table(row(1)) + row(2).slice(0, length)))[0], /^h\.csv:3: /);
    }
  });

  it("reports every fault by line, machine and column", () => {
    const text = table(
      row(1).replace("255.255.0.0", "255.0.255.0").replace("52:54", "5g:54"),
      "",
      row(2).replace("hunter2", "hunter,2"),
      row(3).replace("rack=7", "rack").replace("/dev/nvme0n1", ""),
      row(4).replace("10.1.0.4", "ipmi://10.1.0.3").replace("52:54:00:00:0:4", "5254.0000.0003"),
    );
    assertRefused(
      () => read(text),
      /^h.csv:2: node-1: netmask: /,
      /^h.csv:2: node-1: mac: /,
      /^h.csv:4: has 12 cells where the header has 11/,
      /^h.csv:5: node-3: labels: /,
      /^h.csv:5: node-3: disk: is empty/,
      /^h.csv:6: node-4: mac: the MAC 52:54:00:00:00:03 is also used by node-3 \(h.csv:5\)/,
      /^h.csv:6: node-4: bmc_ip: the BMC 10.1.0.3 is also used/,
    );
  });

  it("reads the BMC's port", () => {
    const address = (cell: string, port: string) =>
      read(`${HEADER},BMC Port\n${row(1).replace("10.1.0.1", cell)},${port}\n`)["node-1"].bmc?.address;
    assert.equal(address("127.0.0.1", "8443"), "redfish://127.0.0.1:8443");
    assert.equal(address("::1", "8443.0"), "redfish://[::1]:8443");
    assert.equal(address("127.0.0.1", "623"), "ipmi://127.0.0.1:623");
    assert.equal(address("redfish+http://h/redfish/v1/Systems/1", "81"), "redfish+http://h:81/redfish/v1/Systems/1");
    assertRefused(() => address("ipmi://h:6230", "623"), /bmc_port: disagrees/);
    assertRefused(() => address("127.0.0.1", "70000"), /bmc_port: must be a number/);
  });

  it("warns of an unknown column only if it seems to matter", () => {
    const telling = ["vlan_idd", "bmc_pasword", "iDRAC IP", "disk2", "secondMac", "MTU", "DNS 2", "bond_mode"];
    const headings = [
      ...telling,
      "notes",
      "rack",
      "serial number",
      "description",
      "machine type",
      "owner",
      "ship date",
    ];
    const warnings: string[] = [];
    const file = scratchFile("h.csv", `${HEADER},${headings}\n${row(1)}${",x".repeat(headings.length)}\n`);
    readInventory([file], ({ message }) => warnings.push(message));
    assert.deepEqual(
      warnings.map((message) => message.split('"')[1]),
      telling,
    );
    assert.match(warnings[0], /did you mean vlan_id\?/);
  });

  it("shows no part of a password that has a separator in it, in any order of columns", () => {
    const property = fc.property(fc.shuffledSubarray([...Array(12).keys()], { minLength: 12 }), (order) => {
      const line = (cells: string) => order.map((index) => cells.split(",")[index]).join();
      const text = `${line(`${HEADER},notes`)}\n${line(`${row(1)},`).replace("hunter2", "head1,tail2")}\n`;
      assert.doesNotMatch(problemsOf(() => read(text)).join(), /head1|tail2/);
    });
    fc.assert(property, { seed: 6, numRuns: 300 });
  });

  it("refuses a file with no machine, a missing column or an open quote", () => {
    assertRefused(() => read(""), /^h.csv: is empty/);
    assertRefused(() => read(table()), /holds no machine/);
    assertRefused(() => read(row(1)), /has no header row/);
    assertRefused(() => read(table(row(1)).replace("labels", "tags")), /^h.csv:1: labels: this column is missing/);
    assertRefused(() => read(table(row(1), row(2).replace("hunter2", '"hunter2'))), /^h.csv:3: .*never closed$/);
  });

  it("takes 20,000 machines and refuses one more", () => {
    const rows = Array.from({ length: 20_001 }, (_, index) => row(index + 1));
    const assemble = (some: string[]) =>
      assembleInventory({ files: [scratchFile("h.csv", table(some.join("\n")))] }, "a");
    assertRefused(() => assemble(rows), /limit of 20000 machines/);
    assert.equal(Object.keys(assemble(rows.slice(1))).length, 20_000);
  });
});
