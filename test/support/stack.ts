import { assembleInventory } from "../../model/inventory";
import { mapValues } from "../../model/json";
import { resultOf, RunResult } from "../../model/report";
import { poolSchema, rolloutSpecOf, workflowSchema } from "../../model/rollout-spec";
import { compileTemplate } from "../../model/template";
import { parse } from "../../model/values";
import { lease } from "../../provider/lease";
import { objects } from "../../provider/objects";
import { guarded } from "../../provider/resource";
import { rollout } from "../../provider/rollout";
import { Session } from "../../provider/session";
import { packOwners, UNKNOWN } from "../../provider/stub";

export interface Program {
  /** One Objects resource for each. */
  hardware?: Record<string, any>;
  inventories?: Record<string, any>;
  templates?: Record<string, any>;
  workflows?: Record<string, any>;
  pools?: Record<string, any>;
}

export interface Options {
  /** The provider dies once it has sent this many writes; with a half, before it hears the last answer. */
  killAfter?: number;
  /** Or as soon as this holds. */
  killWhen?: () => unknown;
  preview?: boolean;
}

export class Killed extends Error {}

const NAMESPACE = "tink-system";
let stacks = 0;

/** Calls the provider's resources in the order that the engine would, with a new provider process for each command. */
export class Stack {
  state = new Map<string, { type: string; id: string; inputs: any; outs: any }>();
  messages: string[] = [];
  /** The requests of the last command, as `METHOD path`. */
  requests: string[] = [];
  changed: string[] = [];
  refusals: string[] = [];

  constructor(
    public kubeconfig: string,
    readonly name = `stack-${++stacks}`,
  ) {}

  get writes() {
    return this.requests.filter((request) => !request.startsWith("GET"));
  }

  private async command<T>(options: Options, work: (resources: any, session: Session) => Promise<T>) {
    const session = new Session(async (_urn, _level, message) => void this.messages.push(message));
    [this.messages, this.requests, this.changed] = [[], [], []];
    const { client } = session.site(this.connection).cluster;
    const request = client.request.bind(client);
    const never = new Promise<never>(() => undefined);
    let [dead, writes] = [false, 0];
    let kill!: () => void;
    const killed = new Promise<never>((_, reject) => (kill = () => ((dead = true), reject(new Killed()))));
    client.request = async (method: string, path: string, body: unknown): Promise<any> => {
      if (method !== "GET" && ++writes > Math.ceil(options.killAfter ?? Infinity)) kill();
      if (dead) return never;
      this.requests.push(`${method} ${path.split("?")[0]}`);
      const answer = await request(method, path, body);
      if (writes > (options.killAfter ?? Infinity)) kill();
      return dead ? never : answer;
    };
    const watcher = setInterval(() => options.killWhen?.() && kill(), 5);
    const resources = mapValues({ Objects: objects, Lease: lease, Rollout: rollout }, (make) =>
      guarded(session, make(session) as any),
    );
    try {
      return await Promise.race([work(resources, session), killed]);
    } finally {
      dead = true;
      clearInterval(watcher);
      session.stop();
      this.refusals = session.refusals;
    }
  }

  private get connection() {
    return JSON.stringify({ kubeconfig: this.kubeconfig });
  }

  owner(kind: string, name: string) {
    return `test/${this.name}/${kind}/${name}`;
  }

  private objectsOf(program: Program) {
    const set = (kind: string, items: Record<string, unknown>) => ({
      kind,
      items: mapValues(items, (item) => JSON.stringify(item)),
      secrets: "{}",
    });
    const each = (kind: string, entries: object = {}, make: (name: string, args: any) => object) =>
      Object.entries(entries).map(([name, args]) => ({ owner: this.owner(kind, name), ...make(name, args) }));
    return [
      ...each("Hardware", program.hardware, (name, args) =>
        set("machines", assembleInventory({ machines: { [name]: args } }, NAMESPACE)),
      ),
      ...each("Inventory", program.inventories, (_name, args) => set("machines", assembleInventory(args, NAMESPACE))),
      ...each("Template", program.templates, (name, { secret, ...args }) => {
        const { data, source } = compileTemplate(name, args);
        return set("templates", { [name]: { namespace: NAMESPACE, data, source, secret } });
      }),
    ];
  }

