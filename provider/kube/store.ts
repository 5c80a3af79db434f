import { Dialect, Schema } from "../../model/tinkerbell/generations";
import { Kind, KINDS, KubeObject, ObjectTypes } from "../../model/tinkerbell/kubernetes";
import { Connection } from "../../protocol";
import { Cache } from "./cache";
import { Client, hasStatus } from "./client";
import { Clock, systemClock } from "./clock";
import { attempts } from "./retry";

/** Smee and the Tink server match these in every namespace, so we look in all that the user may read. */
const MATCHED_EVERYWHERE: Kind[] = ["Hardware", "Workflow"];
const WRITE_OPTIONS = "?fieldManager=pulumi-tinkerbell&fieldValidation=Strict";
const MAX_CONFLICTS = 50;

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  const { apiVersion, plural } = KINDS[kind];
  const root = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join("/");
}

/** One object, wherever it stands in a cache. */
export type Ref = readonly [kind: Kind, namespace: string, name: string];

/** All access to one cluster: one client, and one watch for each kind and namespace. */
export class KubeStore {
  readonly client: Client;
  private readonly starting = new Map<string, Promise<Cache<KubeObject>>>();
  private readonly started = new Map<string, Cache<KubeObject>>();
  private generation?: Promise<Dialect>;

  /** Tells the API server's time, which is what records hold: the deploying computers' clocks need not agree. */
  readonly clock: Clock;

  constructor(connection: Connection, local: Clock = systemClock) {
    const client = (this.client = new Client(connection, local));
    this.clock = { now: () => local.now() + (client.skew ?? 0), sleep: local.sleep };
  }

  /** The schemas that the API server serves now, for all kinds of this one's group. */
  async schemasBeside(kind: Kind): Promise<Schema[]> {
    type Document = { components: { schemas: Record<string, Schema> } };
    const document = await this.client.find<Document>(`/openapi/v3/apis/${KINDS[kind].apiVersion}`);
    return Object.values(document?.components.schemas ?? {});
  }

  dialect(): Promise<Dialect> {
    this.generation ??= Promise.all([this.schemasBeside("Workflow"), this.schemasBeside("Job")]).then(
      (all) => new Dialect(all.flat()),
    );
    this.generation.catch(() => this.forgetGeneration());
    return this.generation;
  }

  /** To be called when the CRDs have changed. */
  forgetGeneration(): void {
    this.generation = undefined;
  }

  private open(kind: Kind, namespace: string | undefined): Promise<Cache<KubeObject>> {
    const key = `${kind}/${namespace ?? ""}`;
    // Helm's release records are large, and no BMC's.
    const filter = kind === "Secret" ? `fieldSelector=${encodeURIComponent("type!=helm.sh/release.v1")}&` : "";
    const cache =
      this.starting.get(key) ?? new Cache(this.client, kind, `${pathOf(kind, namespace)}?${filter}`).start();
    this.starting.set(key, cache);
    cache.catch((error: unknown) => hasStatus(error, 403) || this.starting.delete(key));
    return cache;
  }

  /** Loads a kind for a namespace, and keeps it current from then on. */
  async watch(kind: Kind, namespace: string): Promise<void> {
    const wide = MATCHED_EVERYWHERE.includes(kind)
      ? await this.open(kind, undefined).catch((error: unknown) =>
          hasStatus(error, 403) ? undefined : Promise.reject(error),
        )
      : undefined;
    this.started.set(`${kind}/${namespace}`, wide ?? (await this.open(kind, namespace)));
  }

  cache<K extends Kind>(kind: K, namespace: string): Cache<ObjectTypes[K]> | undefined {
    return this.started.get(`${kind}/${namespace}`) as Cache<ObjectTypes[K]> | undefined;
  }

  caches<K extends Kind>(kind: K): Cache<ObjectTypes[K]>[] {
    const ofKind = [...this.started].filter(([key]) => key.startsWith(`${kind}/`)).map(([, cache]) => cache);
    return [...new Set(ofKind)] as Cache<ObjectTypes[K]>[];
  }

  get<K extends Kind>(kind: K, namespace: string, name: string): ObjectTypes[K] | undefined {
    return this.cache(kind, namespace)?.get(`${namespace}/${name}`);
  }

