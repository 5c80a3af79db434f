import { Folder } from "../folder";
import { Services } from "../services";
import { Log } from "../tools/cache";
import { ControlPlane } from "./control-plane";

/** What a Tinkerbell is installed into. */
export interface Site {
  controlPlane: ControlPlane;
  services: Services;
  folder: Folder;
  /** Where the machines' workers call. */
  grpcPort: number;
  log: Log;
  /** Aborted when the sandbox stops. */
  stopped: AbortSignal;
}

/** controller-runtime says this once a controller's caches are filled. */
export async function hasStartedWorkers(output: () => string): Promise<boolean> {
  return output().includes("Starting workers");
}
