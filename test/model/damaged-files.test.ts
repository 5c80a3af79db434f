// Brief and seeded by default. `FUZZ_SECONDS=600 npx mocha test/model/damaged-files.test.ts` gives each reader that long.
import assert from "node:assert/strict";
import fc from "fast-check";
import { readText } from "../../components/internal/files";
import { describeProblem, InputError, Problem } from "../../model/common/problems";
import { networkConfigOf } from "../../model/network/cloud-init";
import * as files from "../support/inventories";
import { OPENSTACK_NETWORK } from "../support/network-data";
import { clusterArgsFrom, compileProfile, compileTemplate, readInventory } from "../support/readers";
import { scratchFile } from "../support/scratch-files";

const seconds = Number(process.env.FUZZ_SECONDS ?? 0);
const effort = seconds ? { numRuns: Infinity, interruptAfterTimeLimit: seconds * 1000 } : { numRuns: 400, seed: 14 };

/** Put anywhere at all. `files.PASSWORD`, which could pass for a name, only slides from where it belongs. */
const STRAY_PASSWORD = "Tr0ub4dor&3";
const SECRETS = /0ub4dor|rrectHorse/i;

const MARKS = [
  ..."\n\r\t ,;|:\"'\\#*&!?%@[]{}-<>/.0",
  "- ",
  ": ",
  "---\n",
  "{{",
  "}}",
  "{{ end }}",
  "\0",
  "\xe9",
  "\xff\xfe",
];
const VALUES =
  `null true -1 0 1e999 99999999999999999999 "" [] {} [[]] [null] {a:1} {toString: 1} *usual &usual __proto__
  constructor << !!binary bond0 eno1 ::1 0.0.0.0 /dev/sda1 bond vlan down List`
    .split(/(?<!:)\s+/)
    .concat("{ __proto__: { a: 1 } }", "[{ toString: 1 }]");

/** Picks from a list by any number. */
const at = (list: unknown[], n: number) => n % Math.max(1, list.length);
const onLines = (change: (lines: string[]) => unknown) => (text: string) => {
  const lines = text.split("\n");
  change(lines);
  return lines.join("\n");
};
const spliced = (n: number, cut: number, put: string) => (text: string) =>
  text.slice(0, n % (text.length + 1)) + put + text.slice((n % (text.length + 1)) + cut);
const replacingWord = (n: number, put: string) => (text: string) => {
  const words = [...text.matchAll(/[^\s,:"{}[\]]+(:\w+)*/g)];
  const word = words[at(words, n)];
  return word ? spliced(word.index, word[0].length, put)(text) : text;
};

const place = fc.noBias(fc.nat(1_000_000));
const edit = fc.oneof(
  fc.tuple(place, fc.nat(3), fc.constantFrom("", ...MARKS)).map((args) => spliced(...args)),
  fc.tuple(place, fc.constantFrom(...VALUES)).map((args) => replacingWord(...args)),
  fc
    .tuple(place, fc.constantFrom(...VALUES))
    .map(([n, value]) =>
      onLines((lines) => (lines[at(lines, n)] = lines[at(lines, n)].replace(/: .*?(,?)$/, `: ${value}$1`))),
    ),
  place.map((n) => onLines((lines) => lines.length > 1 && lines.splice(at(lines, n), 1))),
  fc.tuple(place, place).map(([a, b]) => onLines((lines) => lines.splice(at(lines, a), 0, lines[at(lines, b)]))),
  fc
    .tuple(place, fc.nat(12))
    .map(([n, spaces]) => onLines((lines) => (lines[at(lines, n)] = " ".repeat(spaces) + lines[at(lines, n)].trim()))),
  place.map((n) => onLines((lines) => lines.splice(at(lines, n), 2, lines.slice(at(lines, n)).slice(0, 2).join("")))),
  fc
    .constantFrom(...MARKS)
    .map((mark) => (text: string) => text.replace(files.PASSWORD, () => `a${mark}${files.PASSWORD}`)),
);
const stray = fc.oneof(
  fc.constant(String),
  place.map((n) => replacingWord(n, STRAY_PASSWORD)),
  place.map((n) => spliced(n, 0, STRAY_PASSWORD)),
);

type Reader = (file: string, warn: (warning: Problem) => void) => unknown;
const inventory: Reader = (file, warn) => assert.ok(Object.keys(readInventory([file], warn)).length > 0);
const network: Reader = (file) => networkConfigOf(readText(file));
const template: Reader = (file, warn) => compileTemplate("t", { file }).warnings.forEach(warn);
const passwordFirst = files.TABLE.replace(/^((?:[^,\n]*,){4})([^,\n]*,)/gm, "$2$1");

const READERS: Record<string, [name: string, text: string, read: Reader][]> = {
  tables: [
    ["a.csv", files.TABLE, inventory],
    ["a.csv", passwordFirst, inventory],
    ["a.txt", files.TABLE.replaceAll(",", "\t"), inventory],
  ],
  manifests: [
    ["a.yaml", files.HARDWARE, inventory],
    ["a.yaml", files.BARE_METAL_HOST, inventory],
    ["a.yaml", files.INSTALL_CONFIG, inventory],
    ["a.yaml", files.INSTALL_CONFIG, (file) => clusterArgsFrom(file)],
    ["a.yaml", files.CLASSIFICATION, (file) => compileProfile("p", { file })],
  ],
  networks: [
    ["a.json", JSON.stringify(OPENSTACK_NETWORK, null, 1), network],
    ["a.yaml", files.NMSTATE, network],
  ],
  templates: [
    ["a.yaml", files.TEMPLATE, template],
    ["a.yaml", `kind: Template\nspec:\n  data: |\n${files.indented(files.TEMPLATE, 4)}`, template],
  ],
};

describe("damaged files are read, or refused with no password in the message:", () => {
  for (const [kind, samples] of Object.entries(READERS)) {
    it(kind, function () {
      this.timeout(seconds * 1000 + 120_000);
      for (const [name, text, read] of samples) read(scratchFile(name, text), () => {});
      const outcomes = { read: 0, refused: 0 };
      const damaged = fc
        .tuple(fc.nat(samples.length - 1), fc.array(edit, { maxLength: 3 }), stray)
        .map(
          ([index, edits, last]) =>
            [index, last(edits.reduce((text, change) => change(text), samples[index][1]))] as const,
        );
      const property = fc.property(damaged, ([index, text]) => {
        const [name, , read] = samples[index];
        const said: Problem[] = [];
        try {
          read(scratchFile(name, Buffer.from(text, "latin1")), (warning) => said.push(warning));
          outcomes.read++;
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          said.push(...error.problems);
          outcomes.refused++;
        }
        assert.doesNotMatch(said.map(describeProblem).join("\n"), SECRETS);
      });
      fc.assert(property, { ...effort, endOnFailure: seconds > 0 });
      assert.ok(outcomes.read > 0 && outcomes.refused > 0);
      if (seconds) console.log(kind, outcomes);
    });
  }
});
