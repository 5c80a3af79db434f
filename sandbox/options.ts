import { resolve } from "node:path";
import { isExecutable } from "./child";
import { Log } from "./tools/cache";
import { LATEST_TINK, TINK_VERSIONS } from "./tools/tinkerbell";

export interface SandboxOptions {
  /** Where its files go. Default: a temporary folder, removed at `stop`. */
  dir?: string;
  /** How many simulated machines. Default: 3. */
  machines?: number;
  /** How many QEMU machines, in place of simulated ones. The process must be root, in an empty network namespace. */
  vms?: number;
  /** `v0.12.2` (the default), `v0.10.1`, or the path of a monorepo binary. */
  tinkerbell?: string;
  /** How long each action takes, in milliseconds. Default: 50. */
  actionTime?: number;
  /** With `false` there are only the API server and the CRDs, and BMCs may have any address. Default: true. */
  controllers?: boolean;
  /** A folder of CRD files to install in place of the release's. Needs `controllers: false`. */
  crds?: string;
  /** Gives Rufio the real ipmitool, and IPMI that never answers. Default: false. */
  slowIpmi?: boolean;
  /** Provides Pulumi's Kubernetes plugin. Default: false. */
  kubernetesPlugin?: boolean;
  /** Gets a line for each thing that the sandbox waits for. Default: none. */
  log?: Log;
}

export interface Settings extends Required<Omit<SandboxOptions, "dir" | "crds">> {
  crds?: string;
  isMonorepo: boolean;
}

const MAX_MACHINES = 2000;
const MAX_VMS = 32;
const MAX_ACTION_MS = 24 * 3600 * 1000;
const MIN_NODE = "20.19";

function requireCount(what: string, value: number, most: number): void {
  if (!Number.isInteger(value) || value < 0 || value > most) {
    throw new Error(`${what} must be a whole number from 0 to ${most}`);
  }
}

/** Fills in the defaults, and refuses what cannot work before anything is installed. */
export function settingsOf(options: SandboxOptions): Settings {
  const { machines = 3, tinkerbell = LATEST_TINK, actionTime = 50, controllers = true, crds } = options;
  const { vms = 0, slowIpmi = false, kubernetesPlugin = false, log = () => undefined } = options;
  if (process.versions.node.localeCompare(MIN_NODE, "en", { numeric: true }) < 0) {
    throw new Error(`The sandbox needs Node ${MIN_NODE} or later, not ${process.version}: see https://nodejs.org`);
  }
  requireCount("The number of machines", machines, MAX_MACHINES);
  requireCount("The number of virtual machines", vms, MAX_VMS);
  requireCount("The action time in milliseconds", actionTime, MAX_ACTION_MS);
  const isMonorepo = !TINK_VERSIONS.includes(tinkerbell);
  if (isMonorepo && !isExecutable(tinkerbell)) {
    const choices = `${TINK_VERSIONS.join(", ")} or the path of a tinkerbell binary`;
    throw new Error(`Cannot run Tinkerbell "${tinkerbell}". Choose ${choices}.`);
  }
  if (vms > 0 && (options.machines ?? options.actionTime) !== undefined) {
    throw new Error("Virtual machines replace the simulated ones, so give no number or action time for those");
  }
  if (vms > 0 && isMonorepo) throw new Error("Virtual machines run tink-worker, which the monorepo does not serve");
  if (crds !== undefined && controllers) throw new Error("`crds` needs `controllers: false`");
  const source = isMonorepo ? resolve(tinkerbell) : tinkerbell;
  return {
    machines,
    vms,
    slowIpmi,
    tinkerbell: source,
    isMonorepo,
    actionTime,
    controllers,
    crds,
    kubernetesPlugin,
    log,
  };
}
