import pLimit from "p-limit";
import { heirOf } from "../model/claims";
import { pick } from "../model/json";
import { HardwareObject, keyOf } from "../model/kubernetes";
import { currentRecord } from "../model/memory";
import { describeOwner } from "../model/owner";
import { messageOf, Problem, refuse, refuseAny, someNames } from "../model/problems";
import { Claimant, heldLayerOf, isMembership, recordOf } from "../model/record";
import { Settings } from "../model/rollout-spec";
import { hardwareClaimedBy, World } from "../model/world";
import { commandHooks } from "./lifecycle";
import { nodeLifecycle } from "./node-lifecycle";
import { release } from "./release";
import { Resource } from "./resource";
import { WRONG_CLUSTER } from "./rollout-delete";
import { dial } from "./serving";
import { isUnknown, randomId, Session } from "./session";
import { LeaseInputs } from "./stub";
import { sweep } from "./sweep";
import { openWorkplace } from "./workplace";

const outputsOf = (inputs: LeaseInputs): LeaseInputs => pick(inputs, ["owner", "stack", "connection", "settings"]);

const settingsOf = ({ settings }: LeaseInputs): Settings | undefined =>
  isUnknown(settings) ? undefined : (JSON.parse(settings) as Settings);

function membersOf(world: World, namespace: string, claimant: Claimant): HardwareObject[] {
  const isMember = (hardware: HardwareObject): boolean =>
    isMembership(currentRecord(world, hardware, claimant).claims[claimant.owner]);
  return hardwareClaimedBy(world, namespace, claimant).filter(isMember);
}

/**
 * A rollout's right to its machines: deleting it releases them. It is stored before the Rollout begins, so that
 * `destroy` also closes a first run that was killed, of which the state knows nothing else.
 */
export function lease(session: Session): Resource<LeaseInputs, LeaseInputs> {
  /** For a Lease that is new, or is being replaced. */
  async function previewNew(inputs: LeaseInputs, namespace: string): Promise<void> {
    const { owner, connection } = inputs;
    const site = session.site(connection);
    const world = await site.view(["Hardware"], [namespace], true);
    // The engine reviews one Rollout at a time, so the machines that are new to it are dialled ahead, side by side.
    for (const name of session.contextOf("Lease", owner).machines ?? []) {
      const hardware = world.get("Hardware", namespace, name);
      if (hardware && recordOf(hardware).disk.changes === 0) void dial(site, hardware);
    }
    const names = membersOf(world, namespace, { owner, lease: "" }).map(({ metadata }) => metadata.name);
    const message = `${someNames(names, 200)}: will stay as before. Replacing the Lease runs and releases nothing`;
    if (names.length > 0) await session.say("Lease", owner, "info", message);
  }

  return {
    async check(olds, news) {
      const inputs = session.admit("Lease", news);
      const settings = !olds.owner && session.contextOf("Lease", news.owner).preview && settingsOf(inputs);
      if (settings) await previewNew(session.identified(inputs), settings.namespace);
      return { inputs };
    },

    async diff(id, olds, news) {
      const [before, now] = [olds, news].map((props) => settingsOf(props)?.namespace);
      if (before && now && before !== now) {
        const { preview } = session.contextOf("Lease", news.owner);
        const world = await session.site(news.connection).view(["Hardware"], [before], preview);
        const stranded = membersOf(world, before, { owner: session.identified(olds).owner, lease: id });
        const message = `is still held in namespace ${before}. Release it before changing \`namespace\`, or use a resource of another name`;
        refuseAny(stranded.map(({ metadata }) => ({ subject: metadata.name, message })));
      }
      return { changes: JSON.stringify(outputsOf(olds)) !== JSON.stringify(outputsOf(news)) };
    },
    create: async (inputs) => ({ id: randomId(), outs: outputsOf(inputs) }),
    update: async (_id, _olds, news) => ({ outs: outputsOf(news) }),

    async delete(id, olds) {
      // It is only being replaced. Its successor knows the claims by the resource's name.
      if (session.isDeclared(olds.owner)) return;
      const settings = JSON.parse(olds.settings) as Settings;
      const { namespace, onRelease } = settings;
      if (settings.hardwareMapIsSecret) session.keepSecret(Object.values(settings.hardwareMap));
      const { place, track } = await openWorkplace(session, "Lease", session.identified(olds), settings);
      const { world, site, owner } = place;
      const claimant = { owner, lease: id };
      const claimed = hardwareClaimedBy(world, namespace, claimant);
      const isUnfamiliar = claimed.length === 0 && !session.checkedLeases.has(id);
      if (isUnfamiliar && onRelease.template && !world.get("Template", namespace, onRelease.template))
        refuse({
          message: `its machines are to be wiped, but the cluster has neither them nor Template ${onRelease.template}. ${WRONG_CLUSTER}`,
        });

      track(membersOf(world, namespace, claimant).map(({ metadata }) => metadata.name));
      const problems: Problem[] = [];
      const [absent] = session.unplanned.values();
      // A destroy takes everything down, and has nowhere to drain to.
      const hooks = session.hasProgram ? commandHooks(settings.hooks, place) : {};
      const letGo = async (hardware: HardwareObject): Promise<void> => {
        const { name } = hardware.metadata;
        const record = currentRecord(world, hardware, claimant);
        // A pool that is removed from a Cluster that stays takes its nodes out first.
        const cluster = session.clusters.get(heldLayerOf(record, owner)?.install.node?.ca ?? "");
        const lifecycle = cluster ? nodeLifecycle(cluster.role, cluster.pki, place, settings) : hooks;
        const rival = site.contested.get(keyOf(hardware));
        try {
          if (rival) throw new Error(`${describeOwner(rival)} was refused it, and may be its new owner`);
          if (absent && record.claims[owner]?.status === "held" && !heirOf(record, owner))
            throw new Error(`${describeOwner(absent)} was left out of this \`up\`, and may be its new owner`);
          await release(place, name, { lease: id, settings, lifecycle, how: "deleted" });
        } catch (error) {
          problems.push({ subject: name, message: `release: ${messageOf(error)}. It stays held` });
        }
      };
      const limit = pLimit(settings.serial && session.clusters.size > 0 ? 1 : settings.rollout.concurrency);
      await Promise.all(claimed.map((hardware) => limit(letGo, hardware)));
      if (claimed.length > 0) await sweep(site, world, [namespace]);
      refuseAny(problems);
    },
  };
}
