// `npm start [-- STACK]`: runs one stack of the project in the current folder against a sandbox of its own.
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { parse, parseDocument, stringify } from "yaml";
import { ChildOptions, run, spawnTethered } from "./child";
import { Sandbox, SandboxOptions, startSandbox } from "./index";
import { installTools } from "./install";
import { settingsOf } from "./options";
import { OWN_COMMAND, runInForeground } from "./terminal";
import { inNewNamespace, IS_ISOLATED } from "./vm/network";
import { messageOf, waitFor } from "./wait";

const STACKS: Record<string, SandboxOptions> = {
  upgrade: { tinkerbell: "v0.10.1", kubernetesPlugin: true },
  fleet: { machines: 12 },
  cluster: { machines: 5 },
  vm: { vms: 1 },
};
const WANTS_HARDWARE = /^# sandbox: hardware\s*$/m;

const LOGIN_COMMANDS = ["cloud-init status --wait", "hostname", "ip -4 -brief address", "df -h /", "cat /etc/motd"];
const BOOT_TIMEOUT_MS = 15 * 60_000;

const INTERRUPTED = 128 + constants.signals.SIGINT;
const interruption = new AbortController();

/** Runs a command in the user's sight, and returns its exit status. */
async function show(command: string[], options: ChildOptions): Promise<number> {
  if (interruption.signal.aborted) return INTERRUPTED;
  console.log(`\n$ ${command.join(" ")}`);
  const child = spawnTethered(command, "inherit", options);
  // Killing Pulumi would leave its plugins running. A second SIGINT makes it end them and exit at once.
  const relay = setInterval(() => interruption.signal.aborted && child.kill("SIGINT"), 250);
  const [status] = await once(child, "exit");
  clearInterval(relay);
  return interruption.signal.aborted ? INTERRUPTED : (status ?? 1);
}

/** What a stack file may write as `${NAME}`. */
function placeholdersOf({ dir, vm }: Sandbox): Record<string, string | undefined> {
  return {
    SANDBOX: dir,
    VM_REGISTRY: vm?.registry,
    VM_IMAGE_URL: vm?.image.url,
    VM_IMAGE_CHECKSUM: vm?.image.checksum,
    VM_SSH_KEY: vm && readFileSync(join(dir, "pki", "ssh.pub"), "utf8").trim(),
  };
}

async function showLogin(sandbox: Sandbox, machine: string): Promise<void> {
  console.log(`\nWaiting for ${machine} to boot`);
  const patience = { signal: interruption.signal, timeoutMs: BOOT_TIMEOUT_MS, pollMs: 2000 };
  await waitFor(`a login on ${machine}`, () => sandbox.logIn(machine, "true").then(() => true), patience);
  for (const command of LOGIN_COMMANDS) {
    console.log(`\n${machine}$ ${command}\n${(await sandbox.logIn(machine, command)).trim()}`);
  }
}

/** Creates the stack in a copy of the project, because Pulumi would write to the checkout's config file. */
async function createStack(
  stack: string,
  source: string,
  sandbox: Sandbox,
  copy: ChildOptions & { cwd: string },
): Promise<string> {
  const { name } = parse(readFileSync("Pulumi.yaml", "utf8")) as { name: string };
  const placeholders = placeholdersOf(sandbox);
  const text = readFileSync(source, "utf8").replace(/\$\{(\w+)\}/g, (whole, key: string) => placeholders[key] ?? whole);
  const config = parseDocument(text);
  const secrets: string[] = [];
  if (WANTS_HARDWARE.test(text)) {
    config.setIn(["config", "tinkerbell:hardware"], sandbox.machines);
    for (const [machine, { bmc }] of Object.entries(sandbox.machines)) {
      secrets.push("--secret", `tinkerbell:hardware["${machine}"].bmc.password=${bmc.password}`);
    }
  }
  const configFile = join(copy.cwd, `Pulumi.${stack}.yaml`);
  mkdirSync(copy.cwd);
  writeFileSync(join(copy.cwd, "Pulumi.yaml"), stringify({ name, runtime: "nodejs" }));
  writeFileSync(configFile, config.toString());
  await run(["pulumi", "stack", "init", stack], copy);
  if (secrets.length > 0) await run(["pulumi", "config", "set-all", "--stack", stack, "--path", ...secrets], copy);
  return configFile;
}

async function main([stack = "sandbox", ...extra]: string[]): Promise<number> {
  const source = join("stacks", `Pulumi.${stack}.yaml`);
  if (extra.length > 0) throw new Error("Usage: npm start [-- STACK]");
  if (!existsSync(source)) throw new Error(`There is no stack "${stack}": ${source} does not exist`);

  const options = { ...STACKS[stack], log: console.log };
  if (options.vms) {
    // No package registry can be reached from the machines' namespace, so install first, and then start again in there.
    await installTools(settingsOf(options));
    if (!IS_ISOLATED) return runInForeground(inNewNamespace(OWN_COMMAND));
  }

  // Until the sandbox is up there is nothing to wait for: its processes end with this one.
  let onSignal = (): void => process.exit(INTERRUPTED);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => onSignal());
  const sandbox = await startSandbox(options);
  onSignal = () => interruption.abort();
  try {
    const env = { ...process.env, ...sandbox.env };
    const copy = { cwd: join(sandbox.dir, "project"), env };
    const configFile = await createStack(stack, source, sandbox, copy);
    const status = await show(["pulumi", "up", "--yes", "--stack", stack, "--config-file", configFile], { env });
    await show(["pulumi", "stack", "output", "--json", "--stack", stack], copy);
    await show(["kubectl", "get", "workflow"], { env });
    if (status === 0 && sandbox.vm) await showLogin(sandbox, "node-1");
    return status;
  } finally {
    await sandbox.stop();
  }
}

main(process.argv.slice(2)).then(
  (status) => process.exit(status),
  (error) => {
    console.error(messageOf(error));
    process.exit(1);
  },
);
