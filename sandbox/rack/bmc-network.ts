import { IncomingMessage, ServerResponse } from "node:http";
import { createServer as createHttpsServer, Server as HttpsServer } from "node:https";
import { createServer, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { listen, listenOnFreePort } from "../ports";
import { messageOf } from "../wait";
import { Bmc, refusal, Reply } from "./bmc";

/** Where one BMC can be reached. */
export interface BmcPort {
  number: number;
  /** Refuses new connections and drops the open ones. */
  close(): void;
  reopen(): Promise<void>;
}

/** A port for each BMC, all served by one HTTPS server, so that a thousand cost little. */
export class BmcNetwork {
  private readonly bmcs = new Map<number | undefined, Bmc>();
  private readonly https: HttpsServer;

  constructor(tls: { cert: Buffer; key: Buffer }) {
    this.https = createHttpsServer(tls, (request, response) => void this.serve(request, response));
  }

  async attach(bmc: Bmc): Promise<BmcPort> {
    const sockets = new Set<Socket>();
    const listener = createServer({ noDelay: true }, (socket) => {
      sockets.add(socket.once("close", () => sockets.delete(socket)));
      this.https.emit("connection", socket);
    });
    const number = await listenOnFreePort(listener);
    this.bmcs.set(number, bmc);
    return {
      number,
      close() {
        listener.close();
        for (const socket of sockets) socket.destroy();
      },
      async reopen() {
        if (!listener.listening) await listen(listener, number);
      },
    };
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status, headers, body } = await this.replyTo(request).catch((error) => refusal(400, messageOf(error)));
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(body && JSON.stringify(body));
  }

  private async replyTo(request: IncomingMessage): Promise<Reply> {
    const bmc = this.bmcs.get(request.socket.localPort);
    if (!bmc) return refusal(503, "The connection has closed");
    const { method = "", url = "", headers } = request;
    const body = await text(request);
    const path = decodeURIComponent(url).replace(/\/$/, "");
    return bmc.handle({ method, path, headers, body: body ? JSON.parse(body) : undefined });
  }
}
