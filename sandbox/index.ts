import { symlink } from "node:fs/promises";
import { AddressInfo } from "node:net";
import { ControlPlane } from "./control-plane/control-plane";
import { InstallContext } from "./control-plane/context";
import { installMonorepo, installMonorepoCrds } from "./control-plane/monorepo";
import { installTink } from "./control-plane/tink";
import { writeEnvironment } from "./environment";
import { Folder } from "./folder";
import { installTools } from "./install";
import { SandboxOptions, Settings, settingsOf } from "./options";
import { freePort } from "./ports";
import { EventLog, MachineEvent } from "./rack/events";
import { Fault } from "./rack/faults";
import { MachineEntry } from "./rack/inventory-files";
import { Power } from "./rack/machine";
import { Rack } from "./rack/rack";
import { Services } from "./services";
import { DiskState, WrittenFile } from "./simulated/disk";
import { simulateMachines } from "./simulated/fleet";
import { SimulatedMachine } from "./simulated/machine";
import { provideKubernetesPlugin } from "./tools/pulumi";
import { isCrd, LATEST_TINK, readCrds, tinkRelease } from "./tools/tinkerbell";
import { startLab, vmFacts, VmSettings } from "./vm/lab";
import { logIn } from "./vm/login";
import { VirtualMachine } from "./vm/machine";
import { createNetwork } from "./vm/network";

export type { DiskState, Fault, MachineEntry, MachineEvent, Power, SandboxOptions, VmSettings, WrittenFile };
export { kubernetesTools } from "./tools/conda";
export { buildKubernetesPlugin } from "./tools/pulumi";

export type ProcessName = "kube-apiserver" | "tink-controller" | "tink-server" | "rufio";

/** A running Tinkerbell with simulated or virtual machines. */
export interface Sandbox {
  dir: string;
  /** The variables of the `env` file. */
  env: Record<string, string>;
  /** The path of the administrator's kubeconfig. */
  kubeconfig: string;
  /** The content of `machines.json`. */
  machines: Record<string, MachineEntry>;
  /** The content of `vm.json`, if the machines are virtual. */
  vm?: VmSettings;
  events(): MachineEvent[];
  /** `amount` is the milliseconds of `slow-power-off`, or the boots of `boots-old-disk`. */
  fault(machine: string, kind: Fault, amount?: number): Promise<void>;
  /** Makes the machine as new, without an event: off, with a blank disk and no fault. */
  reset(machine: string): Promise<void>;
  disk(machine: string): DiskState;
  /** The power button: restarts the machine, which tries the network first. */
  press(machine: string): Promise<void>;
  power(machine: string): Power;
  /** Switches a machine without Rufio knowing. */
  setPower(machine: string, state: Power): Promise<void>;
  /** What `writefile` actions have written since the last disk image or wipe, by path. */
  files(machine: string): Record<string, WrittenFile>;
  /** The URL in the machine's virtual drive. */
  media(machine: string): string | undefined;
  setActionTime(milliseconds: number): void;
  /** Runs a command on a virtual machine over SSH, with the key `pki/ssh`, and returns what it printed. */
  logIn(machine: string, command: string): Promise<string>;
  /** The port on loopback of a virtual machine's serial console. */
  consolePort(machine: string): number;
  stopProcess(name: ProcessName): Promise<void>;
  /** Returns when the process is ready again, on the same ports. */
  startProcess(name: ProcessName): Promise<void>;
  /** A request as the administrator. PATCH is a merge patch. An error has the HTTP `status`. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the answer's shape depends on the path
  api<Answer = any>(method: string, path: string, body?: unknown): Promise<Answer>;
  /** The path of a kubeconfig for a service account, which is created if it is missing. */
  kubeconfigFor(namespace: string, serviceAccount: string): Promise<string>;
  /** How many requests for Tinkerbell's kinds and for Secrets have been answered, the controllers' included. */
  apiRequests(): Promise<number>;
  stop(): Promise<void>;
}

