import { EventEmitter, once } from "node:events";
import { Clock, systemClock } from "../../provider/kube/clock";

/** Runs as a real clock does, since the sandbox does, and leaps ahead when it is told to. */
export class LeapingClock implements Clock {
  private ahead = 0;
  private readonly leaps = new EventEmitter().setMaxListeners(0);

  now = () => systemClock.now() + this.ahead;

  sleep = async (milliseconds: number, signal?: AbortSignal) => {
    const end = this.now() + milliseconds;
    while (this.now() < end && !signal?.aborted) {
      const woken = new AbortController();
      const either = AbortSignal.any([woken.signal, ...(signal ? [signal] : [])]);
      const leap = once(this.leaps, "leap", { signal: either }).catch(() => undefined);
      await Promise.race([leap, systemClock.sleep(end - this.now(), either)]);
      woken.abort();
    }
  };

  leap(milliseconds: number) {
    this.ahead += milliseconds;
    this.leaps.emit("leap");
  }
}
