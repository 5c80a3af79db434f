import assert from "node:assert/strict";
import fc from "fast-check";
import { classify } from "../../model/inspection/classification";
import { detailsOf } from "../../model/inspection/recorded-details";
import { ANNOTATIONS } from "../../model/tinkerbell/kubernetes";
import { compileProfile } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const AGENT = "tinkerbell.org/agent-attributes";
const annotated = (key: string, value: unknown, name = "a") => ({
  metadata: { name, namespace: "n", annotations: { [key]: JSON.stringify(value) } },
});
const profile = (hardwareCharacteristics: object) => compileProfile("p", { hardwareCharacteristics });
const judge = (rules: object, details: object) => classify(profile(rules), [annotated(ANNOTATIONS.details, details)]);
const disks = (...sizes: number[]) => ({ storage: sizes.map((sizeBytes) => ({ sizeBytes })) });
const MIXED = {
  storage: [{ hctl: "0:0:0:0", rotational: true }, { hctl: "0:0:1:0", rotational: true }, { rotational: false }],
};

describe("Metal3's worked cases", () => {
  const cases: [number, object, object, boolean][] = [
    [1, { ram: { minimumSizeGB: 64 } }, { ramMebibytes: 65536 }, true],
    [2, { ram: { minimumSizeGB: 64 } }, { ramMebibytes: 65535 }, false],
    [3, { ram: { maximumSizeGB: 64 } }, { ramMebibytes: 65537 }, false],
    [4, { disk: { minimumIndividualSizeGB: 480 } }, disks(480_103_981_056), true],
    [5, { disk: { maximumIndividualSizeGB: 480 } }, disks(480_103_981_056), false],
    [6, { disk: { minimumIndividualSizeGB: 500, maximumIndividualSizeGB: 500 } }, disks(500e9), true],
    [7, { disk: { minimumCount: 2, minimumIndividualSizeGB: 500 } }, disks(1000e9, 1000e9, 240e9), false],
    [8, { disk: { minimumIndividualSizeGB: 500 } }, disks(), true],
    [9, { cpu: { minimumSpeedMHz: 2600 } }, { cpu: { clockMegahertz: 2599.998 } }, false],
    [10, { cpu: { maximumSpeedMHz: 3000 } }, { cpu: { clockMegahertz: 0 } }, false],
    [14, { cpu: { architecture: "AMD64" } }, { cpu: { arch: "x86_64" } }, false],
    [15, { disk: { maximumCount: 2, diskSelector: [{ hctl: "0:0:N:0", rotational: true }] } }, MIXED, true],
    [15, { disk: { diskSelector: [{ hctl: "0:0:1:0", rotational: true }] } }, MIXED, false],
    [
      16,
      { firmware: { bios: { minorVersion: "1.5.6", majorVersion: "2.5.6" } } },
      { firmware: { bios: { version: "1.10.0" } } },
      true,
    ],
  ];
  for (const [number, rules, details, matches] of cases) {
    it(`${number}: ${JSON.stringify(rules)} ${matches ? "matches" : "does not match"}`, () => {
      assert.deepEqual(judge(rules, details).matched, matches ? ["a"] : []);
    });
  }

  it("11: a minimum above its maximum is an error", () => {
    assertRefused(
      () => profile({ cpu: { minimumCount: 8, maximumCount: 4 } }),
      /cpu.minimumCount: 8 is above maximumCount, 4/,
    );
  });

  it("12: an empty profile is an error", () => {
    for (const rules of [{}, { cpu: {}, ram: { minimumSizeGB: 0 } }])
      assertRefused(() => profile(rules), /has no rule/);
  });

  it("13: a host without details is not evaluated", () => {
    const result = judge({ ram: { maximumSizeGB: 1 } }, {});
    assert.deepEqual([result.unevaluated, result.unmatchedCount, result.profileMatchStatus], [["a"], 1, "unmatched"]);
  });
});

