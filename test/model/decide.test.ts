import assert from "node:assert/strict";
import fc from "fast-check";
import { decide, hasStarted, Situation } from "../../model/decide";
import { adopted, entryOf, MachineRecord, Run, withEntry, withOutcome } from "../../model/record";

const [ME, NEIGHBOUR, STRANGER] = ["p/s/Workflow/me", "p/s/Workflow/other", "p/t/Workflow/theirs"];
const NOW = Date.parse("2027-01-01T12:00:00Z");
const HOUR = 3_600_000;
const goal = { macs: ["aa"], digest: "0:a", revision: "1" };
const done = { lease: "l", goal, success: { time: "" }, served: true as const };
const run = (owner: string, phase: Run["phase"], age = 0): Run => ({
  owner,
  name: "r",
  attempt: 1,
  purpose: "install",
  driver: "d",
  phase,
  since: new Date(NOW - age).toISOString(),
  goal,
  boot: { toggle: true, fromDisk: false },
  conditions: [],
});
const running = { stage: "running", state: "STATE_RUNNING", started: true } as const;
const ended = (state: any) => ({ stage: "ended", state, started: true }) as const;
const pending = { stage: "pending", state: "STATE_PENDING", started: false } as const;

function situation(record: Partial<MachineRecord>, more: Partial<Situation> = {}): Situation {
  return {
    owner: ME,
    record: { version: 1, owners: {}, ...record },
    now: NOW,
    timeouts: { bmc: HOUR, boot: HOUR, run: HOUR },
    goal,
    adopt: false,
    overwrite: false,
    after: [],
    rerunOnChange: false,
    protect: false,
    isDeclared: () => true,
    foreignUse: [],
    ...more,
  };
}