  private rolloutsOf(program: Program) {
    const workflows = Object.entries(program.workflows ?? {}).map(([name, { protect, ...args }]) => {
      const { hardware, ...run } = parse(workflowSchema, { namespace: NAMESPACE, ...args });
      return {
        name,
        protect,
        owner: this.owner("Workflow", name),
        ...rolloutSpecOf("workflow", { ...run, members: [hardware] }),
      };
    });
    const pools = Object.entries(program.pools ?? {}).map(([name, { protect, inventory, ...args }]) => {
      const pool = parse(poolSchema, {
        namespace: NAMESPACE,
        inventory: inventory && this.owner("Inventory", inventory),
        ...args,
      });
      return { name, protect, owner: this.owner("MachinePool", name), ...rolloutSpecOf("pool", pool) };
    });
    return [...workflows, ...pools];
  }

  /** The results by rollout and machine. */
  up(program: Program, options: Options = {}) {
    const [sets, rollouts] = [this.objectsOf(program), this.rolloutsOf(program)];
    const declared = packOwners([...sets, ...rollouts].map(({ owner }) => owner));
    const preview = options.preview ?? false;
    return this.command(options, async (resources) => {
      const seen = new Set<string>();
      const step = async (type: string, props: any, more: object = {}) => {
        const key = `${type}/${props.owner}`;
        seen.add(key);
        const old = this.state.get(key);
        const context = JSON.stringify({ urn: key, preview, protect: false, declared, ...more });
        const { inputs, failures = [] } = await resources[type].check(old?.inputs ?? {}, {
          ...props,
          connection: this.connection,
          context,
        });
        if (failures.length > 0) throw new Error(failures[0].reason);
        if (old && !(await resources[type].diff(old.id, old.outs, inputs)).changes) return old;
        this.changed.push(key);
        if (preview) return old ?? { id: UNKNOWN, outs: { reports: {} } };
        const result = old
          ? await resources[type].update(old.id, old.outs, inputs)
          : await resources[type].create(inputs);
        this.state.set(key, { type, inputs, id: old?.id, ...result });
        return this.state.get(key)!;
      };
      await Promise.all(sets.map((props) => step("Objects", props)));
      const results: Record<string, Record<string, RunResult> & { refusal?: any }> = {};
      const run = async ({ name, owner, selection, settings, protect }: (typeof rollouts)[number]) => {
        const common = { owner, settings: JSON.stringify(settings) };
        const { id } = await step("Lease", common);
        const siblings = selection.claims ? rollouts.filter((other) => other.owner !== owner) : [];
        const { outs } = await step(
          "Rollout",
          { ...common, lease: id, selection: JSON.stringify(selection), blockedBy: "" },
          { siblings, protect },
        );
        results[name] = mapValues(outs.reports, (text: any) => resultOf(JSON.parse(text)));
        Object.defineProperty(results[name], "refusal", { value: outs.refusal });
      };
      await Promise.all(rollouts.filter(({ selection }) => selection.after.length === 0).map(run));
      for (const later of rollouts.filter(({ selection }) => selection.after.length > 0)) await run(later);
      if (!preview) await this.remove(resources, (key) => !seen.has(key));
      return results;
    });
  }

  private async remove(resources: any, isDue: (key: string) => boolean) {
    for (const type of ["Rollout", "Lease", "Objects"]) {
      for (const [key, { id, outs }] of [...this.state]
        .reverse()
        .filter(([key, old]) => old.type === type && isDue(key))) {
        await resources[type].delete?.(id, outs);
        this.state.delete(key);
      }
    }
  }

  destroy(options: Options = {}) {
    return this.command(options, (resources) => this.remove(resources, () => true));
  }

  refresh() {
    return this.command({}, async (resources) => {
      for (const old of this.state.values())
        if (resources[old.type].read) old.outs = (await resources[old.type].read(old.id, old.outs)).props;
      return Object.assign({}, ...[...this.state.values()].map(({ outs }) => outs.drift));
    });
  }
}
