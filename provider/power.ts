import { HostSighting } from "../model/host";
import { canonical, digest } from "../model/json";
import { annotationOf, HardwareObject } from "../model/kubernetes";
import { timestamp } from "../model/outcome";
import { describeOwner, sameStack } from "../model/owner";
import { layersInUse, recordOf } from "../model/record";
import { detailsOf, inspectionOf } from "../model/recorded-details";
import { supportOf } from "../model/removal";
import { Settings } from "../model/rollout-spec";
import { World } from "../model/world";
import { switchPower } from "./bmc-jobs";
import { probe } from "./probe";
import { Resource } from "./resource";
import { isUnknown, randomId, Session } from "./session";
import { PowerInputs, PowerOutputs } from "./stub";
import { openWorkplace, PLANNING_KINDS, Workplace } from "./workplace";

type Host = Pick<Settings, "namespace" | "timeouts"> & { name: string; online: boolean };

/** What can be known without asking the BMC. */
function recorded(hardware: HardwareObject): HostSighting {
  return {
    hasBmc: hardware.spec?.bmcRef !== undefined,
    hasConsumer: annotationOf(hardware, "consumer") !== undefined,
    details: detailsOf(hardware),
    inspectionError: inspectionOf(hardware)?.error,
  };
}

/** Changes with the BMC's address or password, and reveals neither. */
function accessOf(world: World, hardware: HardwareObject): string {
  return digest(
    supportOf(world, hardware).map(({ kind, object }) =>
      kind === "Secret" ? object.metadata.resourceVersion : (object as HardwareObject).spec,
    ),
  );
}

/** Holds a host's power state, and reports what its BMC says. It returns failures. */
export function power(session: Session): Resource<PowerInputs, PowerOutputs> {
  async function correct(place: Workplace, hardware: HardwareObject, on: boolean): Promise<Partial<HostSighting>> {
    const record = recordOf(hardware);
    const user = layersInUse(record).find(({ by }) => !sameStack(by, place.owner))?.by;
    const obstacle = record.run
      ? `a run of ${describeOwner(record.run.owner)} has not ended`
      : user && !on
        ? `${describeOwner(user)} uses it`
        : undefined;
    const fault = obstacle
      ? `its power was left alone, as ${obstacle}`
      : (await switchPower(place, hardware, on ? "on" : "soft"))?.message;
    return fault ? { powerError: session.redact(fault) } : { poweredOn: on };
  }

  async function look(inputs: PowerInputs, olds: PowerOutputs | undefined, isRefresh: boolean): Promise<PowerOutputs> {
    const { owner, stack, connection, host: text, after } = inputs;
    const host = JSON.parse(text) as Host;
    const { place, track } = await openWorkplace(session, "Power", session.identified(inputs), host);
    track([host.name]);
    return place.site.exclusively(`${host.namespace}/${host.name}`, async () => {
      const hardware = place.world.get("Hardware", host.namespace, host.name);
      const access = hardware ? accessOf(place.world, hardware) : "";
      const old = olds && (JSON.parse(olds.sighting) as HostSighting);
      const seen: HostSighting = { hasBmc: false, hasConsumer: false, ...(hardware && recorded(hardware)) };
      if (!isRefresh && old?.credentialsAccepted === false && access === olds?.access) {
        // Trying the same password again could lock the account.
        Object.assign(seen, { credentialsAccepted: false, registrationError: old.registrationError });
      } else if (hardware && seen.hasBmc) {
        const { poweredOn, error, refusedPassword } = await probe(place, hardware);
        const credentialsAccepted = error === undefined ? true : refusedPassword ? false : undefined;
        Object.assign(seen, {
          poweredOn,
          credentialsAccepted,
          registrationError:
            error &&
            session.redact(
              refusedPassword ? `${error}. It is tried again when it changes, or at \`pulumi refresh\`` : error,
            ),
        });
        if (!isRefresh && after !== "refused" && !error && poweredOn !== host.online)
          Object.assign(seen, await correct(place, hardware, host.online));
      }
      const time = canonical({ ...old, time: undefined }) === canonical(seen) ? old?.time : timestamp(Date.now());
      return { owner, stack, connection, host: text, after, access, sighting: JSON.stringify({ ...seen, time }) };
    });
  }

  const apply = (inputs: PowerInputs, olds?: PowerOutputs): Promise<PowerOutputs> => look(inputs, olds, false);

  return {
    check: async (_olds, news) => ({ inputs: session.admit("Power", news) }),
    async diff(_id, olds, news) {
      if ((["host", "after", "connection"] as const).some((key) => isUnknown(news[key]) || news[key] !== olds[key]))
        return { changes: true };
      const { name, namespace, online } = JSON.parse(news.host) as Host;
      const world = await session
        .site(news.connection)
        .view(PLANNING_KINDS, [namespace], session.contextOf("Power", news.owner).preview);
      const hardware = world.get("Hardware", namespace, name);
      const old = JSON.parse(olds.sighting) as HostSighting;
      const isStale =
        !hardware ||
        accessOf(world, hardware) !== olds.access ||
        canonical({ ...old, ...recorded(hardware) }) !== canonical(old);
      const differs = old.hasBmc && old.poweredOn !== online;
      if (differs && old.poweredOn !== undefined)
        await session.say("Power", news.owner, "info", `${name}: will be powered ${online ? "on" : "off"}`);
      return { changes: isStale || differs };
    },
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
    read: async (id, olds) => ({ id, props: await look(olds, olds, true) }),
  };
}
