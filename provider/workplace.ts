import { Kind } from "../model/kubernetes";
import { Owner } from "../model/owner";
import { Timeouts } from "../model/record-schema";
import { Settings } from "../model/rollout-spec";
import { World } from "../model/world";
import { Clock } from "./clock";
import { Activity, Progress } from "./progress";
import { Session, Site } from "./session";
import { ResourceType } from "./stub";
import { turnsAt } from "./turns";

/** What a plan is made from. */
export const PLANNING_KINDS: Kind[] = ["Hardware", "Template", "Workflow", "Machine", "Secret"];

/** What one resource acts on machines with. */
export interface Workplace {
  session: Session;
  site: Site;
  world: World;
  /** The API server's. */
  clock: Clock;
  owner: Owner;
  timeouts: Timeouts;
  /** Tells the user what a machine is doing. */
  progress: (machine: string, activity: Activity, detail?: string) => void;
  warn: (message: string) => Promise<void>;
}

export function turnsOf({ site, world }: Workplace): NonNullable<Site["turns"]> {
  return (site.turns ??= turnsAt(Boolean(world.dialect?.generation.throttled)));
}

/** Watches all that runs need, and shows their progress on a resource's row. */
export async function openWorkplace(
  session: Session,
  type: ResourceType,
  { owner, connection }: { owner: Owner; connection: string },
  { namespace, timeouts }: Pick<Settings, "namespace" | "timeouts">,
): Promise<{ place: Workplace; track: (names: string[]) => Progress }> {
  const site = session.site(connection);
  const world = await site.view([...PLANNING_KINDS, "Job"], [namespace]);
  const warn = (message: string): Promise<void> => session.say(type, owner, "warning", message);
  const { clock } = site.cluster;
  const place: Workplace = { session, site, world, clock, owner, timeouts, warn, progress: () => undefined };
  const track = (names: string[]): Progress => {
    const progress = new Progress((line) => session.say(type, owner, "progress", line), names);
    place.progress = progress.set;
    return progress;
  };
  return { place, track };
}
