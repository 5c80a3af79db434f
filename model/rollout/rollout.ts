import { Owner } from "../common/owner";
import { Claimant } from "../record/record";
import { Digesting } from "../run/request";
import { Neighbours } from "../run/situation";
import { Settings } from "../settings/rollout-spec";
import { HardwareObject, TemplateObject } from "../tinkerbell/kubernetes";
import { Chooser } from "./members";
import { Memory } from "./memory";
import { Report } from "./report";

/** One Workflow, host or pool, as its program, its state and the command so far describe it. */
export interface Rollout extends Chooser, Claimant, Neighbours, Digesting {
  settings: Settings;
  protect: boolean;
  /** From the Pulumi state. */
  reports: Record<string, Report>;
  memory: Memory;
  siblings: Chooser[];
  /** The machines that it or they name in `adopt`. */
  namedInAdopt: Set<string>;
  /** The names that `after` can wait for. */
  declaredNames: Set<string>;
  /** The rollout that a machine leaves in this command. */
  leftBy: (name: string) => Owner | undefined;
  /** Whether a machine has been found to show an SSH banner while it is switched on. */
  isServing: (name: string) => boolean;
  /** Whether the cluster lacks what the program declares for the object, as after `--target`. */
  isStale: (kind: "Hardware" | "Template", object: HardwareObject | TemplateObject) => boolean;
  /** A preview of a program that also upgrades Tinkerbell. */
  upgradeIsDue: boolean;
}
