import { Owner, sameResource } from "../common/owner";
import { ownershipOf } from "../objects/ownership";
import { annotationOf, keyOf } from "../tinkerbell/kubernetes";
import { Rollout } from "./rollout";

/** What one component of the program declares. */
export interface Sources {
  owner: Owner;
  kind: "Hardware" | "Template";
  /** By `namespace/name`: a digest of the object's arguments. */
  digests: Record<string, string>;
}

/** Tells where the cluster lacks what the program declares, because `--target` or an error left a component out. */
export function staleness(all: Sources[], namespace: string): Pick<Rollout, "isStale" | "declaredSource"> {
  const declared = new Map(
    all.flatMap(({ owner, kind, digests }) =>
      Object.entries(digests).map(([key, digest]) => [`${kind}/${key}`, { owner, digest }]),
    ),
  );
  return {
    declaredSource: (name) => declared.get(`Template/${namespace}/${name}`)?.digest,
    isStale(kind, object) {
      const wanted = declared.get(`${kind}/${keyOf(object)}`);
      const { owner = "", retired } = ownershipOf(object) ?? {};
      if (wanted) return wanted.digest !== annotationOf(object, "source") || !sameResource(owner, wanted.owner);
      return !retired && all.some((each) => each.kind === kind && sameResource(each.owner, owner));
    },
  };
}