describe("the decision table", () => {
  const mine = { owners: { [ME]: done } };
  const stuck = { owners: { [ME]: { lease: "l" } }, run: run(ME, "running", 2 * HOUR) };
  const revised = { goal: { ...goal, revision: "2" } };
  const edited = { goal: { ...goal, digest: "0:b" } };
  const replaced = { goal: { ...goal, macs: ["bb"] } };
  const neighbours = { owners: { [NEIGHBOUR]: done } };
  const gone = { isDeclared: () => false };
  const cases: [string, Partial<MachineRecord>, Partial<Situation>, number, string, RegExp?][] = [
    [
      "a lost override, with a template that has since become secret",
      { owners: { [ME]: { ...done, goal: { ...goal, digest: "1:b", poolDigest: "0:a" } } } },
      { goal: { ...goal, digest: "1:c" }, rerunOnChange: true },
      6,
      "keep",
    ],
    ["this stack's other run", { run: run(NEIGHBOUR, "boot") }, {}, 1, "wait"],
    ["another stack's run", { run: run(STRANGER, "boot") }, { overwrite: true }, 1, "refuse", /"theirs" of stack p\/t/],
    [
      "another stack's run, long dead, with overwrite",
      { run: run(STRANGER, "boot", 9 * HOUR) },
      { overwrite: true },
      11,
      "run",
    ],
    ["our run, in time", { run: run(ME, "running") }, { workflow: running, ...revised }, 2, "attach"],
    ["our run, late but successful", stuck, { workflow: ended("STATE_SUCCESS") }, 2, "attach"],
    [
      "our run, not begun and no longer wanted",
      { ...mine, run: { ...run(ME, "wait"), ...revised } },
      { workflow: pending },
      6,
      "keep",
    ],
    ["a new revision", mine, revised, 3, "run"],
    ["a new member revision", mine, { goal: { ...goal, memberRevision: "1" } }, 3, "run"],
    ["a new revision for a stuck run", stuck, { workflow: running, ...revised }, 3, "run"],
    ["a new revision under protect", mine, { ...revised, protect: true }, 3, "refuse", /`protect: false`/],
    ["newly named in adopt", {}, { adopt: true, foreignUse: ["x"] }, 4, "adopt"],
    ["adopt for a stuck run", stuck, { workflow: running, adopt: true }, 4, "adopt"],
    [
      "long named in adopt, and failed since",
      { owners: { [ME]: { lease: "l", goal, inAdopt: true } } },
      { adopt: true },
      8,
      "run",
    ],
    ["a replaced machine", mine, replaced, 5, "refuse", /`revision`.*`adopt`/],
    ["our success", mine, {}, 6, "keep"],
    ["a removed revision", mine, { goal: { ...goal, revision: undefined } }, 6, "keep"],
    ["an edited template", mine, edited, 6, "keep"],
    ["an edited template with rerunOnChange", mine, { ...edited, rerunOnChange: true }, 6, "run"],
    ["the same under protect", mine, { ...edited, rerunOnChange: true, protect: true }, 6, "refuse", /protect/],
    ["a template that only became secret", mine, { goal: { ...goal, digest: "1:z" }, rerunOnChange: true }, 6, "keep"],
    [
      "a removed override",
      { owners: { [ME]: { ...done, goal: { ...goal, digest: "0:x", poolDigest: "0:a" } } } },
      { rerunOnChange: true },
      6,
      "keep",
    ],
    ["our run, past its deadline", stuck, { workflow: running }, 7, "stuck"],
    ["our failure", { owners: { [ME]: { lease: "l", goal } } }, {}, 8, "run"],
    ["a failure that nobody saw", { ...mine, run: run(ME, "wait") }, { workflow: ended("STATE_FAILED") }, 8, "run"],
    ["a neighbour's success", neighbours, {}, 9, "refuse", /"other" to `after`/],
    ["a neighbour named in after", neighbours, { after: ["other"] }, 9, "run"],
    ["a rename", neighbours, gone, 9, "inherit"],
    ["a rename together with a new revision", neighbours, { ...gone, ...revised }, 9, "refuse", /`adopt`.*`after`/],
    ["another stack's success", { owners: { [STRANGER]: done } }, {}, 10, "refuse", /`adopt`.*`overwrite`/],
    ["other signs of use", {}, { foreignUse: ["Cluster API"] }, 10, "refuse", /Cluster API/],
    ["the same with overwrite", {}, { foreignUse: ["x"], overwrite: true }, 10, "run"],
    [
      "a takeover, with overwrite left over",
      { owners: { [ME]: { lease: "l", goal, displacedBy: STRANGER } } },
      { overwrite: true },
      10,
      "refuse",
      /taken over/,
    ],
    ["a fresh machine", {}, {}, 11, "run"],
  ];
  for (const [what, record, more, row, action, reason] of cases) {
    it(`row ${row}: ${what}: ${action}`, () => {
      const decision = decide(situation(record, more));
      assert.deepEqual([decision.row, decision.action], [row, action]);
      if (reason) assert.match((decision as any).reason, reason);
    });
  }

  it("never reinstalls unasked, and never reports an unfinished install, whatever the history", () => {
    const step = fc.record({
      revision: fc.constantFrom(undefined, "1", "2"),
      digest: fc.constantFrom("0:a", "0:b"),
      rerunOnChange: fc.boolean(),
      adopt: fc.integer({ min: 0, max: 5 }).map((n) => n === 0),
      hoursLater: fc.constantFrom(0, 5),
      fate: fc.constantFrom(
        "success",
        "failure",
        "no-boot",
        "killed-booting",
        "killed-running",
        "killed-success",
        "killed-failure",
      ),
    });
    const history = fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
      let record: MachineRecord = { version: 1, owners: { [ME]: { lease: "l" } } };
      let workflow: Situation["workflow"];
      let now = NOW;
      // The truth: what is on the disk, and what had been asked for when it was put there.
      let disk: { whole: boolean; revision?: string; digest?: string } = { whole: false };
      const settle = () => {
        const state = workflow?.state === "STATE_SUCCESS" ? "STATE_SUCCESS" : "STATE_FAILED";
        record = {
          ...withOutcome(
            record,
            record.run!,
            { state, actions: [], conditions: [] },
            hasStarted(record.run!, workflow),
          ),
          run: undefined,
        };
        workflow = undefined;
      };
      for (const { revision, digest, rerunOnChange, adopt, hoursLater, fate } of steps) {
        now += hoursLater * HOUR;
        const wanted = { macs: ["aa"], digest, revision };
        const ask = () => decide(situation(record, { goal: wanted, rerunOnChange, adopt, workflow, now }));
        const play = (begun: Run) => {
          const asked =
            (revision !== undefined && revision !== disk.revision) || (rerunOnChange && digest !== disk.digest);
          assert.ok(!disk.whole || asked, "an unasked reinstall");
          const starts = fate !== "no-boot" && fate !== "killed-booting";
          const succeeds = fate.endsWith("success");
          if (starts)
            disk = { whole: succeeds, revision: begun.goal.revision ?? disk.revision, digest: begun.goal.digest };
          workflow = !starts
            ? undefined
            : fate === "killed-running"
              ? running
              : ended(succeeds ? "STATE_SUCCESS" : "STATE_FAILED");
          record = {
            ...record,
            run: { ...begun, phase: starts ? "running" : "boot", since: new Date(now).toISOString() },
          };
          if (!fate.startsWith("killed")) settle();
        };
        let decision = ask();
        if (record.run && decision.action === "attach" && workflow?.stage !== "running") {
          if (workflow) settle();
          else play(record.run);
          continue;
        }
        if (decision.action === "attach" || decision.action === "stuck") continue;
        if (record.run) {
          settle();
          decision = ask();
        }
        if (decision.action === "adopt") {
          record = adopted(record, ME, entryOf(record, ME)!, wanted);
          disk = { whole: true, revision: revision ?? disk.revision, digest };
          continue;
        }
        record = withEntry(record, ME, { ...entryOf(record, ME)!, inAdopt: adopt || undefined });
        if (decision.action === "keep") assert.ok(disk.whole, "a false success");
        if (decision.action === "run") play({ ...run(ME, "boot"), goal: wanted });
      }
    });
    fc.assert(history, { seed: 1, numRuns: 3000 });
  });
});
