import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import { HARDWARE, INSTALL_CONFIG, PASSWORD, TABLE, TEMPLATE } from "../support/inventories";
import { compileTemplate, readInventory } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const read = (name: string, content: string | Buffer) => readInventory([scratchFile(name, content)]);
const latin1 = (text: string) => Buffer.from(text, "latin1");

describe("a file's bytes", () => {
  it("are read in the encoding that a byte order mark names", () => {
    for (const [name, clean] of [
      ["a.txt", TABLE],
      ["a.yaml", HARDWARE],
    ]) {
      const text = clean.replaceAll(PASSWORD, "pässwörd");
      const marked = `\ufeff${text.replaceAll("\n", "\r\n")}`;
      for (const bytes of [
        Buffer.from(marked),
        Buffer.from(marked, "utf16le"),
        Buffer.from(marked, "utf16le").swap16(),
      ]) {
        assert.deepEqual(read(name, bytes), read(name, text));
      }
    }
  });

  it("need not be UTF-8 where nothing is used", () => {
    assert.deepEqual(read("a.csv", latin1(TABLE.replace("top", "été"))), read("a.csv", TABLE));
    assert.deepEqual(read("a.yaml", latin1(`# été\n${HARDWARE}  other: été\n`)), read("a.yaml", HARDWARE));
    assert.deepEqual(read("a.yaml", latin1(`${INSTALL_CONFIG}pullSecret: été\n`)), read("a.yaml", INSTALL_CONFIG));
    assert.match(compileTemplate("t", { file: scratchFile("t.yaml", latin1(`# été\n${TEMPLATE}`)) }).data, /tasks:/);
  });

  it("must be UTF-8 in a value that is used", () => {
    const garbled = (text: string) => latin1(text.replace(PASSWORD, "été"));
    assertRefused(() => read("a.csv", garbled(TABLE)), /^a.csv:2: bmc_password: .* not UTF-8; save the file as UTF-8/);
    assertRefused(() => read("a.yaml", garbled(HARDWARE)), /^a.yaml:36: login: stringData.password: .* not UTF-8/);
    assertRefused(
      () => compileTemplate("t", { file: scratchFile("t.yaml", garbled(TEMPLATE)) }),
      /^t.yaml:15: .* not UTF-8/,
    );
    const userData = HARDWARE.replace("spec:\n", "spec:\n  userData: |\n    one\n    été\n");
    assertRefused(() => read("a.yaml", latin1(userData)), /^a.yaml:11: node-1: spec.userData: .* not UTF-8/);
  });

  it("are named for what they are, if they are not text", () => {
    for (const start of ["504b030414000000", "d0cf11e0a1b11ae1"]) {
      assertRefused(() => read("a.csv", Buffer.from(start, "hex")), /is a workbook.*save as CSV UTF-8/);
    }
    assertRefused(() => read("a.csv", Buffer.from(TABLE, "utf16le")), /has NUL bytes/);
    assertRefused(() => readInventory([tmpdir()]), /is not a file/);
  });
});

describe("YAML", () => {
  const chain = (links: number, first: string, next: (previous: string) => string) =>
    `a0: &a0 ${first}\n` +
    Array.from({ length: links }, (_, n) => `a${n + 1}: &a${n + 1} ${next(`*a${n}`)}\n`).join("");
  const tenOf = (alias: string) => `[${Array(10).fill(alias)}]`;
  const past: [string, string, RegExp][] = [
    ["aliases of many values", chain(9, "[]", tenOf), /aliases .* limit of 1000000 values/],
    ["aliases of long text", chain(4, "x".repeat(5000), tenOf), /aliases .* 16 MiB/],
    ["aliases as keys", `a: &a ${"x".repeat(100_000)}\n? [${Array(9000).fill("*a")}]\n: 1`, /aliases .* 16 MiB/],
    ["merges", chain(12, "{ a: 1 }", (alias) => `{ <<: ${alias}, b: ${tenOf(alias)} }`), /aliases .* limit/],
    ["too many items", `a: [${"1,".repeat(3_000_000)}]`, /limit of 3000000 lines and list items/],
    ["brackets", `a: ${"[".repeat(100_000)}`, /nested deeper than the limit of 64/],
    ["dashes", "- ".repeat(100_000), /nested deeper/],
    ["nesting by aliases", chain(100, "[]", (alias) => `[${alias}]`), /nested deeper/],
    ["an alias inside itself", "a: &a [*a]", /contains itself/],
  ];
  for (const [name, text, message] of past)
    it(`is refused for ${name}`, () => assertRefused(() => read("a.yaml", text), message));

  it("may share settings between hosts", () => {
    const hosts = Array.from(
      { length: 200 },
      (_, n) => `{ <<: *usual, name: h${n}, bootMACAddress: "02:00:00:00:01:${n.toString(16)}" }`,
    );
    const first = "&usual { name: first, bootMACAddress: '02:00:00:00:00:01', bootMode: legacy }";
    const machines = read("a.yaml", `platform: { baremetal: { hosts: [${first}, ${hosts}] } }`);
    assert.deepEqual([Object.keys(machines).length, machines.h199.uefi], [201, false]);
  });
});
