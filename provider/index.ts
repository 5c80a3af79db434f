import { engineAddress, exitWithEngine, logToConsole, logToEngine } from "./engine";
import { labels } from "./labels";
import { lease } from "./lease";
import { objects } from "./objects";
import { kubeconfig, pki } from "./pki";
import { power } from "./power";
import { guarded } from "./resource";
import { rollout } from "./rollout";
import { Session } from "./session";
import { upgradeSurvey } from "./upgrade";
import { upgradeGate } from "./upgrade-gates";
import { verdict } from "./verdict";

// Users' state loads this module and reads these names for ever: see stub.ts.
const engine = engineAddress();
if (engine) exitWithEngine(engine);
const session = new Session(engine ? logToEngine(engine) : logToConsole);

export const Objects = guarded(session, objects(session));
export const Lease = guarded(session, lease(session));
export const Rollout = guarded(session, rollout(session));
export const Verdict = guarded(session, verdict(session));
export const UpgradeSurvey = guarded(session, upgradeSurvey(session));
export const CrdsServed = guarded(session, upgradeGate(session, "CrdsServed"));
export const RightsGranted = guarded(session, upgradeGate(session, "RightsGranted"));
export const ImagesRunning = guarded(session, upgradeGate(session, "ImagesRunning"));
export const Power = guarded(session, power(session));
export const Labels = guarded(session, labels(session));
export const Pki = guarded(session, pki(session));
export const Kubeconfig = guarded(session, kubeconfig(session));
