import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";

const CROWD = 5;

/** A few turns at a controller that serves its queue in order, so that the first machines are not all last. */
export class Throttle {
  private readonly limit: pLimit.Limit;

  /** Work that takes longer than `turnMs` waits for something else, and no longer keeps others from their turn. */
  constructor(
    atOnce: number,
    private readonly turnMs: number,
  ) {
    this.limit = pLimit(atOnce);
  }

  get isCrowded(): boolean {
    return this.limit.activeCount + this.limit.pendingCount >= CROWD;
  }

  take<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      void this.limit(() => {
        const result = work();
        resolve(result);
        return Promise.race([result.catch(() => undefined), sleep(this.turnMs, undefined, { ref: false })]);
      });
    });
  }
}

/** The turns at one cluster's Rufio and Tink controller. A throttled one makes five writes a second. */
export function throttlesFor(throttled: boolean): { jobs: Throttle; rehearsals: Throttle } {
  return { jobs: new Throttle(throttled ? 4 : 16, 15_000), rehearsals: new Throttle(throttled ? 2 : 16, 2000) };
}
