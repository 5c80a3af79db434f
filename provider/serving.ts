import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import pLimit from "p-limit";
import { addressesOf, sshPortOf } from "../model/hardware";
import { HardwareObject, holds, keyOf } from "../model/kubernetes";
import { World } from "../model/world";
import { probe } from "./probe";
import { Site } from "./session";
import { Workplace } from "./workplace";

const CONNECT_MS = 1500;
const BANNER_MS = 3000;
/** A machine that waited longer than this for its turn is dialled again. */
const FRESH_MS = 30_000;
const dialling = pLimit(1000);

/** What answers at a machine's address. `likely` and `unconfirmed` are a banner, before its BMC has been asked. */
export type Presence = "nobody" | "unconfirmed" | "likely" | "serving" | "someone else";

let ownAddresses: Set<string> | undefined;

/** This computer's own SSH server is no machine's, so these need an explicit port. */
function isThisComputer(address: string): boolean {
  ownAddresses ??= new Set(Object.values(networkInterfaces()).flatMap((all = []) => all.map((each) => each.address)));
  return /^(127\.|0\.|::1?$)/.test(address) || ownAddresses.has(address);
}

function showsBanner(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    let text = "";
    const socket = connect({ host, port });
    const giveUpIn = (milliseconds: number): NodeJS.Timeout => setTimeout(() => socket.destroy(), milliseconds);
    let timer = giveUpIn(CONNECT_MS);
    socket.on("connect", () => (clearTimeout(timer), (timer = giveUpIn(BANNER_MS))));
    socket.on(
      "data",
      (data) => (/^SSH-/m.test((text += data.toString("latin1"))) || text.length > 8192) && socket.destroy(),
    );
    socket.on("error", () => undefined);
    socket.on("close", () => (clearTimeout(timer), resolve(/^SSH-/m.test(text))));
  });
}

/** Whether any of a machine's addresses shows an SSH banner. No answer counts as none. */
export function dial(site: Site, hardware: HardwareObject): Promise<boolean> {
  const port = sshPortOf(hardware);
  const addresses = addressesOf(hardware).filter((address) => port !== undefined || !isThisComputer(address));
  const key = `${addresses.join()} ${port}`;
  const known = site.banners.get(key);
  if (known && performance.now() - known.at < FRESH_MS) return known.shown;
  const answers = Promise.all(addresses.map((address) => dialling(showsBanner, address, port ?? 22)));
  const shown = answers.then((all) => all.includes(true));
  site.banners.set(key, { at: performance.now(), shown });
  return shown;
}

/** A preview cannot ask a BMC, so it goes by what Rufio last saw, if that was "on". */
function lastKnown(world: World, { metadata, spec }: HardwareObject): Presence {
  const { status } = world.get("Machine", metadata.namespace, spec?.bmcRef?.name ?? "") ?? {};
  return !spec?.bmcRef || (status?.powerState === "on" && holds(status.conditions, "Contactable"))
    ? "likely"
    : "unconfirmed";
}

async function confirmed(place: Workplace, hardware: HardwareObject): Promise<Presence> {
  if (!hardware.spec?.bmcRef || (await probe(place, hardware)).poweredOn !== false) return "serving";
  const message = "its address shows an SSH banner while it is switched off, so another machine has that address";
  await place.warn(`${hardware.metadata.name}: ${message}`);
  return "someone else";
}

/**
 * Finds out which of these machines are serving, and notes it in `site.presence`. Says whether that is news.
 * Only with a whole `Workplace` does it ask their BMCs.
 */
export async function lookForSystems(
  place: Workplace | Pick<Workplace, "site" | "world">,
  machines: HardwareObject[],
): Promise<boolean> {
  const { site, world } = place;
  const look = async (hardware: HardwareObject): Promise<boolean> => {
    const key = keyOf(hardware);
    const before = site.presence.get(key) ?? "nobody";
    if (!(await dial(site, hardware))) site.presence.set(key, "nobody");
    else if (!("clock" in place)) site.presence.set(key, site.asked.has(key) ? before : lastKnown(world, hardware));
    else {
      const answer = site.asked.get(key) ?? confirmed(place, hardware);
      site.asked.set(key, answer);
      site.presence.set(key, await answer);
    }
    return site.presence.get(key) !== before;
  };
  return (await Promise.all(machines.map(look))).includes(true);
}
