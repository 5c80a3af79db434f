import { once } from "node:events";
import { readFileSync } from "node:fs";
import { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { KubernetesObject } from "../kubernetes-object";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** For `.catch`: ignores one HTTP status and rethrows anything else. */
export function unlessStatus(status: number): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && error.status === status) return undefined;
    throw error;
  };
}

const TIMEOUT_MS = 60_000;

/** The administrator's connection to the sandbox's API server. */
export class Api {
  private readonly agent = new Agent({ keepAlive: true, maxSockets: 32 });

  constructor(
    readonly server: string,
    readonly certificateFile: string,
    private readonly token: string,
  ) {}

  /** Sends JSON, as a merge patch for PATCH. The answer is parsed if it is JSON. */
  async request<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const outgoing = request(this.server + path, {
      method,
      agent: this.agent,
      ca: readFileSync(this.certificateFile),
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: {
        authorization: `Bearer ${this.token}`,
        "user-agent": "tinkerbell-sandbox",
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "content-length": Buffer.byteLength(payload),
      },
    });
    // The read below reports a broken connection, so this event must only not crash the process.
    outgoing.on("error", () => undefined);
    const [response] = (await once(outgoing.end(payload), "response")) as [IncomingMessage];
    const raw = await text(response);
    const answer = response.headers["content-type"]?.includes("json") ? JSON.parse(raw) : raw;
    const status = response.statusCode ?? 0;
    if (status >= 400) throw new ApiError(status, `${method} ${path}: ${status} ${answer.message ?? raw}`);
    return answer;
  }

  /** Creates an object of a kind with a regular plural, under the field manager that `kubectl apply` would leave. */
  async create(object: KubernetesObject): Promise<void> {
    const { apiVersion, kind, metadata } = object;
    const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
    const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
    await this.request("POST", `${group}${scope}/${plural}?fieldManager=kubectl-client-side-apply`, object);
  }

  close(): void {
    this.agent.destroy();
  }
}
