import { request as httpRequest, IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import pLimit from "p-limit";
import { messageOf } from "../../model/common/problems";
import { Connection } from "../../protocol";
import { Clock, systemClock } from "./clock";
import { Credentials, credentialsOf, loadKubeconfig } from "./kubeconfig";
import { attempts } from "./retry";

export class ApiError extends Error {
  constructor(
    /** 0 if no answer came. */
    readonly status: number,
    message: string,
    readonly retryAfter: number = 0,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

const REQUESTS_IN_FLIGHT = 32;
const SILENCE_MS = 120_000;
const CONNECT_MS = 10_000;
/** How long an API server that has answered before may be away. One that never has is given up on sooner. */
const OUTAGE_MS = 120_000;
const FIRST_CONTACT_MS = 1500;
/** How long a server that is back may refuse what it has not yet loaded the rules for. */
const STARTING_UP_MS = 10_000;
/** A `Date` header has whole seconds, so a smaller difference than this is none. */
const SMALLEST_SKEW_MS = 2000;

/** JSON over kept-alive connections to one API server. It rides out restarts, throttling and expired tokens. */
export class Client {
  private readonly limit = pLimit(REQUESTS_IN_FLIGHT);
  private credentials?: Promise<Credentials>;
  private hasAnswered = false;
  private wasInterrupted = false;
  /** When it first answered after the last interruption. */
  private backSince = -Infinity;
  /** How far the server's clock is ahead of ours. It is measured once, so that time never runs backwards. */
  skew?: number;

  constructor(
    private readonly connection: Connection,
    private readonly local: Clock = systemClock,
  ) {}

  /** Credentials are kept until the server turns them down; the kubeconfig is then read again, and its plugin run. */
  private authenticate(): Promise<Credentials> {
    if (this.credentials) return this.credentials;
    this.credentials = loadKubeconfig(this.connection).then(credentialsOf);
    this.credentials.catch(() => (this.credentials = undefined));
    return this.credentials;
  }

  private async send(method: string, path: string, body?: unknown): Promise<IncomingMessage> {
    const credentials = this.authenticate();
    const { server, options } = await credentials.catch((error: unknown) => {
      throw new ApiError(0, `no credentials for the cluster: ${messageOf(error)}`);
    });
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const headers = {
      ...options.headers,
      accept: "application/json",
      "user-agent": "pulumi-tinkerbell",
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "content-length": payload?.length ?? 0,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const url = `${server.href.replace(/\/$/, "")}${path}`;
      const open = server.protocol === "http:" ? httpRequest : httpsRequest;
      const request = open(
        url,
        { agent: options.agent, auth: options.auth, method, headers, timeout: CONNECT_MS },
        resolve,
      );
      request.setTimeout(SILENCE_MS, () => request.destroy(new Error("timed out")));
      request.on("error", (error) =>
        reject(new ApiError(0, `the cluster at ${server.origin} cannot be reached: ${error.message}`)),
      );
      request.end(payload);
    });
    const status = response.statusCode ?? 0;
    this.noteAnswer(response);
    if (status < 300) return response;
    if (status === 401 && credentials === this.credentials) this.credentials = undefined;
    const answer = await text(response).catch(() => "");
    const reason = /^\{/.test(answer)
      ? (JSON.parse(answer) as { message?: string }).message
      : answer.slice(0, 200).trim();
    throw new ApiError(
      status,
      `${method} ${path.split("?")[0]}: ${status} ${reason}`,
      Number(response.headers["retry-after"] ?? 0) * 1000,
    );
  }

  private noteAnswer({ statusCode, headers }: IncomingMessage): void {
    const difference = Date.parse(headers.date ?? "") + 500 - this.local.now();
    if (!Number.isNaN(difference)) this.skew ??= Math.abs(difference) < SMALLEST_SKEW_MS ? 0 : difference;
    if (statusCode !== 401) this.hasAnswered = true;
    if (this.wasInterrupted) this.backSince = systemClock.now();
    this.wasInterrupted = statusCode === 503;
  }

  private async isRetryable({ status }: ApiError): Promise<boolean> {
    if (status === 0) this.wasInterrupted = true;
    if (status !== 403) return [0, 401, 429].includes(status) || status >= 500;
    if (systemClock.now() - this.backSince < STARTING_UP_MS) return true;
    // It may take longer, or have restarted behind a load balancer with no interruption that we saw.
    const readiness = await this.send("GET", "/readyz").then(
      (response) => (response.resume(), 200),
      (error: unknown) => (error instanceof ApiError ? error.status : 0),
    );
    // Everyone may read that once the rules are loaded, so a server that refuses it too may have only just started.
    const isStarting = readiness === 403 && this.backSince === -Infinity;
    if (isStarting) this.backSince = systemClock.now();
    return isStarting || readiness >= 500;
  }

  private async retrying<T>(attempt: () => Promise<T>): Promise<T> {
    let [began, failure]: [number | undefined, unknown] = [undefined, undefined];
    for await (const _ of attempts(systemClock, { pause: 100, longest: 2000, jitter: true })) {
      try {
        return await attempt();
      } catch (error) {
        failure = error;
        began ??= systemClock.now();
        const isInTime = systemClock.now() - began <= (this.hasAnswered ? OUTAGE_MS : FIRST_CONTACT_MS);
        if (!(error instanceof ApiError && isInTime && (await this.isRetryable(error)))) break;
        await systemClock.sleep(error.retryAfter);
      }
    }
    throw failure;
  }

  /** A write may be sent twice, so callers must expect to meet their own. PATCH is a JSON merge patch. */
  request<T>(method: string, path: string, body?: unknown): Promise<T> {
    return this.retrying(() =>
      this.limit(async () => {
        const response = await this.send(method, path, body);
        const answer = await text(response).catch((error: unknown) => {
          throw new ApiError(0, `the cluster's answer was cut off: ${messageOf(error)}`);
        });
        return JSON.parse(answer) as T;
      }),
    );
  }

  /** Like a GET, but nothing for an object that does not exist. */
  async find<T>(path: string): Promise<T | undefined> {
    try {
      return await this.request<T>("GET", path);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** One try at a GET, or with a body a POST. Nothing, if it does not succeed. */
  probe<T>(path: string, body?: unknown): Promise<T | undefined> {
    const answer = this.send(body ? "POST" : "GET", path, body).then(text);
    return answer.then((json) => JSON.parse(json) as T).catch(() => undefined);
  }

  stream(path: string): Promise<IncomingMessage> {
    return this.retrying(() => this.send("GET", path));
  }
}
