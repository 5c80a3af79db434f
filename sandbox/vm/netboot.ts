// The HTTP half of Smee: an iPXE script for each MAC that may netboot, and the installer's files.
import { Server } from "node:http";
import { connect, createServer, Server as TcpServer } from "node:net";
import { pipeline } from "node:stream";
import { LOOPBACK } from "../ports";
import { BootServer } from "../rack/boot-server";
import { GATEWAY } from "./network";
import { fileServer } from "./web";

export const NETBOOT_PORT = 7171;
export const GRPC_PORT = 42113;
const BASE = `http://${GATEWAY}:${NETBOOT_PORT}`;

export function scriptUrlOf(mac: string): string {
  return `${BASE}/${mac}/auto.ipxe`;
}

function script(mac: string, workerId: string): string {
  const variables = `hw_addr=${mac} worker_id=${workerId} grpc_authority=${GATEWAY}:${GRPC_PORT}`;
  return `#!ipxe
kernel ${BASE}/vmlinuz initrd=initrd console=ttyS0 quiet root_url=${BASE}/root.squashfs ${variables}
initrd ${BASE}/initrd
boot
`;
}

/** `onNetboot` is told each MAC that gets a script. Any other gets a 404, and its firmware tries the next device. */
export function netbootServer(installer: string, bootServer: BootServer, onNetboot: (mac: string) => void): Server {
  return fileServer(installer, async (path) => {
    const mac = /^\/(.+)\/auto\.ipxe$/.exec(path)?.[1];
    const answer = mac && (await bootServer.answer(mac));
    if (!answer || !answer.allowPXE) return undefined;
    onNetboot(mac);
    return script(mac, answer.workerId);
  });
}

/** Passes the workers' connections on to tink-server, which listens on loopback only. */
export function grpcRelay(port: number): TcpServer {
  return createServer({ noDelay: true }, (worker) => {
    pipeline(worker, connect({ port, host: LOOPBACK, noDelay: true }), worker, () => undefined);
  });
}
