import { termsOf } from "../../model/record/lookup";
import { Dialect } from "../../model/tinkerbell/generations";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { Kind, KubeObject, ObjectTypes } from "../../model/tinkerbell/kubernetes";
import { KubeStore } from "./store";

/** What a preview expects the cluster to hold once the resources that it has seen so far are applied. */
export class ExpectedObjects {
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

/** The shared caches, and in a preview the expected objects on top of them. */
export class CachedView implements KubeView {
  constructor(
    private readonly store: KubeStore | undefined,
    private readonly expected: ExpectedObjects,
    readonly dialect?: Dialect,
  ) {}

  private isExpected(kind: Kind, { metadata }: KubeObject): boolean {
    const { objects } = this.expected;
    return objects.size > 0 && objects.has(`${kind}/${metadata.namespace}/${metadata.name}`);
  }

  get<K extends Kind>(kind: K, namespace: string, name: string): ObjectTypes[K] | undefined {
    const id = `${kind}/${namespace}/${name}`;
    return this.expected.objects.has(id) ? this.expected.objects.get(id) : this.store?.get(kind, namespace, name);
  }

  list<K extends Kind>(kind: K, namespace: string): ObjectTypes[K][] {
    const live = this.store?.cache(kind, namespace)?.all() ?? [];
    const objects = live.filter((object) => object.metadata.namespace === namespace && !this.isExpected(kind, object));
    const prefix = `${kind}/${namespace}/`;
    for (const [id, object] of this.expected.objects) if (object && id.startsWith(prefix)) objects.push(object);
    return objects;
  }

  find<K extends "Hardware" | "Workflow" | "Machine">(kind: K, term: string): ObjectTypes[K][] {
    const live = this.store?.caches(kind).flatMap((cache) => cache.find(term)) ?? [];
    const coming = [...(this.expected.byTerm.get(`${kind}/${term}`) ?? [])].flatMap(
      (id) => this.expected.objects.get(id) ?? [],
    );
    return [
      ...live.filter((object) => !this.isExpected(kind, object)),
      ...coming.filter((object) => termsOf(kind, object).includes(term)),
    ];
  }
}
