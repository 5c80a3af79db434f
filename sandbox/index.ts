import { symlink } from "node:fs/promises";
import { ControlPlane } from "./control-plane/control-plane";
import { InstallContext } from "./control-plane/context";
import { installMonorepo, installMonorepoCrds } from "./control-plane/monorepo";
import { installTink } from "./control-plane/tink";
import { writeEnvironment } from "./environment";
import { Folder } from "./folder";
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
import { kubernetesTools } from "./tools/conda";
import { provideKubernetesPlugin, pulumiTools } from "./tools/pulumi";
import { isCrd, LATEST_TINK, readCrds, tinkRelease, tinkTools } from "./tools/tinkerbell";

export type { DiskState, Fault, MachineEntry, MachineEvent, Power, SandboxOptions, WrittenFile };
export { kubernetesTools } from "./tools/conda";
export { buildKubernetesPlugin } from "./tools/pulumi";

export type ProcessName = "kube-apiserver" | "tink-controller" | "tink-server" | "rufio";

/** A running Tinkerbell with simulated machines. */
export interface Sandbox {
  dir: string;
  /** The variables of the `env` file. */
  env: Record<string, string>;
  /** The path of the administrator's kubeconfig. */
  kubeconfig: string;
  /** The content of `machines.json`. */
  machines: Record<string, MachineEntry>;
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
  const services = new Services(folder);
  const stopping = new AbortController();
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping.abort();
    return (stopped ??= services.close().then(() => folder.release()));
  };
  try {
    return { ...(await assemble(settings, folder, services, stopping.signal)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Installs what is missing, and returns the folders of kubectl and pulumi. */
async function installTools(settings: Settings, folder: Folder): Promise<{ kubernetes: string; pulumi: string }> {
  const { log, controllers, isMonorepo, tinkerbell, crds } = settings;
  const kubernetes = await kubernetesTools(log);
  const tinkVersions = controllers && !isMonorepo ? new Set([LATEST_TINK, tinkerbell]) : [];
  // Side by side, one build compiles while another downloads or links.
  const [pulumi] = await Promise.all([pulumiTools(log), ...[...tinkVersions].map((each) => tinkTools(each, log))]);
  if (settings.kubernetesPlugin) await provideKubernetesPlugin(folder.path("pulumi-home"), log);
  if (!isMonorepo && crds === undefined) {
    await symlink((await tinkRelease(LATEST_TINK, log)).crdFolder, folder.path("manifests", LATEST_TINK));
  }
  return { kubernetes, pulumi };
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
  services: Services,
  stopped: AbortSignal,
): Promise<Omit<Sandbox, "stop">> {
  const { log } = settings;
  const tools = await installTools(settings, folder);
  log("Starting Kubernetes");
  const controlPlane = await ControlPlane.start(tools.kubernetes, folder, services);
  const { api } = controlPlane;
  const context = { controlPlane, services, folder, grpcPort: await freePort(), log, stopped };
  const rack = new Rack();
  stopped.addEventListener("abort", () => {
    rack.close();
    api.close();
  });
  log(`Starting Tinkerbell ${settings.tinkerbell}`);
  await installTinkerbell(context, settings);
  const events = new EventLog(folder.path("events.jsonl"));
  const { machines, simulation } = await simulateMachines(context, events, settings);
  const simulated = (name: string): SimulatedMachine => rack.machine(name) as SimulatedMachine;

  return {
    dir: folder.dir,
    env: writeEnvironment(folder, [tools.pulumi, tools.kubernetes]),
    kubeconfig: folder.path("kubeconfig"),
    machines: await rack.fill(folder, machines),
    events: () => [...events.entries],
    fault: (machine, kind, amount) => rack.fault(machine, kind, amount),
    reset: (machine) => rack.reset(machine),
    disk: (machine) => simulated(machine).disk.state,
    press: (machine) => rack.machine(machine).restart("button", "Pxe"),
    power: (machine) => rack.machine(machine).power,
    setPower: async (machine, state) => rack.machine(machine)[state === "on" ? "powerOn" : "powerOff"]("by hand"),
    files: (machine) => ({ ...simulated(machine).disk.files }),
    media: (machine) => rack.machine(machine).media,
    setActionTime: (milliseconds) => void (simulation.actionTime = milliseconds),
    stopProcess: (name) => services.stop(name),
    startProcess: (name) => services.resume(name),
    api: (method, path, body) => api.request(method, path, body),
    kubeconfigFor: (namespace, serviceAccount) => controlPlane.kubeconfigFor(namespace, serviceAccount),
    apiRequests: () => controlPlane.countRequests(),
  };
}
