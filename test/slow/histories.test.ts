import fc from "fast-check";
import { CliSite } from "../histories/cli-site";
import { histories } from "../histories/history";
import { play } from "../histories/play";
import { useSandbox } from "../support/sandbox";

const RUNS = Number(process.env.HISTORIES ?? 1);
const SEED = Number(process.env.HISTORY_SEED ?? 1);

describe("random histories, through the real CLI", () => {
  const lab = useSandbox({ machines: 4, actionTime: 100 });
  const totals = { ups: 0, writes: 0, waysOut: 0 };

  fc.sample(histories(4), { seed: SEED, numRuns: RUNS }).forEach((history, index) => {
    it(`history ${index + 1} writes no disk unasked, reports no false success, and can be put right`, async function () {
      this.timeout(15 * 60_000);
      const site = new CliSite(lab);
      const counts = await play(history, site).finally(() => site.clear());
      for (const key of ["ups", "writes", "waysOut"] as const) totals[key] += counts[key];
    });
  });

  after(() => console.log("    in all:", JSON.stringify(totals)));
});
