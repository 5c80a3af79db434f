import { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { lastLines, spawnTethered } from "./child";
import { Folder } from "./folder";
import { waitFor } from "./wait";

export interface Launch {
  command: string[];
  env?: Record<string, string>;
  /** `output` returns what the program has printed since it started. */
  isReady(output: () => string): Promise<boolean>;
}

interface Service {
  launch: Launch;
  child: ChildProcess;
  exited: Promise<unknown>;
  ready: boolean;
}

/** The long-running programs of one sandbox, by name. Each logs to `logs/<name>.log`. */
export class Services {
  private readonly services = new Map<string, Service>();
  private closed = false;

  constructor(private readonly folder: Folder) {}

  /** Starts a program in place of any that runs under this name, and returns when it is ready. */
  async start(name: string, launch: Launch): Promise<void> {
    if (this.services.has(name)) await this.stop(name);
    if (this.closed) throw new Error(`Cannot start ${name}: the sandbox has stopped`);

    const logFile = this.folder.logOf(name);
    const log = openSync(logFile, "a");
    const earlierBytes = fstatSync(log).size;
    const output = (): string => readFileSync(logFile).subarray(earlierBytes).toString();
    // A bare environment keeps out the user's kubeconfig, proxy and Tinkerbell settings.
    const child = spawnTethered(launch.command, log, {
      cwd: this.folder.dir,
      env: { HOME: this.folder.dir, ...launch.env },
    });
    closeSync(log);

    const service: Service = { launch, child, exited: once(child, "exit"), ready: false };
    this.services.set(name, service);
    await waitFor(name, async () => hasEnded(child) || launch.isReady(output));
    if (hasEnded(child)) throw new Error(`${name} ended while starting:\n${lastLines(output())}`);
    service.ready = true;
  }

  /** Starts a stopped program again as it last ran. */
  async resume(name: string): Promise<void> {
    if (!this.isReady(name)) await this.start(name, this.named(name).launch);
  }

  isReady(name: string): boolean {
    const service = this.services.get(name);
    return service !== undefined && service.ready && !hasEnded(service.child);
  }

  /** Kills it: no data needs saving, and an API server that is asked to stop waits a minute for its watches. */
  async stop(name: string): Promise<void> {
    const { child, exited } = this.named(name);
    child.kill("SIGKILL");
    await exited;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.services.keys()].map((name) => this.stop(name)));
  }

  private named(name: string): Service {
    const service = this.services.get(name);
    if (service) return service;
    throw new Error(`This sandbox has no process "${name}". It has: ${[...this.services.keys()].join(", ")}`);
  }
}

function hasEnded(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}
