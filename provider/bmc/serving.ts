import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import pLimit from "p-limit";
import { addressesOf, sshPortOf } from "../../model/tinkerbell/hardware";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { HardwareObject, keyOf, trueCondition } from "../../model/tinkerbell/kubernetes";
import { RunEnvironment } from "../runtime/environment";
import { Presence, SharedState } from "../runtime/shared-state";
import { probe } from "./probe";

const CONNECT_MS = 1500;
const BANNER_MS = 3000;
/** A machine that waited longer than this for its turn is dialled again. */
const FRESH_MS = 30_000;
const dialling = pLimit(1000);

let ownAddresses: Set<string> | undefined;

/** This computer's own SSH server is no machine's, so these need an explicit port. */
function isThisComputer(address: string): boolean {
  ownAddresses ??= new Set(Object.values(networkInterfaces()).flatMap((all = []) => all.map((each) => each.address)));
  return /^(127\.|0\.|::1?$)/.test(address) || ownAddresses.has(address);
}

/** Whether the port shows an SSH banner, or with `anything` accepts a connection. */
function showsBanner(host: string, port: number, anything: boolean): Promise<boolean> {
  return new Promise((resolve) => {
    let text = "";
    const socket = connect({ host, port });
    const giveUpIn = (milliseconds: number): NodeJS.Timeout => setTimeout(() => socket.destroy(), milliseconds);
    let timer = giveUpIn(CONNECT_MS);
    if (anything) socket.on("connect", () => (resolve(true), socket.destroy()));
    socket.on("connect", () => (clearTimeout(timer), (timer = giveUpIn(BANNER_MS))));
    socket.on(
      "data",
      (data) => (/^SSH-/m.test((text += data.toString("latin1"))) || text.length > 8192) && socket.destroy(),
    );
    socket.on("error", () => undefined);
    socket.on("close", () => (clearTimeout(timer), resolve(/^SSH-/m.test(text))));
  });
}

/** Whether any of a machine's addresses shows an SSH banner now, or accepts a connection at `otherPort`. */
export async function answers(hardware: HardwareObject, otherPort?: number): Promise<boolean> {
  const port = otherPort ?? sshPortOf(hardware);
  const addresses = addressesOf(hardware).filter((address) => port !== undefined || !isThisComputer(address));
  const dialled = addresses.map((address) => dialling(showsBanner, address, port ?? 22, otherPort !== undefined));
  return (await Promise.all(dialled)).includes(true);
}

/** Whether a machine has shown an SSH banner lately. No answer counts as none. */
export function dial(shared: SharedState, hardware: HardwareObject): Promise<boolean> {
  const key = `${addressesOf(hardware).join()} ${sshPortOf(hardware)}`;
  const known = shared.banners.get(key);
  if (known && performance.now() - known.at < FRESH_MS) return known.shown;
  const shown = answers(hardware);
  shared.banners.set(key, { at: performance.now(), shown });
  return shown;
}

/** A preview cannot ask a BMC, so it goes by what Rufio last saw, if that was "on". */
function lastKnown(kube: KubeView, { metadata, spec }: HardwareObject): Presence {
  const { status } = kube.get("Machine", metadata.namespace, spec?.bmcRef?.name ?? "") ?? {};
  return !spec?.bmcRef || (status?.powerState === "on" && trueCondition(status.conditions, "Contactable"))
    ? "likely"
    : "unconfirmed";
}

async function confirmed(env: RunEnvironment, hardware: HardwareObject): Promise<Presence> {
  if (!hardware.spec?.bmcRef || (await probe(env, hardware)).poweredOn !== false) return "serving";
  const message = "its address shows an SSH banner while it is switched off, so another machine has that address";
  await env.warn(`${hardware.metadata.name}: ${message}`);
  return "someone else";
}

/**
 * Finds out which of these machines are serving, and notes it in `shared.presence`. Says whether that is news.
 * Only with a whole `RunEnvironment` does it ask their BMCs.
 */
export async function lookForSystems(
  env: RunEnvironment | Pick<RunEnvironment, "shared" | "kube">,
  machines: HardwareObject[],
): Promise<boolean> {
  const { shared, kube } = env;
  const look = async (hardware: HardwareObject): Promise<boolean> => {
    const key = keyOf(hardware);
    const before = shared.presence.get(key) ?? "nobody";
    if (!(await dial(shared, hardware))) shared.presence.set(key, "nobody");
    else if (!("clock" in env)) shared.presence.set(key, shared.asked.has(key) ? before : lastKnown(kube, hardware));
    else {
      const answer = shared.asked.get(key) ?? confirmed(env, hardware);
      shared.asked.set(key, answer);
      shared.presence.set(key, await answer);
    }
    return shared.presence.get(key) !== before;
  };
  return (await Promise.all(machines.map(look))).includes(true);
}
