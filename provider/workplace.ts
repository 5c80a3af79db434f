import { Kind } from "../model/kubernetes";
import { Owner } from "../model/owner";
import { Settings } from "../model/rollout-spec";
import { Workplace } from "./hold";
import { Progress } from "./progress";
import { Session } from "./session";
import { ResourceType } from "./stub";

/** What a plan is made from. */
export const PLANNING_KINDS: Kind[] = ["Hardware", "Template", "Workflow", "Machine", "Secret"];

/** Watches all that runs need, and shows their progress on a resource's row. */
export async function openWorkplace(
  session: Session,
  type: ResourceType,
  { owner, connection }: { owner: Owner; connection: string },
  { namespace, timeouts }: Pick<Settings, "namespace" | "timeouts">,
): Promise<{ place: Workplace; track: (names: string[]) => Progress }> {
  const site = session.site(connection);
  const world = await site.view([...PLANNING_KINDS, "Job"], [namespace]);
  const place: Workplace = { session, site, world, owner, timeouts, progress: () => undefined };
  const track = (names: string[]): Progress => {
    const progress = new Progress((line) => session.say(type, owner, "progress", line), names);
    place.progress = progress.set;
    return progress;
  };
  return { place, track };
}
