import { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { termsOf } from "../../model/record/lookup";
import { keyOf, Kind, KubeObject } from "../../model/tinkerbell/kubernetes";
import { ApiError, Client, hasStatus } from "./client";
import { systemClock } from "./clock";
import { attempts } from "./retry";

interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: T & { code?: number; message?: string };
}

const PAGE_SIZE = 5000;
const AFTER_FAILURE_MS = 2000;
const versionOf = (object: KubeObject): number => Number(object.metadata.resourceVersion);

/** The objects of one kind, kept current by one watch and by the answers to our own writes. */
export class Cache<T extends KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly byTerm = new Map<string, Set<T>>();
  private readonly deleted = new Set<string | undefined>();
  private readonly lastVersions = new Map<string, T>();
  private readonly listeners = new Map<string, Set<() => void>>();
  private response?: IncomingMessage;
  private readonly stopping = new AbortController();
  /** Set while the watch cannot be resumed. */
  failure?: unknown;

  constructor(
    private readonly client: Client,
    private readonly kind: Kind,
    /** The collection's path, ending in `?` or `&`. */
    private readonly query: string,
  ) {}

  async start(): Promise<this> {
    void this.follow(await this.load());
    return this;
  }

  stop(): void {
    this.stopping.abort();
    this.response?.destroy();
  }

  get(key: string): T | undefined {
    return this.objects.get(key);
  }

  /** A Workflow as it was when the watch saw it deleted. */
  asDeleted(key: string): T | undefined {
    return this.lastVersions.get(key);
  }

  all(): T[] {
    return [...this.objects.values()];
  }

  find(term: string): T[] {
    return [...(this.byTerm.get(term) ?? [])];
  }

  /** Calls `listener` whenever the object changes, until the returned function is called. */
  listen(key: string, listener: () => void): () => void {
    const listeners = this.listeners.get(key) ?? new Set();
    this.listeners.set(key, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** Takes a version of an object, unless a later one, or its deletion, has been seen. */
  put(object: T): void {
    const known = this.objects.get(keyOf(object));
    if (this.deleted.has(object.metadata.uid) || (known && versionOf(known) >= versionOf(object))) return;
    delete object.metadata.managedFields;
    this.replace(keyOf(object), object);
  }

  drop(object: KubeObject): void {
    this.deleted.add(object.metadata.uid);
    if (this.objects.get(keyOf(object))?.metadata.uid === object.metadata.uid) this.replace(keyOf(object), undefined);
  }

  private replace(key: string, object: T | undefined): void {
    const old = this.objects.get(key);
    if (old) for (const term of termsOf(this.kind, old)) this.byTerm.get(term)?.delete(old);
    if (object) {
      this.objects.set(key, object);
      for (const term of termsOf(this.kind, object))
        this.byTerm.set(term, (this.byTerm.get(term) ?? new Set<T>()).add(object));
    } else this.objects.delete(key);
    for (const listener of [...(this.listeners.get(key) ?? [])]) listener();
  }

  private async load(): Promise<string> {
    const present = new Set<string | undefined>();
    let page: Page<T> | undefined;
    do {
      const next = page ? `&continue=${encodeURIComponent(page.metadata.continue ?? "")}` : "";
      page = await this.client.request<Page<T>>("GET", `${this.query}limit=${PAGE_SIZE}${next}`);
      for (const item of page.items) {
        present.add(item.metadata.uid);
        this.put(item);
      }
    } while (page.metadata.continue);
    const { resourceVersion } = page.metadata;
    for (const object of this.all()) {
      if (!present.has(object.metadata.uid) && versionOf(object) <= Number(resourceVersion)) this.drop(object);
    }
    return resourceVersion;
  }

  private async follow(from: string): Promise<void> {
    let version: string | undefined = from;
    const { signal } = this.stopping;
    for await (const _ of attempts(systemClock, { pause: 100, signal })) {
      try {
        version ??= await this.load();
        const path = `${this.query}watch=true&allowWatchBookmarks=true&resourceVersion=${version}`;
        const response = (this.response = await this.client.stream(path));
        this.failure = undefined;
        if (signal.aborted) response.destroy();
        const lines = createInterface({ input: response });
        response.once("close", () => lines.close());
        for await (const line of lines) {
          const { type, object } = JSON.parse(line) as WatchEvent<T>;
          if (type === "ERROR") throw new ApiError(410, object.message ?? "the watch ended");
          version = object.metadata.resourceVersion;
          if (type === "DELETED" && this.kind === "Workflow") this.lastVersions.set(keyOf(object), object);
          if (type === "DELETED") this.drop(object);
          else if (type !== "BOOKMARK") this.put(object);
        }
      } catch (error) {
        this.response?.destroy();
        if (error instanceof ApiError) version = undefined;
        if (error instanceof ApiError && !hasStatus(error, 410)) this.fail(error);
      }
      if (this.failure) await systemClock.sleep(AFTER_FAILURE_MS, signal);
    }
  }

  private fail(error: unknown): void {
    this.failure = error;
    for (const listeners of this.listeners.values()) for (const listener of [...listeners]) listener();
  }
}
