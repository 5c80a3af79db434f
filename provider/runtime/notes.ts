import type { Pki } from "../../model/cluster/pki";
import type { NodeRole } from "../../model/cluster/role";
import { Owner } from "../../model/common/owner";

// Pulumi calls each resource on its own, but some decisions need what another resource found in the same command.
// This file lists all of that, each entry as "writer to reader". None of it is stored.

/** What resources tell each other about the program. */
export class Notes {
  /** Rollout to Verdict: what a preview has refused so far. The first Verdict reports it all. */
  readonly refusals: string[] = [];
  /** Objects to Objects: by resource, the objects that it declares, as `Kind/namespace/name`. */
  readonly declaredObjects = new Map<string, Set<string>>();
  /** Rollout to Lease: the program's Clusters, by the fingerprint of their PKI. */
  readonly clusters = new Map<string, { role: NodeRole; pki: Pki }>();
  /** Rollout to Lease, and to the preview of removals: the rollouts that have chosen their machines, as `Kind/name`. */
  readonly planned = new Set<string>();
  /** Rollout to Lease: the Leases whose Rollout, as it was deleted, found the machines that are to be wiped. */
  readonly checkedLeases = new Set<string>();
  /** Rollout to the preview of removals: some rollout's arguments are not known until the `up`. */
  hasUnknownRollout = false;
  /** Any resource to the rest: one of them has named the machines that removals release. */
  hasPreviewedRemovals = false;
}

/** What resources tell each other about the machines of one cluster. A machine is its `namespace/name`. */
export class MachineNotes {
  /** Objects to Objects: by MAC or address, the Hardware that is about to get it. */
  readonly identities = new Map<string, { owner: Owner; hardware: string }>();
  /** Objects to Rollout: by namespace, the Hardware that the cluster had lost and this command makes anew. */
  readonly forgotten = new Map<string, Set<string>>();
  /** Rollout to Rollout: the machines that leave one. No other takes them, as the preview did not show that. */
  readonly leaving = new Map<string, Owner>();
  /** Rollout to Lease: the machines that a rollout wanted from one that is being removed, and was refused. */
  readonly contested = new Map<string, Owner>();
}
