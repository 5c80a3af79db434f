import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the ephemeral range, so that no outgoing connection takes the port of a process or BMC that is down.
const PORT_RANGE = [17_000, 32_000] as const;
const handedOut = new Set<number>();

export async function listen(server: Server, port: number, address: string = LOOPBACK): Promise<void> {
  await once(server.listen(port, address), "listening");
}

export async function listenOnFreePort(server: Server): Promise<number> {
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = randomInt(...PORT_RANGE);
    if (handedOut.has(port)) continue;
    try {
      await listen(server, port);
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
  throw new Error(`No free port between ${PORT_RANGE.join(" and ")} on ${LOOPBACK}`);
}

/** A port for another program to listen on. */
export async function freePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnFreePort(server);
  handedOut.add(port);
  await once(server.close(), "close");
  return port;
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
