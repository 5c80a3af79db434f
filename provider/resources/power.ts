import { canonical, digest } from "../../model/common/json";
import { describeOwner, sameStack } from "../../model/common/owner";
import { detailsOf, inspectionOf } from "../../model/inspection/recorded-details";
import { supportOf } from "../../model/objects/removal";
import { layersInUse, recordOf } from "../../model/record/record";
import { HostObservation } from "../../model/rollout/host-status";
import { readStored } from "../../model/rollout/report";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { annotationOf, HardwareObject } from "../../model/tinkerbell/kubernetes";
import { timestamp } from "../../model/tinkerbell/outcome";
import { decode, encode, isUnknown, PowerInputs, PowerOutputs } from "../../protocol";
import { hostSchema, observationSchema } from "../../protocol/stored";
import { switchPower } from "../bmc/jobs";
import { probe } from "../bmc/probe";
import { Command, randomId } from "../runtime/command";
import { openEnvironment, PLANNING_KINDS, RunEnvironment } from "../runtime/environment";
import { Resource } from "../runtime/resource";

/** What can be known without asking the BMC. */
function recorded(hardware: HardwareObject): HostObservation {
  return {
    hasBmc: hardware.spec?.bmcRef !== undefined,
    hasConsumer: annotationOf(hardware, "consumer") !== undefined,
    details: detailsOf(hardware),
    inspectionError: inspectionOf(hardware)?.error,
  };
}

/** Changes with the BMC's address or password, and reveals neither. */
function accessOf(kube: KubeView, hardware: HardwareObject): string {
  return digest(
    supportOf(kube, hardware).map(({ kind, object }) =>
      kind === "Secret" ? object.metadata.resourceVersion : (object as HardwareObject).spec,
    ),
  );
}

/** Holds a host's power state, and reports what its BMC says. It returns failures. */
export function power(command: Command): Resource<PowerInputs, PowerOutputs> {
  async function correct(
    env: RunEnvironment,
    hardware: HardwareObject,
    on: boolean,
  ): Promise<Partial<HostObservation>> {
    const record = recordOf(hardware);
    const user = layersInUse(record).find(({ by }) => !sameStack(by, env.owner))?.by;
    const obstacle = record.run
      ? `a run of ${describeOwner(record.run.owner)} has not ended`
      : user && !on
        ? `${describeOwner(user)} uses it`
        : undefined;
    const fault = obstacle
      ? `its power was left alone, as ${obstacle}`
      : (await switchPower(env, hardware, on ? "on" : "soft"))?.message;
    return fault ? { powerError: command.redact(fault) } : { poweredOn: on };
  }

  async function look(inputs: PowerInputs, olds: PowerOutputs | undefined, isRefresh: boolean): Promise<PowerOutputs> {
    const { owner, stack, connection, host: text, after, refused } = inputs;
    const host = readStored(text, hostSchema);
    const { env, track } = await openEnvironment(command, "Power", command.identified(inputs), host);
    track([host.name]);
    return env.shared.exclusively(`${host.namespace}/${host.name}`, async () => {
      const hardware = env.kube.get("Hardware", host.namespace, host.name);
      const access = hardware ? accessOf(env.kube, hardware) : "";
      const old = olds && readStored(olds.sighting, observationSchema);
      const seen: HostObservation = { hasBmc: false, hasConsumer: false, ...(hardware && recorded(hardware)) };
      if (!isRefresh && old?.credentialsAccepted === false && access === olds?.access) {
        // Trying the same password again could lock the account.
        Object.assign(seen, { credentialsAccepted: false, registrationError: old.registrationError });
      } else if (hardware && seen.hasBmc) {
        const { poweredOn, error, refusedPassword } = await probe(env, hardware);
        const credentialsAccepted = error === undefined ? true : refusedPassword ? false : undefined;
        Object.assign(seen, {
          poweredOn,
          credentialsAccepted,
          registrationError:
            error &&
            command.redact(
              refusedPassword ? `${error}. It is tried again when it changes, or at \`pulumi refresh\`` : error,
            ),
        });
        if (!isRefresh && !refused && !error && poweredOn !== host.online)
          Object.assign(seen, await correct(env, hardware, host.online));
      }
      const time = canonical({ ...old, time: undefined }) === canonical(seen) ? old?.time : timestamp(Date.now());
      return { owner, stack, connection, host: text, after, refused, access, sighting: encode({ ...seen, time }) };
    });
  }

  const apply = (inputs: PowerInputs, olds?: PowerOutputs): Promise<PowerOutputs> => look(inputs, olds, false);

  return {
    check: async (_olds, news) => ({ inputs: command.admit("Power", news) }),
    async diff(_id, olds, news) {
      if (
        (["host", "after", "refused", "connection"] as const).some(
          (key) => isUnknown(news[key]) || news[key] !== olds[key],
        )
      )
        return { changes: true };
      const { name, namespace, online } = decode(news.host);
      const kube = await command
        .shared(news.connection)
        .view(PLANNING_KINDS, [namespace], command.program.contextOf("Power", news.owner).preview);
      const hardware = kube.get("Hardware", namespace, name);
      const old = readStored(olds.sighting, observationSchema);
      const isStale =
        !hardware ||
        accessOf(kube, hardware) !== olds.access ||
        canonical({ ...old, ...recorded(hardware) }) !== canonical(old);
      const differs = old.hasBmc && old.poweredOn !== online;
      if (differs && old.poweredOn !== undefined)
        await command.say("Power", news.owner, "info", `${name}: will be powered ${online ? "on" : "off"}`);
      return { changes: isStale || differs };
    },
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
    read: async (id, olds) => ({ id, props: await look(olds, olds, true) }),
  };
}
