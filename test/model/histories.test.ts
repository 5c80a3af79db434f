import assert from "node:assert/strict";
import fc from "fast-check";
import { histories } from "../histories/history";
import { ModelSite } from "../histories/model-site";
import { play } from "../histories/play";

const RUNS = Number(process.env.HISTORIES ?? 2000);
const SEED = Number(process.env.HISTORY_SEED ?? 1);

describe("random histories, on the model", () => {
  it("write no disk unasked, report no false success, and name a way out of every refusal", async function () {
    this.timeout(0);
    const totals = { ups: 0, writes: 0, waysOut: 0 };
    const property = fc.asyncProperty(histories(8), async (history) => {
      const counts = await play(history, new ModelSite());
      for (const key of ["ups", "writes", "waysOut"] as const) totals[key] += counts[key];
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true });
    // A product that never ran, or never refused, would pass too.
    assert.ok(totals.writes > RUNS && totals.waysOut > RUNS / 4, JSON.stringify(totals));
  });
});
