import pLimit from "p-limit";
import { HardwareObject } from "../model/kubernetes";
import { describeOwner } from "../model/owner";
import { messageOf, Problem, refuseAny } from "../model/problems";
import { holderOf, recordOf, withEntry } from "../model/record";
import { Settings } from "../model/rollout-spec";
import { replaceRecord } from "./hold";
import { commandHooks } from "./lifecycle";
import { nodeLifecycle } from "./node-lifecycle";
import { release } from "./release";
import { Resource } from "./resource";
import { isUnknown, randomId, Session } from "./session";
import { LeaseInputs } from "./stub";
import { sweep } from "./sweep";
import { openWorkplace } from "./workplace";

const outputsOf = ({ owner, connection, settings }: LeaseInputs): LeaseInputs => ({ owner, connection, settings });

/**
 * A rollout's right to its machines: deleting it releases them. It is stored before the Rollout begins, so that
 * `destroy` also closes a first run that was killed, of which the state knows nothing else.
 */
export function lease(session: Session): Resource<LeaseInputs, LeaseInputs> {
  return {
    check: async (_olds, news) => ({ inputs: session.admit("Lease", news) }),
    async diff(id, olds, news) {
      const [before, now] = [olds, news].map(({ settings }) =>
        isUnknown(settings) ? undefined : (JSON.parse(settings) as Settings).namespace,
      );
      if (before && now && before !== now) {
        const world = await session
          .site(news.connection)
          .view(["Hardware"], [before], session.contextOf("Lease", news.owner).preview);
        const stranded = world.list("Hardware", before).filter((hardware) => holderOf(hardware, id));
        const message = `is still held in namespace ${before}. Release it before changing \`namespace\`, or use a resource of another name`;
        refuseAny(stranded.map(({ metadata }) => ({ subject: metadata.name, message })));
      }
      return { changes: JSON.stringify(outputsOf(olds)) !== JSON.stringify(outputsOf(news)) };
    },
    create: async (inputs) => ({ id: randomId(), outs: outputsOf(inputs) }),
    update: async (_id, _olds, news) => ({ outs: outputsOf(news) }),

    async delete(id, olds) {
      const settings = JSON.parse(olds.settings) as Settings;
      const { namespace } = settings;
      if (settings.hardwareMapIsSecret) session.keepSecret(Object.values(settings.hardwareMap));
      const { place, track } = await openWorkplace(session, "Lease", olds, settings);

      const held = place.world.list("Hardware", namespace).filter((hardware) => holderOf(hardware, id));
      track(held.map(({ metadata }) => metadata.name));
      const problems: Problem[] = [];
      const [absent] = session.unplanned;
      // A destroy takes everything down, and has nowhere to drain to.
      const hooks = session.hasProgram ? commandHooks(settings.hooks) : {};
      const letGo = async (hardware: HardwareObject): Promise<void> => {
        const { name } = hardware.metadata;
        const owner = holderOf(hardware, id) ?? olds.owner;
        const record = recordOf(hardware);
        // A pool that is removed from a Cluster that stays takes its nodes out first.
        const cluster = session.clusters.get(record.owners[owner]?.goal?.node?.ca ?? "");
        const lifecycle = cluster ? nodeLifecycle(cluster.role, cluster.pki, place.world, settings) : hooks;
        try {
          if (record.owners[owner]?.released)
            await replaceRecord(place.site.cluster, hardware, withEntry(record, owner, undefined));
          else if (place.site.inheritances.has(`${namespace}/${name}`))
            throw new Error("a renamed resource has yet to take it over");
          else if (absent)
            throw new Error(`${describeOwner(absent)} was left out of this \`up\`, and may be its new owner`);
          else await release({ ...place, owner }, name, { settings, lifecycle, leavesMark: false });
        } catch (error) {
          problems.push({ subject: name, message: `release: ${messageOf(error)}. It stays held` });
        }
      };
      const limit = pLimit(settings.serial && session.clusters.size > 0 ? 1 : settings.rollout.concurrency);
      await Promise.all(held.map((hardware) => limit(letGo, hardware)));
      if (held.length > 0) await sweep(place.site, place.world, [namespace]);
      refuseAny(problems);
    },
  };
}
