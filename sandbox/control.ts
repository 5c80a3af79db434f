import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Folder, isAlive, writePrivate } from "./folder";
import type { Fault, Sandbox } from "./index";
import { isListening, listenOnFreePort, LOOPBACK } from "./ports";
import { messageOf } from "./wait";

export type Command =
  | { verb: "fault"; machine: string; kind: Fault; amount?: number }
  | { verb: "press" | "console"; machine: string }
  | { verb: "ping" | "down" };

interface Address {
  port: number;
  token: string;
  /** The sandbox's process, if that has a network namespace of its own. */
  isolatedProcess?: number;
}

async function execute(sandbox: Sandbox, command: Command): Promise<number | void> {
  switch (command.verb) {
    case "fault":
      return sandbox.fault(command.machine, command.kind, command.amount);
    case "press":
      return sandbox.press(command.machine);
    case "console":
      return sandbox.consolePort(command.machine);
    case "down":
      return sandbox.stop();
  }
}

/** Takes commands from whoever can read the sandbox's folder, until one says `down`. */
export async function serveCommands(sandbox: Sandbox): Promise<void> {
  const token = randomUUID();
  const server = createServer(async (request, response) => {
    response.setHeader("connection", "close");
    if (request.headers.authorization !== token) return void response.writeHead(401).end();
    try {
      const command = (await json(request)) as Command;
      const answer = await execute(sandbox, command);
      if (command.verb === "down") response.once("close", () => process.exit(0));
      response.end(answer?.toString());
    } catch (error) {
      response.writeHead(400).end(messageOf(error));
    }
  });
  const address: Address = { port: await listenOnFreePort(server), token, isolatedProcess: sandbox.vm && process.pid };
  writePrivate(new Folder(sandbox.dir).path("control.json"), JSON.stringify(address));
}

function addressIn(dir: string): Address | undefined {
  const file = new Folder(dir).path("control.json");
  return existsSync(file) ? (JSON.parse(readFileSync(file, "utf8")) as Address) : undefined;
}

/** The process of the folder's sandbox, if that is running in a network namespace of its own. */
export function isolatedProcessOf(dir: string): number | undefined {
  const pid = addressIn(dir)?.isolatedProcess;
  return pid !== undefined && isAlive(pid) ? pid : undefined;
}

/** Returns the answer, or undefined if no sandbox runs in the folder. */
export async function sendCommand(dir: string, command: Command): Promise<string | undefined> {
  const address = addressIn(dir);
  if (!address || !(await isListening(address.port))) return undefined;
  const { port, token } = address;
  const response = await fetch(`http://${LOOPBACK}:${port}`, {
    method: "POST",
    headers: { authorization: token },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(60_000),
  });
  if (response.status === 400) throw new Error(await response.text());
  return response.ok ? response.text() : undefined;
}
