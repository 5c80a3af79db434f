import { Client, ClientReadableStream, credentials } from "@grpc/grpc-js";
import { setTimeout as sleep } from "node:timers/promises";
import { parse, Root } from "protobufjs";
import { LOOPBACK } from "../ports";
import { SimulatedMachine } from "./machine";

/** How a worker of one Tinkerbell generation gets its actions and reports on them. */
export interface Protocol {
  /** Protobuf definitions of its messages, with only the fields that we use. */
  messages: string;
  /** Called at each boot. Returns one poll, which runs the actions that are waiting for this worker. */
  session(
    service: WorkflowService,
    machine: SimulatedMachine,
    workerId: string,
    inInstaller: AbortSignal,
  ): () => Promise<void>;
}

export interface Method {
  name: string;
  request: string;
  response: string;
}

const FASTEST_POLL_MS = 100;
const POLL_MS_PER_WORKER = 5;
/** The server answers from a cache, which needs a moment to see its own last write. */
export const SETTLE_MS = 15;
const SLOWEST_RETRY_MS = 1000;

/** The connection to Tinkerbell's gRPC server, shared by all workers. */
export class WorkflowService {
  private readonly client: Client;
  private readonly types: Root;
  private workers = 0;

  constructor(
    port: number,
    private readonly protocol: Protocol,
  ) {
    this.types = parse(`syntax = "proto2"; ${protocol.messages}`).root;
    this.client = new Client(`${LOOPBACK}:${port}`, credentials.createInsecure(), {
      "grpc.enable_http_proxy": 0,
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 500,
    });
  }

  async runWorker(machine: SimulatedMachine, workerId: string, inInstaller: AbortSignal): Promise<void> {
    const poll = this.protocol.session(this, machine, workerId, inInstaller);
    this.workers++;
    while (!inInstaller.aborted) {
      // Like the real worker, it ignores an error and polls again.
      await poll().catch(() => undefined);
      await sleep(Math.max(FASTEST_POLL_MS, this.workers * POLL_MS_PER_WORKER), undefined, { ref: false });
    }
    this.workers--;
  }

  /** All answers to one call. On the wire, a unary answer is a stream of one. */
  async call<Answer>(method: Method, request: object, inInstaller: AbortSignal): Promise<Answer[]> {
    inInstaller.throwIfAborted();
    const requestType = this.types.lookupType(method.request);
    const responseType = this.types.lookupType(method.response);
    const answers: ClientReadableStream<Answer> = this.client.makeServerStreamRequest(
      `/proto.WorkflowService/${method.name}`,
      (value: object) => Buffer.from(requestType.encode(requestType.fromObject(value)).finish()),
      (bytes) => responseType.toObject(responseType.decode(bytes), { defaults: true, longs: Number }) as Answer,
      request,
    );
    const cancel = (): void => answers.cancel();
    inInstaller.addEventListener("abort", cancel);
    try {
      return await answers.toArray();
    } finally {
      inInstaller.removeEventListener("abort", cancel);
    }
  }

  /** Repeats a report until it is accepted. Like the real worker, it never gives up on a deleted Workflow. */
  async report(request: object, inInstaller: AbortSignal): Promise<void> {
    const method = { name: "ReportActionStatus", request: "Report", response: "Nothing" };
    await persist(() => this.call(method, request, inInstaller), inInstaller);
  }

  close(): void {
    this.client.close();
  }
}

/** Tries until it works or the signal is aborted. */
async function persist<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
  for (let delay = SETTLE_MS; ; delay = Math.min(delay * 2, SLOWEST_RETRY_MS)) {
    await sleep(delay, undefined, { signal });
    try {
      return await attempt();
    } catch {
      continue;
    }
  }
}
