// `npm run bench [-- SUITE...] [--slow-peer] [--only TEXT]`: prints Markdown. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { components } from "./components";
import { declare, scale } from "./declare";
import { fleet, single } from "./provision";
import { readers } from "./readers";
import { printTargets, Target } from "./report";

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { "slow-peer": { type: "boolean" }, only: { type: "string" } },
  });
  const suites: Record<string, () => Promise<Target[]>> = {
    declare: () => declare(values["slow-peer"] ?? false),
    scale,
    readers,
    single,
    fleet,
    components: () => components(values.only),
  };
  const chosen = (positionals.length > 0 ? positionals : ["declare", "scale", "single", "fleet"]).map((name) => {
    const suite = suites[name];
    if (!suite) throw new Error(`There is no suite "${name}"; these are: ${Object.keys(suites).join(", ")}`);
    return suite;
  });
  const targets: Target[] = [];
  for (const suite of chosen) targets.push(...(await suite()));
  if (targets.length > 0) printTargets(targets);
}

main().then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(error instanceof Error ? error.message : error);
    process.exit(1);
  },
);
