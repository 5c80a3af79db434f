import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { check, lock } from "proper-lockfile";

export type Log = (line: string) => void;

export interface Tool {
  name: string;
  /** Everything that affects the result. Its digest is part of the folder's name. */
  recipe: unknown;
  /** What the user is told while waiting. */
  activity: string;
  /** Fills the folder, which does not exist yet. */
  install(folder: string): Promise<void>;
}

const HEARTBEAT_MS = 30_000;
const LOCK = { realpath: false, stale: 20_000, update: 2_000 };
const UNTIL_FREE = { retries: 7200, factor: 1, minTimeout: 500 };

export function cacheFolder(...below: string[]): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pulumi-tinkerbell", ...below);
}

/** The tool's folder. One process installs it while the others wait; an interrupted install starts over. */
export async function cached(tool: Tool, log: Log): Promise<string> {
  const digest = createHash("sha256").update(JSON.stringify(tool.recipe)).digest("hex").slice(0, 8);
  const folder = cacheFolder(`${tool.name}-${digest}`);
  const complete = join(folder, ".complete");
  if (existsSync(complete)) return folder;

  await mkdir(cacheFolder(), { recursive: true });
  log((await check(folder, LOCK)) ? `Waiting for ${tool.name}, which is being installed` : tool.activity);
  const started = Date.now();
  const heartbeat = setInterval(
    () => log(`Still waiting for ${tool.name} (${Math.round((Date.now() - started) / 1000)} s)`),
    HEARTBEAT_MS,
  ).unref();
  const unlock = await lock(folder, { ...LOCK, retries: UNTIL_FREE });
  try {
    if (!existsSync(complete)) {
      await rm(folder, { recursive: true, force: true });
      await tool.install(folder);
      await writeFile(complete, "");
    }
    return folder;
  } finally {
    clearInterval(heartbeat);
    await unlock();
  }
}
