import { resourcesOf } from "./resources";
import { Command } from "./runtime/command";
import { engineAddress, exitWithEngine, logToConsole, logToEngine } from "./runtime/engine";

const engine = engineAddress();
if (engine) exitWithEngine(engine);

// Users' state loads this module and reads these names for ever: see stub.ts.
export const {
  StackId,
  Objects,
  Lease,
  Rollout,
  Verdict,
  Power,
  Labels,
  Pki,
  Kubeconfig,
  UpgradeSurvey,
  CrdsServed,
  RightsGranted,
  ImagesRunning,
} = resourcesOf(new Command(engine ? logToEngine(engine) : logToConsole));
