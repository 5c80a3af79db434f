import pLimit from "p-limit";
import { messageOf } from "../../model/common/problems";
import { readStored } from "../../model/rollout/report";
import { HardwareObject, keyOf, Kind } from "../../model/tinkerbell/kubernetes";
import { Connection, isUnknown, Json } from "../../protocol";
import { connectionSchema } from "../../protocol/stored";
import { hasStatus } from "../kube/client";
import { Clock } from "../kube/clock";
import { KubeStore } from "../kube/store";
import { CachedView, ExpectedObjects } from "../kube/view";
import { MachineNotes } from "./notes";
import { throttlesFor } from "./throttle";

/** What answers at a machine's address. `likely` and `unconfirmed` are a banner, before its BMC has been asked. */
export type Presence = "nobody" | "unconfirmed" | "likely" | "serving" | "someone else";

/** What all resources share about one cluster. */
export class SharedState {
  readonly expected = new ExpectedObjects();
  readonly notes = new MachineNotes();
  /** Made at first use, once the generation is known. */
  throttles?: ReturnType<typeof throttlesFor>;
  /** By address and port: whether it showed an SSH banner, and when it was dialled. */
  readonly banners = new Map<string, { at: number; shown: Promise<boolean> }>();
  /** By machine: what answers at its address, and the same once its BMC has been asked. */
  readonly presence = new Map<string, Presence>();
  readonly asked = new Map<string, Promise<Presence>>();
  readonly namespaces = new Set<string>();
  private readonly locks = new Map<string, pLimit.Limit>();
  private readonly connected?: KubeStore;
  /** Why a preview cannot see the cluster. */
  unreachable?: string;

  constructor(connection: Json<Connection>, clock: Clock) {
    if (isUnknown(connection)) this.unreachable = "the cluster is not known yet";
    else this.connected = new KubeStore(readStored(connection, connectionSchema), clock);
  }

  /** All the Hardware that has been loaded, as a preview expects it to become. */
  knownHardware(): HardwareObject[] {
    const live = this.connected?.caches("Hardware").flatMap((cache) => cache.all()) ?? [];
    const coming = [...this.expected.objects].flatMap(([id, object]) =>
      object && id.startsWith("Hardware/") ? object : [],
    );
    // Hardware that is expected to be deleted is still released first, so it stays in the list.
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
