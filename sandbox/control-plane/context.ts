import { Folder } from "../folder";
import { Services } from "../services";
import { Log } from "../tools/cache";
import { ControlPlane } from "./control-plane";

/** What is needed to add Tinkerbell, or machines, to a running control plane. */
export interface InstallContext {
  controlPlane: ControlPlane;
  services: Services;
  folder: Folder;
  /** tink-server's port on loopback. */
  grpcPort: number;
  slowIpmi: boolean;
  log: Log;
  /** Aborted when the sandbox stops. */
  stopped: AbortSignal;
  /** Adds a clean-up. They run one by one, the latest first. */
  onStop(cleanUp: () => unknown): void;
}

/** A controller is ready when it logs this line, which controller-runtime does once its caches are filled. */
export async function hasStartedWorkers(output: () => string): Promise<boolean> {
  return output().includes("Starting workers");
}
