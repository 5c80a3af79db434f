import http from "node:http";
import https from "node:https";
import { TLSSocket } from "node:tls";
import { isObject, JsonObject } from "../../model/common/json";
import { messageOf } from "../../model/common/problems";
import { BmcAddress, urlHost } from "../../model/machine/bmc-address";

export interface RedfishBmc {
  address: BmcAddress;
  username: string;
  password: string;
  verifyCertificate: boolean;
  systemName?: string;
}

export class RedfishError extends Error {
  /** `refused`: the BMC turned the credentials down, and trying them again could lock the account. */
  constructor(
    message: string,
    readonly refused: boolean = false,
  ) {
    super(message);
  }
}

interface Answer {
  status: number;
  location?: string;
  body: string;
}

const MAX_MEBIBYTES = 4;
const MAX_REQUESTS = 2000;
const MAX_REDIRECTS = 3;

/** Reads one BMC within one deadline. Requests go one at a time, so a wrong password is tried once. */
export class RedfishSession {
  private readonly origin: string;
  private readonly agent: http.Agent;
  private readonly signal: AbortSignal;
  private readonly notOffered = [404, 405, 501];
  private requests = 0;

  constructor(
    private readonly bmc: RedfishBmc,
    private readonly timeoutMs: number,
  ) {
    const { address, verifyCertificate: rejectUnauthorized } = bmc;
    this.origin = new URL(`${address.tls ? "https" : "http"}://${urlHost(address)}:${address.port}`).origin;
    this.agent = address.tls
      ? new https.Agent({ keepAlive: true, rejectUnauthorized })
      : new http.Agent({ keepAlive: true });
    this.signal = AbortSignal.timeout(timeoutMs);
  }

  /** Some services answer 500 for a part that they link to but do not implement. */
  skipBrokenParts(): void {
    this.notOffered.push(500);
  }

  close(): void {
    this.agent.destroy();
  }

  error(message: string, refused: boolean = false): RedfishError {
    return new RedfishError(`the BMC at ${this.origin} ${message}`, refused);
  }

  /** The resource at a path, or nothing if the BMC does not offer it. */
  async get(path: string, redirects: number = 0): Promise<JsonObject | undefined> {
    const url = URL.canParse(path, this.origin) ? new URL(path, this.origin) : undefined;
    if (url?.origin !== this.origin) throw this.error("refers to another address, which is not given the credentials");
    if (++this.requests > MAX_REQUESTS) throw this.error(`lists more than the limit of ${MAX_REQUESTS} resources`);
    const { status, location, body } = await this.request(url);
    if (status >= 300 && status < 400 && location && redirects < MAX_REDIRECTS)
      return this.get(location, redirects + 1);
    if (status === 401) throw this.error("refused the username and password (HTTP 401)", true);
    if (status === 403) throw this.error(`does not let this user read ${url.pathname} (HTTP 403)`, true);
    if (this.notOffered.includes(status)) return undefined;
    if (status !== 200) throw this.error(`answered HTTP ${status} for ${url.pathname}`);
    try {
      return JSON.parse(body) as JsonObject;
    } catch {
      throw this.error(`did not answer with JSON for ${url.pathname}; is it a Redfish service?`);
    }
  }

  /** What a `{ "@odata.id" }` refers to. */
  async follow(link: unknown): Promise<JsonObject | undefined> {
    const path = isObject(link) ? link["@odata.id"] : undefined;
    return typeof path === "string" ? this.get(path) : undefined;
  }

  /** All of them or nothing: part of a list of disks would make one look like the only match. */
  async followAll(links: unknown): Promise<JsonObject[] | undefined> {
    if (!Array.isArray(links)) return undefined;
    const resources: JsonObject[] = [];
    for (const link of links) {
      const resource = await this.follow(link);
      if (!isObject(resource)) return undefined;
      resources.push(resource);
    }
    return resources;
  }

  /** The members of a collection, from all its pages. */
  async members(link: unknown): Promise<JsonObject[] | undefined> {
    let links: unknown[] = [];
    const seen = new Set<string>();
    for (let page = await this.follow(link); Array.isArray(page?.Members);) {
      links = links.concat(page.Members);
      const next = page["Members@odata.nextLink"] ?? page["@odata.nextLink"];
      if (typeof next !== "string" || !next) return this.followAll(links);
      if (seen.has(next)) throw this.error("repeats the pages of a collection without end");
      seen.add(next);
      page = await this.get(next);
    }
    return undefined;
  }

  private explain(error: unknown, socket: unknown): RedfishError {
    if (error instanceof RedfishError) return error;
    if (this.signal.aborted) return this.error(`did not finish answering within ${this.timeoutMs / 1000} s`);
    if (this.bmc.verifyCertificate && socket instanceof TLSSocket && socket.authorizationError) {
      const advice = 'Trust its CA with NODE_EXTRA_CA_CERTS, or set bmc.certificateVerification to "Disabled"';
      return this.error(`has a certificate that cannot be verified (${messageOf(error)}). ${advice}`);
    }
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EPROTO")
      return this.error("does not speak TLS; for plain HTTP, the address starts with redfish+http://");
    return this.error(`cannot be reached: ${messageOf(error) || code}`);
  }

  private request(url: URL): Promise<Answer> {
    const { agent, signal, bmc } = this;
    const options = { agent, signal, auth: `${bmc.username}:${bmc.password}`, headers: { accept: "application/json" } };
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => reject(this.explain(error, request.socket));
      const request = (bmc.address.tls ? https : http).get(url, options, (response) => {
        const chunks: Buffer[] = [];
        let size = 0;
        response.on("error", fail);
        response.on("data", (chunk: Buffer) => {
          chunks.push(chunk);
          size += chunk.length;
          if (size > MAX_MEBIBYTES * 2 ** 20)
            request.destroy(this.error(`sent more than ${MAX_MEBIBYTES} MiB at once`));
        });
        response.on("end", () => {
          const body = Buffer.concat(chunks).toString();
          resolve({ status: response.statusCode ?? 0, location: response.headers.location, body });
        });
      });
      request.on("error", fail);
    });
  }
}
