import { someNames } from "../../model/common/problems";
import { describeDuration } from "../../model/common/values";
import { Phase } from "../../model/run/phase";

/** What a machine of a rollout is doing, or how it has ended. */
export type Activity = Phase | "powering off" | "by hand" | (typeof RESTING)[number];

interface Status {
  phase: Activity;
  detail?: string;
  since: number;
}

const POOL_INTERVAL_MS = 1000;
const RESTING = ["waiting", "queued", "done", "failed", "skipped", "released"] as const;
const isResting = (activity: Activity): boolean => RESTING.some((each) => each === activity);

/** One line on a resource's row: a single machine's step, or a pool's counts by phase and its slowest machine. */
export class Progress {
  private readonly machines = new Map<string, Status>();
  private timer?: NodeJS.Timeout;
  private shown = "";

  constructor(
    private readonly show: (line: string) => unknown,
    names: string[],
  ) {
    for (const name of names) this.machines.set(name, { phase: "waiting", since: 0 });
  }

  readonly set = (name: string, phase: Activity, detail?: string): void => {
    const old = this.machines.get(name);
    this.machines.set(name, { phase, detail, since: old && !isResting(old.phase) ? old.since : Date.now() });
    if (this.machines.size === 1) this.flush();
    else this.timer ??= setTimeout(() => this.flush(), POOL_INTERVAL_MS);
  };

  private line(): string {
    const all = [...this.machines];
    const describe = ([name, { phase, detail }]: [string, Status]): string => `${name}: ${detail ?? phase}`;
    if (all.length === 1) return all.map(describe).join("");
    const counts = new Map<string, number>();
    for (const [, { phase }] of all) counts.set(phase, (counts.get(phase) ?? 0) + 1);
    const [slowest] = all.filter(([, { phase }]) => !isResting(phase)).sort(([, a], [, b]) => a.since - b.since);
    const byHand = all.filter(([, { phase }]) => phase === "by hand").map(([name]) => name);
    return [
      [...counts].map(([phase, count]) => `${count} ${phase}`).join(", "),
      slowest && `slowest: ${describe(slowest)}, ${describeDuration(Date.now() - slowest[1].since)}`,
      byHand.length > 0 && `boot from the network now: ${someNames(byHand)}`,
    ]
      .filter(Boolean)
      .join("; ");
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const line = this.line();
    if (line !== this.shown) this.show((this.shown = line));
  }
}
