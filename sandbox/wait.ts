import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 40;
const TIMEOUT_MS = 120_000;

export interface WaitOptions {
  signal?: AbortSignal;
  timeoutMs?: number;
  pollMs?: number;
}

/** Polls until `isDone` holds. A check that throws counts as "not yet", and explains the failure at the deadline. */
export async function waitFor(
  what: string,
  isDone: () => Promise<boolean>,
  { signal, timeoutMs = TIMEOUT_MS, pollMs = POLL_MS }: WaitOptions = {},
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  let lastError = "";
  while (Date.now() < deadline) {
    signal?.throwIfAborted();
    try {
      if (await isDone()) return;
    } catch (error) {
      lastError = `: ${messageOf(error)}`;
    }
    await sleep(pollMs);
  }
  throw new Error(`Gave up waiting for ${what} after ${timeoutMs / 1000} s${lastError}`);
}

/** Like `Promise.all`, but fails only when all have ended, so that nothing starts after the clean-up. */
export async function allEnded(work: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
