import assert from "node:assert/strict";
import fc from "fast-check";
import { credentialsIn } from "../../model/common/url-credentials";
import { reconciled } from "../../model/record/backup";
import { deadlineOf } from "../../model/record/deadline";
import { effectOf, markedInstalled } from "../../model/record/disk";
import { holdsData, NO_RECORD, recordOf } from "../../model/record/record";
import { hasSameActions, isOutdated, onlyLostOverride } from "../../model/settings/install";

const ME = "p/s/Workflow/me";
const read = (record: unknown) =>
  recordOf({
    metadata: {
      name: "m",
      namespace: "n",
      annotations: { "pulumi-tinkerbell/record": typeof record === "string" ? record : JSON.stringify(record) },
    },
  });
const actions = (...states: string[]) => states.map((state, index) => ({ name: `a${index}`, state: `STATE_${state}` }));

describe("a record of 0.2.0", () => {
  const goal = { macs: ["aa"], revision: "1" };
  const failed = (state: string, ...each: string[]) => ({
    goal,
    last: { state, actions: actions(...each), conditions: [] },
  });
  const cases: [string, object, string, string?][] = [
    ["a success", { goal, success: { time: "t" }, served: true }, "installed", "done"],
    ["a failed action", failed("STATE_FAILED", "SUCCESS", "FAILED"), "partial", "broken"],
    ["a timeout before the last action", failed("STATE_TIMEOUT", "TIMEOUT", "PENDING"), "partial", "broken"],
    ["a last action that never reported", failed("STATE_TIMEOUT", "SUCCESS", "TIMEOUT"), "partial", "unseen"],
    ["a deleted Workflow", failed("STATE_FAILED"), "partial", "unseen"],
    ["a released machine", { released: true }, "installed"],
    ["a member that never ran", { claim: true }, "unknown"],
  ];
  for (const [what, entry, disk, layer] of cases) {
    it(`says of ${what} that the disk is ${disk}`, () => {
      const record = read({ version: 1, owners: { [ME]: { lease: "l", ...entry } } });
      assert.deepEqual([record.disk.state, record.disk.layers[0]?.state], [disk, layer]);
    });
  }

  it("keeps its marks", () => {
    assert.ok(holdsData(read({ version: 1, owners: {}, saidInstalled: true }).disk));
    assert.ok(read({ version: 1, owners: {}, wiped: true }).disk.wipedSinceAdopt);
  });

  it("yields to a state that has a later install, and takes in the part of a resource that came after", () => {
    const of = (owner: string, time: string) =>
      read({ version: 1, owners: { [owner]: { lease: owner, goal: { ...goal, revision: time }, success: { time } } } });
    const revisions = (...copies: ReturnType<typeof of>[]) =>
      copies
        .reduce((live, copy) => reconciled(live, copy, Object.keys(copy.claims)[0]!))
        .disk.layers.map(({ install }) => install.revision);
    assert.deepEqual([revisions(of(ME, "1"), of(ME, "2")), revisions(of(ME, "2"), of(ME, "1"))], [["2"], ["2"]]);
    assert.deepEqual(revisions({ ...of(ME, "1"), serial: 1 }, of("p/s/Workflow/next", "2")), ["1", "2"]);
  });
});

describe("the record", () => {
  it("is never taken for empty when it cannot be read", () => {
    const others = fc.oneof(fc.string(), fc.json(), fc.constant(JSON.stringify({ ...NO_RECORD, version: 3 })));
    fc.assert(
      fc.property(others, (text) => read(text).unreadable === true),
      { seed: 1 },
    );
  });

  it("loses to a copy with a higher counter, unless it has gone its own way", () => {
    const after = (...reasons: string[]) => ({
      ...reasons.reduce((record, reason) => markedInstalled(record, ["aa"], reason, []), NO_RECORD),
      serial: 1,
    });
    const winner = (live: string[], copy: string[]) => reconciled(after(...live), after(...copy), ME).disk.reason;
    assert.deepEqual(
      [winner(["a"], ["a", "b"]), winner(["a", "b"], ["a"]), winner(["x"], ["a", "b"])],
      ["b", "b", "x"],
    );
  });
});

describe("a run", () => {
  const run: any = { step: "install", since: 1000, timeouts: { bmc: 10, boot: 20 }, boot: {} };
  const workflow = (stage: string, ...states: string[]): any => ({
    stage,
    started: true,
    actions: actions(...states),
    timeout: 86_400_000,
  });

  it("has broken off only if an action failed, or it stopped before its last", () => {
    const effects = [
      workflow("ended", "SUCCESS", "FAILED"),
      workflow("ended", "TIMEOUT", "PENDING"),
      workflow("ended", "SUCCESS", "TIMEOUT"),
      workflow("running", "RUNNING", "PENDING"),
      undefined,
    ].map((view) => effectOf(run, view));
    assert.deepEqual(effects, ["broken", "broken", "unseen", "unseen", "unseen"]);
  });

  it("has as long as its actions' timeouts add up to, unless timeouts.run says otherwise", () => {
    const running = workflow("running", "RUNNING");
    assert.equal(deadlineOf(run, running), 1000 + 86_400_000 + 300_000);
    assert.equal(deadlineOf({ ...run, timeouts: { ...run.timeouts, run: 5 } }, running), 1005);
  });
});

describe("two installs", () => {
  it("differ only by digests of one scheme, and not by a member's lost override", () => {
    assert.deepEqual(
      ["0:a", "0:b", "1:b"].map((digest) => isOutdated({ digest }, { digest: "0:a" })),
      [false, true, false],
    );
    assert.ok(onlyLostOverride({ digest: "0:a" }, { digest: "0:x", poolDigest: "0:a" }));
  });

  it("are one job by their actions' names, or without those by their digests", () => {
    assert.ok(hasSameActions({ digest: "0:a", actions: ["a"] }, { digest: "0:b", actions: ["a"] }));
    assert.ok(!hasSameActions({ digest: "0:a", actions: ["a"], wipes: true }, { digest: "0:b", actions: ["a"] }));
    assert.ok(!hasSameActions({ digest: "0:a", actions: ["a"] }, { digest: "0:b" }));
  });
});

describe("a URL", () => {
  it("is secret if it has a password or a signature", () => {
    const urls = [
      "http://u:p@ss@h/a",
      "https://h/a?X-Amz-Signature=s1&b=c",
      "http://h:8080/a@b?version=2",
      "redfish://h",
      "https://me@corp:pa'ss@h/a",
      "https://t0ken@h/a",
    ];
    assert.deepEqual(credentialsIn({ urls }), [
      { path: ["urls", "0"], text: "p@ss" },
      { path: ["urls", "1"], text: "s1" },
      { path: ["urls", "4"], text: "pa'ss" },
      { path: ["urls", "5"], text: "t0ken" },
    ]);
  });
});
