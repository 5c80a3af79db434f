import { setTimeout as sleep } from "node:timers/promises";

/** All waiting goes through this, so that tests can move time. Milliseconds throughout. */
export interface Clock {
  now(): number;
  /** Ends early, and without an error, when `signal` is aborted. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** It does not jump when the computer's time is set. */
export const systemClock: Clock = {
  now: () => Math.round(performance.timeOrigin + performance.now()),
  sleep: (milliseconds, signal) =>
    sleep(Math.min(Math.max(0, milliseconds), LONGEST_TIMER_MS), undefined, { signal }).catch(() => undefined),
};
