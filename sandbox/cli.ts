#!/usr/bin/env node
import { spawn } from "node:child_process";
import { parseArgs } from "node:util";
import { Command, isolatedProcessOf, sendCommand } from "./control";
import type { DaemonMessage } from "./daemon";
import { shellQuote } from "./environment";
import { Folder } from "./folder";
import { installTools } from "./install";
import { SandboxOptions, settingsOf } from "./options";
import { amountOf, Fault, FAULTS } from "./rack/faults";
import { attachConsole, OWN_COMMAND, runInForeground } from "./terminal";
import { inNamespaceOf, inNewNamespace, sharesNamespaceWith } from "./vm/network";
import { messageOf } from "./wait";

const USAGE = `Usage: tinkerbell-sandbox COMMAND [--dir FOLDER]

  up                    Start a local Tinkerbell, and return when it is ready
    --machines N          How many simulated machines (default 3)
    --vms N               That many QEMU machines instead; needs root
    --tinkerbell WHICH    v0.12.2 (default), v0.10.1, or the path of a monorepo binary
    --action-time MS      How long each simulated action takes (default 50)
    --slow-ipmi           Give Rufio the real ipmitool, which nothing answers
    --kubernetes-plugin   Provide Pulumi's Kubernetes plugin too
  install               Install what up needs with the same options, and start nothing
  exec -- COMMAND...    Run a command with the sandbox's environment, where it can reach the machines
  console MACHINE       Show a virtual machine's serial console
  fault MACHINE KIND    Make a machine misbehave
    --amount N            Milliseconds of slow-power-off (default 5000), or boots of boots-old-disk (default 1)
  press MACHINE         Press the power button: the machine restarts and tries the network first
  down                  Stop the sandbox

FOLDER holds the sandbox's files (default .sandbox).
KIND is one of: ${FAULTS.join(", ")}.`;

const UP_OPTIONS = {
  machines: { type: "string" },
  vms: { type: "string" },
  tinkerbell: { type: "string" },
  "action-time": { type: "string" },
  "slow-ipmi": { type: "boolean" },
  "kubernetes-plugin": { type: "boolean" },
} as const;

const OPTIONS = {
  ...UP_OPTIONS,
  dir: { type: "string" },
  amount: { type: "string" },
  help: { type: "boolean", short: "h" },
} as const;

const OPERANDS = new Map([
  ["up", []],
  ["install", []],
  ["exec", ["COMMAND..."]],
  ["console", ["MACHINE"]],
  ["fault", ["MACHINE", "KIND"]],
  ["press", ["MACHINE"]],
  ["down", []],
]);

/** Resolves to the exit status, if that is not 0. */
type Work = () => Promise<number | void>;

function wholeNumber(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text)) throw new Error(`--${option} takes a whole number, not "${text}"`);
  return Number(text);
}

/** Returns the work that the arguments ask for, and throws if they make no sense. */
function interpret(args: string[]): Work {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { help, dir = ".sandbox", amount, ...upOnly } = values;
  if (help) return async () => console.log(USAGE);

  const [verb, ...operands] = positionals;
  if (verb === undefined) throw new Error("A command is missing");
  const expected = OPERANDS.get(verb);
  if (!expected) throw new Error(`There is no command "${verb}"`);
  if (verb === "exec" ? operands.length === 0 : operands.length !== expected.length) {
    throw new Error(`${verb} takes ${expected.join(" ") || "options only"}`);
  }
  if (amount !== undefined && verb !== "fault") throw new Error(`--amount belongs to fault, not to ${verb}`);
  if (verb === "up" || verb === "install") {
    const options = {
      dir,
      machines: wholeNumber("machines", upOnly.machines),
      vms: wholeNumber("vms", upOnly.vms),
      tinkerbell: upOnly.tinkerbell,
      actionTime: wholeNumber("action-time", upOnly["action-time"]),
      slowIpmi: upOnly["slow-ipmi"],
      kubernetesPlugin: upOnly["kubernetes-plugin"],
    };
    return verb === "up" ? () => up(options) : () => install(options);
  }

  const [stray] = Object.keys(upOnly);
  if (stray) throw new Error(`--${stray} belongs to up, not to ${verb}`);
  return besideSandbox(dir, workOnRunning(dir, verb, operands, wholeNumber("amount", amount)));
}

function workOnRunning(dir: string, verb: string, operands: string[], amount?: number): Work {
  const [machine, kind] = operands as [string, Fault];
  switch (verb) {
    case "down":
      return () => down(dir);
    case "exec":
      return () => exec(dir, operands);
    case "console":
      return async () => attachConsole(Number(await tellRunning(dir, { verb, machine })));
    case "press":
      return async () => void (await tellRunning(dir, { verb, machine }));
    default:
      amountOf(kind, amount);
      return async () => void (await tellRunning(dir, { verb: "fault", machine, kind, amount }));
  }
}

/** A sandbox with virtual machines is reached only from its network namespace, so this command runs again there. */
function besideSandbox(dir: string, work: Work): Work {
  return async () => {
    const pid = isolatedProcessOf(dir);
    return pid === undefined || sharesNamespaceWith(pid) ? work() : runInForeground(inNamespaceOf(pid, OWN_COMMAND));
  };
}

async function install(options: SandboxOptions): Promise<void> {
  await installTools(settingsOf({ ...options, log: console.error }));
}

async function up(options: SandboxOptions): Promise<void> {
  // No package registry can be reached from the namespace.
  if (options.vms) await install(options);
  const command = [process.execPath, ...process.execArgv, require.resolve("./daemon"), JSON.stringify(options)];
  const [program = "", ...args] = options.vms ? inNewNamespace(command) : command;
  const daemon = spawn(program, args, { detached: true, stdio: ["ignore", "ignore", "ignore", "ipc"] });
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
  const howToUse = options.vms
    ? `Run commands in its network with:\n\n  tinkerbell-sandbox exec --dir ${shellQuote(dir)} -- COMMAND`
    : `Point this shell at it with:\n\n  . ${shellQuote(new Folder(dir).path("env"))}`;
  console.log(`The sandbox is ready. ${howToUse}\n`);
}

async function exec(dir: string, command: string[]): Promise<number> {
  await tellRunning(dir, { verb: "ping" });
  return runInForeground([
    "/bin/sh",
    "-c",
    '. "$1" && shift && exec "$@"',
    "sh",
    new Folder(dir).path("env"),
    ...command,
  ]);
}

async function down(dir: string): Promise<void> {
  const wasRunning = (await sendCommand(dir, { verb: "down" })) !== undefined;
  console.log(wasRunning ? "The sandbox has stopped." : `No sandbox is running in ${dir}.`);
}

async function tellRunning(dir: string, command: Command): Promise<string> {
  const answer = await sendCommand(dir, command);
  if (answer !== undefined) return answer;
  throw new Error(`No sandbox is running in ${dir}. Start one with \`up\`, or name its folder with --dir.`);
}

function fail(message: string, status: number): void {
  console.error(message);
  process.exitCode = status;
}

try {
  interpret(process.argv.slice(2))().then(
    (status) => (process.exitCode = status ?? 0),
    (error) => fail(messageOf(error), 1),
  );
} catch (error) {
  fail(`${messageOf(error)}\n\n${USAGE}`, 2);
}
