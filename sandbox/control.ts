import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Folder, writePrivate } from "./folder";
import type { Fault, Sandbox } from "./index";
import { isListening, listenOnFreePort, LOOPBACK } from "./ports";
import { messageOf } from "./wait";

export type Command =
  | { verb: "fault"; machine: string; kind: Fault; amount?: number }
  | { verb: "press"; machine: string }
  | { verb: "down" };

interface Address {
  port: number;
  token: string;
}

function execute(sandbox: Sandbox, command: Command): Promise<void> {
  switch (command.verb) {
    case "fault":
      return sandbox.fault(command.machine, command.kind, command.amount);
    case "press":
      return sandbox.press(command.machine);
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
      await execute(sandbox, command);
      if (command.verb === "down") response.once("close", () => process.exit(0));
      response.end();
    } catch (error) {
      response.writeHead(400).end(messageOf(error));
    }
  });
  const address: Address = { port: await listenOnFreePort(server), token };
  writePrivate(new Folder(sandbox.dir).path("control.json"), JSON.stringify(address));
}

/** Returns false if no sandbox runs in the folder. */
export async function sendCommand(dir: string, command: Command): Promise<boolean> {
  const file = new Folder(dir).path("control.json");
  if (!existsSync(file)) return false;
  const { port, token } = JSON.parse(readFileSync(file, "utf8")) as Address;
  if (!(await isListening(port))) return false;
  const response = await fetch(`http://${LOOPBACK}:${port}`, {
    method: "POST",
    headers: { authorization: token },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(60_000),
  });
  if (response.status === 400) throw new Error(await response.text());
  return response.ok;
}
