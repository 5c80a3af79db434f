import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import type { Pki } from "../../model/cluster/pki";
import type { NodeRole } from "../../model/cluster/role";
import { kindOf, localNameOf, nameOf, Owner, sameStack, withStackId } from "../../model/common/owner";
import { messageOf, redact } from "../../model/common/problems";
import { HardwareObject, keyOf, Kind } from "../../model/tinkerbell/kubernetes";
import { Connection, Context, Declared, ResourceType, UNKNOWN, unpackDeclared } from "../../protocol";
import { hasStatus } from "../kube/client";
import { Clock, systemClock } from "../kube/clock";
import { KubeStore } from "../kube/store";
import { CachedView, ExpectedObjects } from "../kube/view";
import { Level, Log } from "./engine";
import { throttlesFor } from "./throttle";

export function randomId(bytes: number = 6): string {
  return randomBytes(bytes).toString("hex");
}

export function isUnknown(...inputs: unknown[]): boolean {
  return inputs.includes(UNKNOWN);
}

const NO_CONTEXT: Context = { urn: "", preview: false, protect: false };

/** What answers at a machine's address. `likely` and `unconfirmed` are a banner, before its BMC has been asked. */
export type Presence = "nobody" | "unconfirmed" | "likely" | "serving" | "someone else";

/** What all resources share about one cluster. */
export class SharedState {
  readonly expected = new ExpectedObjects();
  /** Made at first use, once the generation is known. */
  throttles?: ReturnType<typeof throttlesFor>;
  /** Machines, as `namespace/name`, that a resource wanted from one that is being removed, and was refused. */
  readonly contested = new Map<string, Owner>();
  /** By address and port: whether it showed an SSH banner, and when it was dialled. */
  readonly banners = new Map<string, { at: number; shown: Promise<boolean> }>();
  /** By machine: what answers at its address, and the same once its BMC has been asked. */
  readonly presence = new Map<string, Presence>();
  readonly asked = new Map<string, Promise<Presence>>();
  /** By MAC or address: the Hardware that a resource of this command is about to write it to. */
  readonly identities = new Map<string, { owner: Owner; hardware: string }>();
  readonly namespaces = new Set<string>();
  /** Machines, as `namespace/name`, that leave a rollout in this command. The preview showed no other taking them. */
  readonly leaving = new Map<string, Owner>();
  /** By namespace: the Hardware that the state lists and the cluster has lost, and that this command makes anew. */
  readonly forgotten = new Map<string, Set<string>>();
  private readonly locks = new Map<string, pLimit.Limit>();
  private readonly connected?: KubeStore;
  /** Why a preview cannot see the cluster. */
  unreachable?: string;

  constructor(connection: string, clock: Clock) {
    if (isUnknown(connection)) this.unreachable = "the cluster is not known yet";
    else this.connected = new KubeStore(JSON.parse(connection) as Connection, clock);
  }

  /** All the Hardware that has been loaded, as a preview expects it to become. */
  knownHardware(): HardwareObject[] {
    const live = this.connected?.caches("Hardware").flatMap((cache) => cache.all()) ?? [];
    const coming = [...this.expected.objects].flatMap(([id, object]) =>
      object && id.startsWith("Hardware/") ? object : [],
    );
    // One that is foreseen to go is still released first.
    return [...new Map([...live, ...coming].map((hardware) => [keyOf(hardware), hardware])).values()];
  }

  /** The API server's time. A preview that cannot reach it has no run to judge by that. */
  now(): number {
    return this.connected?.clock.now() ?? 0;
  }

  get store(): KubeStore {
    if (!this.connected) throw new Error(this.unreachable);
    return this.connected;
  }

