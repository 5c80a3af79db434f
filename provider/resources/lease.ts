import pLimit from "p-limit";
import { pick } from "../../model/common/json";
import { describeOwner } from "../../model/common/owner";
import { messageOf, Problem, refuse, refuseAny, someNames } from "../../model/common/problems";
import { heirOf } from "../../model/record/claims";
import { hardwareClaimedBy } from "../../model/record/lookup";
import { Claimant, heldLayerOf, isMembership, recordOf } from "../../model/record/record";
import { currentRecord } from "../../model/rollout/memory";
import { readStored } from "../../model/rollout/report";
import { Settings } from "../../model/settings/rollout-spec";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { HardwareObject, keyOf } from "../../model/tinkerbell/kubernetes";
import { isUnknown, LeaseInputs } from "../../protocol";
import { settingsSchema } from "../../protocol/stored";
import { dial } from "../bmc/serving";
import { nodeLifecycle } from "../cluster/node-lifecycle";
import { WRONG_CLUSTER } from "../rollout/deletion";
import { commandHooks } from "../rollout/lifecycle";
import { release } from "../rollout/release";
import { Command, randomId } from "../runtime/command";
import { openEnvironment } from "../runtime/environment";
import { collectGarbage } from "../runtime/garbage";
import { Resource } from "../runtime/resource";

const outputsOf = (inputs: LeaseInputs): LeaseInputs => pick(inputs, ["owner", "stack", "connection", "settings"]);

const settingsOf = ({ settings }: LeaseInputs): Settings | undefined =>
  isUnknown(settings) ? undefined : readStored(settings, settingsSchema);

function membersOf(kube: KubeView, namespace: string, claimant: Claimant): HardwareObject[] {
  const isMember = (hardware: HardwareObject): boolean =>
    isMembership(currentRecord(kube, hardware, claimant).claims[claimant.owner]);
  return hardwareClaimedBy(kube, namespace, claimant).filter(isMember);
}

/**
 * A rollout's right to its machines: deleting it releases them. It is stored before the Rollout begins, so that
 * `destroy` also closes a first run that was killed, of which the state knows nothing else.
 */
export function lease(command: Command): Resource<LeaseInputs, LeaseInputs> {
  /** For a Lease that is new, or is being replaced. */
  async function previewNew(inputs: LeaseInputs, namespace: string): Promise<void> {
    const { owner, connection } = inputs;
    const shared = command.shared(connection);
    const kube = await shared.view(["Hardware"], [namespace], true);
    // The engine reviews one Rollout at a time, so the machines that are new to it are dialled ahead, side by side.
    for (const name of command.program.contextOf("Lease", owner).machines ?? []) {
      const hardware = kube.get("Hardware", namespace, name);
      if (hardware && recordOf(hardware).disk.changes === 0) void dial(shared, hardware);
    }
    const names = membersOf(kube, namespace, { owner, lease: "" }).map(({ metadata }) => metadata.name);
    const message = `${someNames(names, 200)}: will stay as before. Replacing the Lease runs and releases nothing`;
    if (names.length > 0) await command.say("Lease", owner, "info", message);
  }

  return {
    async check(olds, news) {
      const inputs = command.admit("Lease", news);
      const settings = !olds.owner && command.program.contextOf("Lease", news.owner).preview && settingsOf(inputs);
      if (settings) await previewNew(command.identified(inputs), settings.namespace);
      return { inputs };
    },

    async diff(id, olds, news) {
      const [before, now] = [olds, news].map((props) => settingsOf(props)?.namespace);
      if (before && now && before !== now) {
        const { preview } = command.program.contextOf("Lease", news.owner);
        const kube = await command.shared(news.connection).view(["Hardware"], [before], preview);
        const stranded = membersOf(kube, before, { owner: command.identified(olds).owner, lease: id });
        const message = `is still held in namespace ${before}. Release it before changing \`namespace\`, or use a resource of another name`;
        refuseAny(stranded.map(({ metadata }) => ({ subject: metadata.name, message })));
      }
      return { changes: JSON.stringify(outputsOf(olds)) !== JSON.stringify(outputsOf(news)) };
    },
    create: async (inputs) => ({ id: randomId(), outs: outputsOf(inputs) }),
    update: async (_id, _olds, news) => ({ outs: outputsOf(news) }),

    async delete(id, olds) {
      // It is only being replaced. Its successor knows the claims by the resource's name.
      if (command.program.declares(olds.owner)) return;
      const settings = readStored(olds.settings, settingsSchema);
      const { namespace, onRelease } = settings;
      if (settings.hardwareMapIsSecret) command.keepSecret(Object.values(settings.hardwareMap));
      const { env, track } = await openEnvironment(command, "Lease", command.identified(olds), settings);
      const { kube, shared, owner } = env;
      const claimant = { owner, lease: id };
      const claimed = hardwareClaimedBy(kube, namespace, claimant);
      const isUnfamiliar = claimed.length === 0 && !command.notes.checkedLeases.has(id);
      if (isUnfamiliar && onRelease.template && !kube.get("Template", namespace, onRelease.template))
        refuse({
          message: `its machines are to be wiped, but the cluster has neither them nor Template ${onRelease.template}. ${WRONG_CLUSTER}`,
        });

      track(membersOf(kube, namespace, claimant).map(({ metadata }) => metadata.name));
      const problems: Problem[] = [];
      const absent = command.unplannedRollout();
      // A destroy takes everything down, and has nowhere to drain to.
      const hooks = command.program.isRunning ? commandHooks(settings.hooks, env) : {};
      const letGo = async (hardware: HardwareObject): Promise<void> => {
        const { name } = hardware.metadata;
        const record = currentRecord(kube, hardware, claimant);
        // A pool that is removed from a Cluster that stays takes its nodes out first.
        const cluster = command.notes.clusters.get(heldLayerOf(record, owner)?.install.node?.ca ?? "");
        const lifecycle = cluster ? nodeLifecycle(cluster.role, cluster.pki, env, settings) : hooks;
        const rival = shared.notes.contested.get(keyOf(hardware));
        try {
          if (rival) throw new Error(`${describeOwner(rival)} was refused it, and may be its new owner`);
          if (absent && record.claims[owner]?.status === "held" && !heirOf(record, owner))
            throw new Error(`${describeOwner(absent)} was left out of this \`up\`, and may be its new owner`);
          await release(env, name, { lease: id, settings, lifecycle, how: "deleted" });
        } catch (error) {
          problems.push({ subject: name, message: `release: ${messageOf(error)}. It stays held` });
        }
      };
      const limit = pLimit(settings.serial && command.notes.clusters.size > 0 ? 1 : settings.rollout.concurrency);
      await Promise.all(claimed.map((hardware) => limit(letGo, hardware)));
      if (claimed.length > 0) await collectGarbage(shared, kube, [namespace]);
      refuseAny(problems);
    },
  };
}
