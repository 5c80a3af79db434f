import { Clock } from "./clock";

/** How often something is tried. Milliseconds throughout. */
export interface Pace {
  /** The first pause. Each later one is twice as long, up to `longest`. */
  pause: number;
  longest?: number;
  /** Varies each pause by up to half, so that callers that failed together do not come back together. */
  jitter?: true;
  /** The last attempt is made at this time. */
  deadline?: number;
  signal?: AbortSignal;
}

/** The pause that follows an attempt, counted from 1. */
export function pauseAfter(attempt: number, { pause, longest = pause, jitter }: Pace): number {
  return Math.min(pause * 2 ** (attempt - 1), longest) * (jitter ? 0.5 + Math.random() : 1);
}

/** The one way to retry or poll. It counts attempts from 1, with a pause between, until the deadline or the signal. */
export async function* attempts(clock: Clock, pace: Pace): AsyncGenerator<number> {
  const { deadline = Infinity, signal } = pace;
  for (let attempt = 1; !signal?.aborted; attempt++) {
    yield attempt;
    const left = deadline - clock.now();
    if (left <= 0) return;
    await clock.sleep(Math.min(pauseAfter(attempt, pace), left), signal);
  }
}
