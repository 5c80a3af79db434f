import { Owner } from "../common/owner";
import { Consent } from "../record/consent";
import { Claim, MachineRecord, Run, Timeouts } from "../record/schema";
import { Signs } from "../record/signs";
import { Install } from "../settings/install";
import { WorkflowView } from "../tinkerbell/generations";

/** What is known of the stack's other resources. One that is not declared may only not have been seen yet. */
export interface Neighbours {
  isDeclared: (owner: Owner) => boolean;
  /** By the program if it has been seen to declare the resource, else by its claim. */
  isProtected: (owner: Owner, claim: Claim) => boolean;
}

/** Everything that decides whether one resource runs on one machine. */
export interface Situation extends Neighbours {
  owner: Owner;
  lease: string;
  record: MachineRecord;
  macs: string[];
  signs: Signs;
  /** Reasons to think that a disk which the record calls empty holds something. */
  doubts: string[];
  /** Why the machine did not pass to us from what looks like our former name or state. */
  obstacle?: string;
  /** It shows an SSH banner, and is switched on. */
  isServing: boolean;
  /** The Workflow of the record's run, if it exists. */
  workflow?: WorkflowView;
  /** By the API server's clock. */
  now: number;
  timeouts: Timeouts;
  install: Install;
  boot: Pick<Run["boot"], "toggle" | "mode" | "byController">;
  adopt: Consent;
  overwrite: Consent;
  after: string[];
  rerunOnChange: boolean;
  pool?: true;
  protect?: true;
  external?: true;
}

/** Why a run may write the disk. Only `first` and `retry` rest on no word of the user's. */
export type Ground = "first" | "retry" | "revision" | "change" | "overwrite" | "after";

export type Decision =
  /** Another resource of this stack has a run that must end first. */
  | { action: "wait"; holder: Owner }
  | { action: "resume" }
  /** Our run is past its deadline, and is left alone. */
  | { action: "overdue" }
  | { action: "run"; ground: Ground; reason: string }
  | { action: "adopt" }
  | { action: "keep"; outdated: boolean }
  /** The machine has not succeeded, and waits for the user's word. */
  | { action: "fail"; reason: string }
  /** A mistake in the program, which stops all of the resource's runs. */
  | { action: "refuse"; reason: string };
