import { someNames } from "../model/problems";
import { describeDuration } from "../model/values";

interface Activity {
  phase: string;
  detail?: string;
  since: number;
}

const POOL_INTERVAL_MS = 1000;
const RESTING = ["waiting", "queue", "done", "failed", "skipped", "released"];

/** One line on a resource's row: a single machine's step, or a pool's counts by phase and its slowest machine. */
export class Progress {
  private readonly machines = new Map<string, Activity>();
  private timer?: NodeJS.Timeout;
  private shown = "";

  constructor(
    private readonly show: (line: string) => unknown,
    names: string[],
  ) {
    for (const name of names) this.machines.set(name, { phase: "waiting", since: 0 });
  }

  readonly set = (name: string, phase: string, detail?: string): void => {
    const old = this.machines.get(name);
    this.machines.set(name, { phase, detail, since: old && !RESTING.includes(old.phase) ? old.since : Date.now() });
    if (this.machines.size === 1) this.flush();
    else this.timer ??= setTimeout(() => this.flush(), POOL_INTERVAL_MS);
  };

  private line(): string {
    const all = [...this.machines];
    const describe = ([name, { phase, detail }]: [string, Activity]): string => `${name}: ${detail ?? phase}`;
    if (all.length === 1) return all.map(describe).join("");
    const counts = new Map<string, number>();
    for (const [, { phase }] of all) counts.set(phase, (counts.get(phase) ?? 0) + 1);
    const [slowest] = all.filter(([, { phase }]) => !RESTING.includes(phase)).sort(([, a], [, b]) => a.since - b.since);
    const byHand = all.filter(([, { phase }]) => phase === "manual").map(([name]) => name);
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
