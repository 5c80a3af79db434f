import { kindOf, localNameOf, nameOf, Owner, sameStack } from "../../model/common/owner";
import { Context, Declared, ResourceType, unpackDeclared } from "../../protocol";

const NO_CONTEXT: Context = { urn: "", preview: false, protect: false };

const isRollout = (owner: Owner): boolean => /^(Workflow|MachinePool|BareMetalHost)$/.test(kindOf(owner));

/** What the program declares, as far as `check` has been told. `destroy` and `refresh` run no program. */
export class Program {
  /** The names that `after` can wait for. */
  readonly names = new Set<string>();
  readonly kinds = new Set<string>();
  readonly rollouts: Owner[] = [];
  /** By `Kind/name`. */
  private readonly declared = new Map<string, Declared>();
  private readonly contexts = new Map<string, Context>();
  private lastPacked?: string;

  /** Keeps a resource's context for the calls that follow its `check`. */
  add(type: ResourceType, owner: Owner, { declared, ...context }: Context): void {
    this.contexts.set(`${type}/${localNameOf(owner)}`, context);
    if (declared && declared !== this.lastPacked) this.declare(unpackDeclared((this.lastPacked = declared)));
    this.declare([{ owner, protect: context.protect }]);
  }

  private declare(components: Declared[]): void {
    for (const component of components.filter(({ owner }) => !this.declares(owner))) {
      const { owner } = component;
      this.declared.set(localNameOf(owner), component);
      this.kinds.add(kindOf(owner));
      if (isRollout(owner)) this.rollouts.push(owner);
      if (isRollout(owner) || kindOf(owner) === "Cluster") this.names.add(nameOf(owner));
    }
  }

  contextOf(type: ResourceType, owner: Owner): Context {
    return this.contexts.get(`${type}/${localNameOf(owner)}`) ?? NO_CONTEXT;
  }

  /** A refresh calls `diff` too, with the old inputs and no `check` before it. Those must not pass for the program's. */
  isRefreshing(type: ResourceType, owner: Owner): boolean {
    return !this.contexts.has(`${type}/${localNameOf(owner)}`);
  }

  get isRunning(): boolean {
    return this.declared.size > 0;
  }

  /** Whether it has been seen to declare a resource of this stack. It may still do so later. */
  readonly declares = (owner: Owner): boolean => this.declared.has(localNameOf(owner));

  /** Whether it protects `other`, if that is of the reader's stack and has been seen. */
  protects(other: Owner, reader: Owner): boolean | undefined {
    const declared = sameStack(other, reader) ? this.declared.get(localNameOf(other)) : undefined;
    return declared && declared.protect === true;
  }
}