  /** Loads what `view` is to show. A preview goes on without a cluster; anything else fails. */
  async view(kinds: Kind[], namespaces: string[], preview: boolean = false): Promise<CachedView> {
    try {
      if (preview && this.unreachable) return new CachedView(undefined, this.expected);
      const { store } = this;
      for (const namespace of namespaces) this.namespaces.add(namespace);
      const watch = (kind: Kind, namespace: string): Promise<void> =>
        store
          .watch(kind, namespace)
          .catch((error: unknown) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
      const watches = kinds.flatMap((kind) => namespaces.map((namespace) => watch(kind, namespace)));
      const [dialect] = await Promise.all([store.dialect(), ...watches]);
      if (dialect.serves("Hardware"))
        return new CachedView(store, this.expected, this.expected.incomplete ? undefined : dialect);
      store.forgetGeneration();
      if (!preview) return new CachedView(store, this.expected, dialect);
      this.unreachable = "the cluster has no Tinkerbell yet";
    } catch (error) {
      if (!preview || !hasStatus(error, 0)) throw error;
      this.unreachable = messageOf(error);
    }
    return new CachedView(undefined, this.expected);
  }

  /** Runs `work` when no other work under this key is under way. */
  exclusively<T>(key: string, work: () => Promise<T>): Promise<T> {
    const lock = this.locks.get(key) ?? pLimit(1);
    this.locks.set(key, lock);
    return lock(work);
  }

  stop(): void {
    this.connected?.stop();
  }
}

/** What the resources of one `pulumi` command share. One provider process serves one command. */
export class Command {
  /** Marks the runs that this process drives. */
  readonly driver = randomId();
  /** What a preview has refused so far; the first verdict reports it all. */
  readonly refusals: string[] = [];
  /** The objects that each Objects resource declares, as `Kind/namespace/name`, once it has been checked. */
  readonly declaredObjects = new Map<string, Set<string>>();
  /** The Clusters that the program declares, by the fingerprint of their PKI. */
  readonly clusters = new Map<string, { role: NodeRole; pki: Pki }>();
  /** By `Kind/name`: the program's rollouts that have yet to say which machines are theirs. */
  readonly unplanned = new Map<string, Owner>();
  /** The Leases whose Rollout, as it was deleted, found the machines that are to be wiped. */
  readonly checkedLeases = new Set<string>();
  /** The names that `after` can wait for. */
  readonly declaredNames = new Set<string>();
  readonly declaredKinds = new Set<string>();
  /** A preview has met a rollout whose arguments it cannot know. */
  hasUnknownRollout = false;
  hasPreviewedRemovals = false;
  /** By `Kind/name`. */
  private readonly declared = new Map<string, Declared>();
  private lastDeclared?: string;
  private readonly contexts = new Map<string, Context>();
  private readonly secrets = new Set<string>();
  private readonly clustersByConnection = new Map<string, SharedState>();

  constructor(
    private readonly log: Log,
    private readonly clock: Clock = systemClock,
  ) {}

  /** Inputs or outputs, with the stack's id in their owner. A preview of a new stack makes one up. */
  identified<T extends { owner: Owner; stack?: string }>(props: T): T {
    return { ...props, owner: withStackId(props.owner, isUnknown(props.stack) ? this.driver : props.stack) };
  }

  /** Takes the context out of a resource's inputs, and keeps it for the calls that follow `check`. */
  admit<T extends { owner: Owner; context?: string }>(type: ResourceType, news: T): T {
    const { context: text, ...inputs } = news;
    if (text === undefined || isUnknown(text)) return inputs as T;
    const { declared, ...context } = JSON.parse(text) as Context;
    this.contexts.set(`${type}/${localNameOf(news.owner)}`, context);
    if (declared && declared !== this.lastDeclared) this.declare(unpackDeclared((this.lastDeclared = declared)));
    this.declare([{ owner: news.owner, protect: context.protect }]);
    this.keepSecret(context.secrets ?? []);
    return inputs as T;
  }

  private declare(components: Declared[]): void {
    for (const component of components.filter(({ owner }) => !this.declared.has(localNameOf(owner)))) {
      const { owner } = component;
      const isRollout = /^(Workflow|MachinePool|BareMetalHost)$/.test(kindOf(owner));
      this.declared.set(localNameOf(owner), component);
      if (isRollout || kindOf(owner) === "Cluster") this.declaredNames.add(nameOf(owner));
      this.declaredKinds.add(kindOf(owner));
      if (isRollout) this.unplanned.set(localNameOf(owner), owner);
    }
  }

  /** `destroy` and `refresh` run no program, and have none. */
  contextOf(type: ResourceType, owner: Owner): Context {
    return this.contexts.get(`${type}/${localNameOf(owner)}`) ?? NO_CONTEXT;
  }

  /** A refresh calls `diff` too, with the old inputs and no `check`. Those must not pass for the program's. */
  isRefreshing(type: ResourceType, owner: Owner): boolean {
    return this.contextOf(type, owner) === NO_CONTEXT;
  }

  get hasProgram(): boolean {
    return this.declared.size > 0;
  }

  /** Whether the program has been seen to declare a resource of this stack. It may still come to. */
  readonly isDeclared = (owner: Owner): boolean => this.declared.has(localNameOf(owner));

  /** Whether the program protects `other`, if that is of the reader's stack and has been seen. */
  protects(other: Owner, reader: Owner): boolean | undefined {
    const declared = sameStack(other, reader) ? this.declared.get(localNameOf(other)) : undefined;
    return declared && declared.protect === true;
  }

  allClusters(): SharedState[] {
    return [...this.clustersByConnection.values()];
  }

  shared(connection: string): SharedState {
    const shared = this.clustersByConnection.get(connection) ?? new SharedState(connection, this.clock);
    this.clustersByConnection.set(connection, shared);
    return shared;
  }

  keepSecret(secrets: string[]): void {
    for (const secret of secrets) this.secrets.add(secret);
  }

  readonly redact = (text: string): string => redact(text, [...this.secrets]);

  say(type: ResourceType, owner: Owner, level: Level, message: string): Promise<void> {
    return this.log(this.contextOf(type, owner).urn, level, this.redact(message));
  }

  stop(): void {
    for (const shared of this.clustersByConnection.values()) shared.stop();
  }
}
