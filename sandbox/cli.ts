#!/usr/bin/env node
import { fork } from "node:child_process";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Command, sendCommand } from "./control";
import type { DaemonMessage } from "./daemon";
import { shellQuote } from "./environment";
import type { SandboxOptions } from "./index";
import { amountOf, Fault, FAULTS } from "./rack/faults";
import { messageOf } from "./wait";

const USAGE = `Usage: tinkerbell-sandbox COMMAND [--dir FOLDER]

  up                    Start a local Tinkerbell with simulated machines, and return when it is ready
    --machines N          How many machines (default 3)
    --tinkerbell WHICH    v0.12.2 (default), v0.10.1, or the path of a monorepo binary
    --action-time MS      How long each action takes (default 50)
    --kubernetes-plugin   Provide Pulumi's Kubernetes plugin too
  fault MACHINE KIND    KIND: ${FAULTS.join(", ")}
    --amount N            Milliseconds of slow-power-off (default 5000), or boots of boots-old-disk (default 1)
  press MACHINE         Press the power button: the machine restarts and tries the network first
  down                  Stop the sandbox

FOLDER holds the sandbox's files (default .sandbox).`;

const OPTIONS = {
  dir: { type: "string" },
  machines: { type: "string" },
  tinkerbell: { type: "string" },
  "action-time": { type: "string" },
  "kubernetes-plugin": { type: "boolean" },
  amount: { type: "string" },
  help: { type: "boolean", short: "h" },
} as const;

const OPERANDS = new Map([
  ["up", []],
  ["fault", ["MACHINE", "KIND"]],
  ["press", ["MACHINE"]],
  ["down", []],
]);

function wholeNumber(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text)) throw new Error(`--${option} takes a whole number, not "${text}"`);
  return Number(text);
}

/** Returns the work that the arguments ask for, and throws if they make no sense. */
function interpret(args: string[]): () => Promise<void> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { help, dir = ".sandbox", amount: amountText, ...upOnly } = values;
  if (help) return async () => console.log(USAGE);

  const [verb, ...operands] = positionals;
  if (verb === undefined) throw new Error("A command is missing");
  const expected = OPERANDS.get(verb);
  if (!expected) throw new Error(`There is no command "${verb}"`);
  if (operands.length !== expected.length) throw new Error(`${verb} takes ${expected.join(" ") || "options only"}`);
  if (amountText !== undefined && verb !== "fault") throw new Error(`--amount belongs to fault, not to ${verb}`);
  if (verb === "up") {
    const options = {
      dir,
      machines: wholeNumber("machines", upOnly.machines),
      tinkerbell: upOnly.tinkerbell,
      actionTime: wholeNumber("action-time", upOnly["action-time"]),
      kubernetesPlugin: upOnly["kubernetes-plugin"],
    };
    return () => up(options);
  }

  const [stray] = Object.keys(upOnly);
  if (stray) throw new Error(`--${stray} belongs to up, not to ${verb}`);
  if (verb === "down") return () => down(dir);
  const [machine, kind] = operands as [string, Fault];
  if (verb === "press") return () => tellRunning(dir, { verb, machine });
  const amount = wholeNumber("amount", amountText);
  amountOf(kind, amount);
  return () => tellRunning(dir, { verb: "fault", machine, kind, amount });
}

async function up(options: SandboxOptions): Promise<void> {
  const daemon = fork(require.resolve("./daemon"), [JSON.stringify(options)], {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const dir = await new Promise<string>((resolve, reject) => {
    daemon.once("close", (status, signal) => reject(new Error(`The sandbox ended unexpectedly (${signal ?? status})`)));
    daemon.on("message", (message: DaemonMessage) => {
      if ("progress" in message) console.error(message.progress);
      else if ("error" in message) reject(new Error(message.error));
      else resolve(message.ready);
    });
  });
  daemon.disconnect();
  daemon.unref();
  console.log(`The sandbox is ready. Point this shell at it with:\n\n  . ${shellQuote(join(dir, "env"))}\n`);
}

async function down(dir: string): Promise<void> {
  const wasRunning = await sendCommand(dir, { verb: "down" });
  console.log(wasRunning ? "The sandbox has stopped." : `No sandbox is running in ${dir}.`);
}

async function tellRunning(dir: string, command: Command): Promise<void> {
  if (await sendCommand(dir, command)) return;
  throw new Error(`No sandbox is running in ${dir}. Start one with \`up\`, or name its folder with --dir.`);
}

function fail(message: string, status: number): void {
  console.error(message);
  process.exitCode = status;
}

try {
  interpret(process.argv.slice(2))().catch((error) => fail(messageOf(error), 1));
} catch (error) {
  fail(`${messageOf(error)}\n\n${USAGE}`, 2);
}
