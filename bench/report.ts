import { Measurement } from "./measure";

export interface Target {
  work: string;
  /** Ours divided by the yardstick; lower is better. */
  ratio: number;
  most: number;
}

/** Prints each measurement as it comes, as a row of a Markdown table. */
export function table(title: string): (name: string, measurement: Measurement) => Measurement {
  console.log(
    `\n### ${title}\n\n| Case | Time | Peak memory | API requests | State |\n| --- | --- | --- | --- | --- |`,
  );
  return (name, measurement) => {
    const { seconds, peakMegabytes, requests, stateMegabytes } = measurement;
    console.log(
      `| ${name} | ${seconds.toFixed(1)} s | ${peakMegabytes.toFixed(0)} MB | ${requests} | ${stateMegabytes.toFixed(2)} MB |`,
    );
    return measurement;
  };
}

export function printTargets(targets: Target[]): void {
  console.log("\n### Targets\n\n| Ratio | Measured | At most | Met |\n| --- | --- | --- | --- |");
  for (const { work, ratio, most } of targets)
    console.log(`| ${work} | ${ratio.toFixed(2)} | ${most.toFixed(2)} | ${ratio <= most ? "yes" : "no"} |`);
}
