import { ownershipOf } from "../../model/objects/ownership";
import { afterRemoval, idOf, isHeldHardware, supportInUse } from "../../model/objects/removal";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { Kind, KubeObject } from "../../model/tinkerbell/kubernetes";
import { allDone } from "./resource";
import { SharedState } from "./shared-state";

/**
 * Removes the objects that `isUnwanted`, and those that were only marked. Hardware that a rollout holds is marked,
 * and keeps its BMC Machine and Secret until it goes.
 */
export function collectGarbage(
  shared: SharedState,
  kube: KubeView,
  namespaces: string[],
  isUnwanted: (kind: Kind, object: KubeObject) => boolean = () => false,
): Promise<void> {
  const remove = async (kinds: Kind[], isNeeded: (kind: Kind, object: KubeObject) => boolean): Promise<void> => {
    const removals = kinds.flatMap((kind) => {
      const isDue = (object: KubeObject): boolean =>
        ownershipOf(object)?.retired ? !isNeeded(kind, object) : isUnwanted(kind, object);
      const due = namespaces.flatMap((namespace) => kube.list(kind, namespace)).filter(isDue);
      return due.map(({ metadata }) =>
        shared.store.change([kind, metadata.namespace, metadata.name], (live) =>
          live && isDue(live) ? afterRemoval(live, isNeeded(kind, live)) : live,
        ),
      );
    });
    await allDone(removals);
  };
  // One at a time, or two could each leave a shared Secret to the other.
  return shared.exclusively("sweep", async () => {
    await remove(["Hardware", "Template"], (kind, object) => kind === "Hardware" && isHeldHardware(object));
    let inUse: Set<string> | undefined;
    await remove(["Machine", "Secret"], (kind, object) =>
      (inUse ??= supportInUse(kube, namespaces)).has(idOf({ kind, object })),
    );
  });
}