  /** Asks the API server, and not the cache. */
  async read<K extends Kind>(kind: K, namespace: string, name: string): Promise<ObjectTypes[K] | undefined> {
    const known = this.get(kind, namespace, name);
    const object = await this.client.find<ObjectTypes[K]>(pathOf(kind, namespace, name));
    if (known && known.metadata.uid !== object?.metadata.uid) this.cache(kind, namespace)?.drop(known);
    return object && this.remember(kind, object);
  }

  private remember<K extends Kind>(kind: K, object: ObjectTypes[K]): ObjectTypes[K] {
    this.cache(kind, object.metadata.namespace)?.put(object);
    delete object.metadata.managedFields;
    return object;
  }

  private async store<K extends Kind>(
    kind: K,
    object: ObjectTypes[K],
    subresource: string = "",
  ): Promise<ObjectTypes[K]> {
    const { namespace, name, resourceVersion } = object.metadata;
    const [method, path] = resourceVersion ? ["PUT", pathOf(kind, namespace, name)] : ["POST", pathOf(kind, namespace)];
    const body = { ...object, apiVersion: KINDS[kind].apiVersion, kind };
    return this.remember(
      kind,
      await this.client.request<ObjectTypes[K]>(method, path + subresource + WRITE_OPTIONS, body),
    );
  }

  private async erase(kind: Kind, object: KubeObject, propagationPolicy: string): Promise<void> {
    const { namespace, name, uid, resourceVersion } = object.metadata;
    const options = { preconditions: { uid, resourceVersion }, propagationPolicy };
    const answer = await this.client.request<KubeObject>("DELETE", pathOf(kind, namespace, name), options);
    // An object with finalizers lingers, and is the answer.
    if (answer.metadata.deletionTimestamp) this.remember(kind, answer);
    else this.cache(kind, namespace)?.drop(object);
  }

  /**
   * The one way to write: `change` gets the object as it is, or nothing, and returns it as it should be, or nothing to
   * delete it. The write is conditional, and on a conflict `change` is asked again. Returning its argument writes nothing.
   */
  async change<K extends Kind>(
    [kind, namespace, name]: readonly [K, string, string],
    change: (live: ObjectTypes[K] | undefined) => ObjectTypes[K] | undefined,
    {
      subresource,
      propagation = "Background",
    }: { subresource?: "/status"; propagation?: "Background" | "Foreground" } = {},
  ): Promise<ObjectTypes[K] | undefined> {
    let live = this.cache(kind, namespace) ? this.get(kind, namespace, name) : await this.read(kind, namespace, name);
    let conflict: unknown;
    for await (const attempt of attempts(systemClock, { pause: 1, longest: 500, jitter: true })) {
      if (attempt > MAX_CONFLICTS) break;
      if (attempt > 1) live = await this.read(kind, namespace, name);
      const next = change(live);
      try {
        if (next === live) return live;
        if (next) return await this.store(kind, next, subresource);
        if (live) await this.erase(kind, live, propagation);
        return undefined;
      } catch (error) {
        if (!hasStatus(error, 409, ...(live ? [404] : []))) throw error;
        conflict = error;
      }
    }
    throw conflict;
  }

  /** Resolves when one of the objects changes, or at `deadline`. It makes no request. */
  async nextChange(refs: Ref[], deadline: number): Promise<void> {
    const caches = refs.map(([kind, namespace]) => this.cache(kind, namespace));
    const changed = new AbortController();
    const stops = refs.map(([, namespace, name], i) =>
      caches[i]?.listen(`${namespace}/${name}`, () => changed.abort()),
    );
    await this.clock.sleep(deadline - this.clock.now() + 1, changed.signal);
    for (const stop of stops) stop?.();
    const failure = caches.find((cache) => cache?.failure)?.failure;
    if (failure) throw failure;
  }

  /** Waits until `done` holds for an object, and says whether it did. The API server has the last word. */
  async until<K extends Kind>(
    ref: readonly [K, string, string],
    done: (object: ObjectTypes[K] | undefined) => unknown,
    deadline: number,
  ): Promise<boolean> {
    while (!done(this.get(...ref))) {
      if (this.clock.now() > deadline) return Boolean(done(await this.read(...ref)));
      await this.nextChange([ref], deadline);
    }
    return true;
  }

  stop(): void {
    for (const cache of this.starting.values())
      cache.then(
        (open) => open.stop(),
        () => undefined,
      );
  }
}
