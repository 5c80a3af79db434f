import { Dialect } from "../model/generations";
import { Kind, KubeObject, ObjectTypes } from "../model/kubernetes";
import { termsOf, World } from "../model/world";
import { Cluster } from "./cluster";

/** What a preview expects the cluster to hold once the resources that it has seen so far are applied. */
export class Foresight {
  readonly objects = new Map<string, KubeObject | undefined>();
  readonly byTerm = new Map<string, Set<string>>();
  /** Some resource's objects are unknown, so a missing object is no mistake. */
  incomplete = false;
  /** Some machine's details will only be known once it is inspected. */
  awaitsInspection = false;

  /** Without `object`, its deletion. */
  expect(kind: Kind, namespace: string, name: string, object?: KubeObject): void {
    const id = `${kind}/${namespace}/${name}`;
    this.objects.set(id, object);
    for (const term of object ? termsOf(kind, object) : []) {
      this.byTerm.set(`${kind}/${term}`, (this.byTerm.get(`${kind}/${term}`) ?? new Set<string>()).add(id));
    }
  }
}

/** The shared caches, and in a preview what is foreseen on top of them. */
export class View implements World {
  constructor(
    private readonly cluster: Cluster | undefined,
    private readonly foresight: Foresight,
    readonly dialect?: Dialect,
  ) {}

  private isForeseen(kind: Kind, { metadata }: KubeObject): boolean {
    const { objects } = this.foresight;
    return objects.size > 0 && objects.has(`${kind}/${metadata.namespace}/${metadata.name}`);
  }

  get<K extends Kind>(kind: K, namespace: string, name: string): ObjectTypes[K] | undefined {
    const id = `${kind}/${namespace}/${name}`;
    return this.foresight.objects.has(id) ? this.foresight.objects.get(id) : this.cluster?.get(kind, namespace, name);
  }

  list<K extends Kind>(kind: K, namespace: string): ObjectTypes[K][] {
    const live = this.cluster?.cache(kind, namespace)?.all() ?? [];
    const objects = live.filter((object) => object.metadata.namespace === namespace && !this.isForeseen(kind, object));
    const prefix = `${kind}/${namespace}/`;
    for (const [id, object] of this.foresight.objects) if (object && id.startsWith(prefix)) objects.push(object);
    return objects;
  }

  find<K extends "Hardware" | "Workflow" | "Machine">(kind: K, term: string): ObjectTypes[K][] {
    const live = this.cluster?.caches(kind).flatMap((cache) => cache.find(term)) ?? [];
    const foreseen = [...(this.foresight.byTerm.get(`${kind}/${term}`) ?? [])].flatMap(
      (id) => this.foresight.objects.get(id) ?? [],
    );
    return [
      ...live.filter((object) => !this.isForeseen(kind, object)),
      ...foreseen.filter((object) => termsOf(kind, object).includes(term)),
    ];
  }
}