describe("classification", () => {
  it("counts error hosts and names the rule that failed", () => {
    const result = classify(profile({ cpu: { minimumCount: 8 } }), [
      annotated(ANNOTATIONS.inspection, { error: "401", refused: true }, "a"),
      annotated(ANNOTATIONS.inspection, { error: "down" }, "b"),
      annotated(ANNOTATIONS.inspection, { error: "down", details: { cpu: { count: 8 } } }, "c"),
      annotated(ANNOTATIONS.details, { cpu: { count: 4 } }, "d"),
    ]);
    assert.deepEqual([result.matched, result.errors], [["c"], { a: "401", b: "down" }]);
    assert.deepEqual(result.unmatched, { d: "cpu.minimumCount is 8, and the machine has 4" });
    const { unmatchedCount, errorHosts, registrationErrorHosts, introspectionErrorHosts } = result;
    assert.deepEqual([unmatchedCount, errorHosts, registrationErrorHosts, introspectionErrorHosts], [1, 2, 1, 1]);
    assert.equal(classify(profile({ cpu: { minimumCount: 8 } }), []).profileMatchStatus, "No BareMetalHosts Found");
  });

  it("wants every NIC vendor, and no more of them than there are NICs", () => {
    const count = (...vendor: string[]) =>
      judge({ nic: { nicSelector: { vendor } } }, { nics: [{ model: "0x8086 0x1" }] }).matchedCount;
    assert.deepEqual([count("0x8086"), count("0x15b3"), count("0x8086", "0x8086")], [1, 0, 0]);
  });

  it("never lets a rounded size pass a bound that the true size fails", () => {
    const gigabytes = fc.integer({ min: 2, max: 5000 });
    let matches = 0;
    const property = fc.property(gigabytes, gigabytes, fc.constantFrom("minimum", "maximum"), (real, bound, side) => {
      const [unit, name] = real * 1e9 < 2 ** 40 ? ([2 ** 30, "GB"] as const) : ([2 ** 40, "TB"] as const);
      const host = annotated(AGENT, { blockDevices: [{ size: Math.ceil((real * 1e9) / unit) + name }] });
      if (classify(profile({ disk: { [`${side}IndividualSizeGB`]: bound } }), [host]).matchedCount === 0) return;
      matches++;
      assert.ok(side === "minimum" ? real >= bound : real <= bound);
    });
    fc.assert(property, { seed: 6, numRuns: 300 });
    assert.ok(matches > 50);
  });

  it("reads a manifest, with its label and line numbers", () => {
    const text =
      "kind: HardwareClassification\nmetadata: { name: big, labels: { big: sure } }\nspec:\n  hardwareCharacteristics:\n    ram: { minimumSizeGB: 9 }\n";
    assert.deepEqual(compileProfile("p", { file: scratchFile("p.yaml", text) }), {
      name: "big",
      label: { key: "hardwareclassification.metal3.io/big", value: "sure" },
      characteristics: { ram: { minimumSizeGB: 9 } },
    });
    const file = scratchFile("p.yaml", text.replace("9", "9, maximumSizeGB: 8"));
    assertRefused(() => compileProfile("p", { file }), /^p.yaml:5: spec.hardwareCharacteristics.ram.minimumSizeGB: /);
  });

  it("refuses a name that cannot be a label", () => {
    assertRefused(
      () => compileProfile("x".repeat(64), { hardwareCharacteristics: { nic: { minimumCount: 1 } } }),
      /cannot be written/,
    );
  });
});

describe("detailsOf", () => {
  const attributes = {
    cpu: { totalThreads: 8, processors: [{ model: "Xeon" }] },
    memory: { total: "64GB" },
    blockDevices: [
      { name: "sda", size: "2TB", driveType: "HDD", wwn: "unknown" },
      { name: "sr0", size: "1GB", driveType: "ODD" },
    ],
    networkInterfaces: [
      { name: "eth0", mac: "52:54:00:00:00:01", speed: "10000Mb/s" },
      { name: "docker0", mac: "02:42:00:00:00:01" },
    ],
  };

  it("keeps the agent's rounded sizes as ranges", () => {
    assert.deepEqual(detailsOf(annotated(AGENT, attributes)), {
      cpu: { count: 8, model: "Xeon" },
      ramMebibytesRange: { min: 63 * 1024 + 1, max: 64 * 1024 },
      storage: [
        { name: "/dev/sda", type: "HDD", rotational: true, sizeBytesRange: { min: 2 ** 40 + 1, max: 2 ** 41 } },
      ],
      nics: [{ name: "eth0", mac: "52:54:00:00:00:01", speedGbps: 10 }],
    });
  });

  it("prefers what was declared, then what the BMC said", () => {
    const outOfBand = { cpu: { sockets: [{ threads: 4, clockSpeedMHz: 2000 }] }, memory: { totalBytes: 2 ** 36 } };
    const hardware = { ...annotated(AGENT, attributes), status: { attributes: { outOfBand } } };
    hardware.metadata.annotations[ANNOTATIONS.details] = '{"cpu":{"count":16}}';
    const details = detailsOf(hardware);
    assert.deepEqual(details?.cpu, { count: 16, model: "Xeon", clockMegahertz: 2000 });
    assert.deepEqual([details?.ramMebibytes, details?.ramMebibytesRange], [65536, undefined]);
  });

  it("takes malformed data for unknown", () => {
    assert.equal(detailsOf({ metadata: { name: "a", namespace: "n", annotations: { [AGENT]: "{" } } }), undefined);
    const property = fc.property(
      fc.constantFrom("cpu", "blockDevices", "networkInterfaces", "bios"),
      fc.jsonValue(),
      (key, junk) => {
        const hardware = { ...annotated(AGENT, { ...attributes, [key]: junk }), status: { attributes: junk } };
        assert.equal(detailsOf(hardware)?.ramMebibytesRange?.max, 65536);
      },
    );
    fc.assert(property, { seed: 7 });
  });
});