/** Starts a sandbox that ends with this process at the latest. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const settings = settingsOf(options);
  const folder = new Folder(options.dir);
  folder.claim();
  const stopping = new AbortController();
  const cleanUps: (() => unknown)[] = [folder.release];
  async function cleanUp(): Promise<void> {
    stopping.abort();
    while (cleanUps.length > 0) await cleanUps.pop()?.();
  }
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopped ??= cleanUp());
  try {
    const lifetime = { stopped: stopping.signal, onStop: (step: () => unknown) => void cleanUps.push(step) };
    return { ...(await assemble(settings, folder, lifetime)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function installTinkerbell(
  context: InstallContext,
  { controllers, isMonorepo, tinkerbell, crds }: Settings,
): Promise<void> {
  const { controlPlane, log } = context;
  if (controllers) return isMonorepo ? installMonorepo(context, tinkerbell) : installTink(context, tinkerbell);
  if (crds !== undefined) await controlPlane.installCrds(await readCrds(crds));
  else if (isMonorepo) await installMonorepoCrds(context, tinkerbell);
  else await controlPlane.installCrds((await tinkRelease(tinkerbell, log)).objects.filter(isCrd));
  await controlPlane.startControllerManager();
}

async function assemble(
  settings: Settings,
  folder: Folder,
  { stopped, onStop }: Pick<InstallContext, "stopped" | "onStop">,
): Promise<Omit<Sandbox, "stop">> {
  const { log, vms, slowIpmi } = settings;
  const tools = await installTools(settings);
  if (settings.kubernetesPlugin) await provideKubernetesPlugin(folder.path("pulumi-home"), log);
  if (!settings.isMonorepo && settings.crds === undefined) {
    await symlink((await tinkRelease(LATEST_TINK, log)).crdFolder, folder.path("manifests", LATEST_TINK));
  }
  if (vms > 0) onStop(await createNetwork(vmFacts(vms)));

  log("Starting Kubernetes");
  const services = new Services(folder);
  onStop(() => services.close());
  const controlPlane = await ControlPlane.start(tools.kubernetes, folder, services);
  const { api } = controlPlane;
  onStop(() => api.close());
  log(`Starting Tinkerbell ${settings.tinkerbell}`);
  const context = { controlPlane, services, folder, grpcPort: await freePort(), slowIpmi, log, stopped, onStop };
  await installTinkerbell(context, settings);

  const events = new EventLog(folder.path("events.jsonl"));
  const fleet = vms > 0 ? await startLab(context, events, vms) : await simulateMachines(context, events, settings);
  const rack = new Rack();
  onStop(() => rack.close());

  function simulated(name: string): SimulatedMachine {
    const machine = rack.machine(name);
    if (machine instanceof SimulatedMachine) return machine;
    throw new Error(`${name} is a virtual machine. Log in to see its disk.`);
  }
  function virtual(name: string): VirtualMachine {
    const machine = rack.machine(name);
    if (machine instanceof VirtualMachine) return machine;
    throw new Error(`${name} is simulated, so it has no console and no login. Start a sandbox with --vms.`);
  }

  return {
    dir: folder.dir,
    env: writeEnvironment(folder, [tools.pulumi, tools.kubernetes]),
    kubeconfig: folder.path("kubeconfig"),
    machines: await rack.fill(folder, fleet.machines),
    vm: "settings" in fleet ? fleet.settings : undefined,
    events: () => [...events.entries],
    fault: (machine, kind, amount) => rack.fault(machine, kind, amount),
    reset: (machine) => rack.reset(machine),
    disk: (machine) => simulated(machine).disk.state,
    press: (machine) => rack.machine(machine).restart("button", "Pxe"),
    power: (machine) => rack.machine(machine).power,
    setPower: async (machine, state) => rack.machine(machine)[state === "on" ? "powerOn" : "powerOff"]("by hand"),
    files: (machine) => ({ ...simulated(machine).disk.files }),
    media: (machine) => rack.machine(machine).media,
    setActionTime: (milliseconds) => {
      if ("settings" in fleet) throw new Error("The actions of virtual machines take the time that they need");
      fleet.simulation.actionTime = milliseconds;
    },
    logIn: (machine, command) => logIn(folder, virtual(machine).facts, command),
    consolePort: (machine) => (virtual(machine).console.server.address() as AddressInfo).port,
    stopProcess: (name) => services.stop(name),
    startProcess: (name) => services.resume(name),
    api: (method, path, body) => api.request(method, path, body),
    kubeconfigFor: (namespace, serviceAccount) => controlPlane.kubeconfigFor(namespace, serviceAccount),
    apiRequests: () => controlPlane.countRequests(),
  };
}
