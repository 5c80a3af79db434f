import * as pulumi from "@pulumi/pulumi";
import { isRpcSecret, unwrapRpcSecret } from "@pulumi/pulumi/runtime/rpc";
import pLimit from "p-limit";
import { mapValues } from "../../model/common/json";
import { UNKNOWN } from "../../protocol";
import { Clock } from "../../provider/kube/clock";
import { resourcesOf } from "../../provider/resources";
import { Command } from "../../provider/runtime/command";
import { underMocks } from "./mocks";

export interface Options {
  preview?: boolean;
  /** Like `--target`: the components, as `Kind/name`, or single resources, as `Type/Kind/name`. */
  target?: string[];
  /** Like `--replace`: types of resource. */
  replace?: string[];
  continueOnError?: boolean;
  /** The provider dies once it has sent this many writes; with a half, before it hears the last answer. */
  killAfter?: number;
  /** Or as soon as this holds. */
  killWhen?: () => unknown;
  clock?: Clock;
}

export class Killed extends Error {}

interface Stored {
  type: string;
  id: string;
  inputs: any;
  outs: any;
}

function asProviderSeesIt(value: any): any {
  if (isRpcSecret(value)) return asProviderSeesIt(unwrapRpcSecret(value));
  if (pulumi.isUnknown(value)) return UNKNOWN;
  if (Array.isArray(value)) return value.map(asProviderSeesIt);
  return typeof value === "object" && value !== null ? mapValues(value, asProviderSeesIt) : value;
}

/**
 * Runs real components under Pulumi's mocks, and hands what they register to the real provider, in this process. It
 * stands in for the CLI's step generator, and so hides the state's encryption and the order of unrelated deletes.
 */
export class Engine {
  state = new Map<string, Stored>();
  messages: string[] = [];
  warnings: string[] = [];
  /** The requests of the last command, as `METHOD path`. */
  requests: string[] = [];
  changed: string[] = [];
  /** What the last command's Verdicts failed with. */
  refusals: string[] = [];

  constructor(
    public kubeconfig: string,
    readonly name: string,
  ) {}

  get writes() {
    return this.requests.filter((request) => !request.startsWith("GET"));
  }

  private async command<T>(options: Options, work: (resources: any) => Promise<T>) {
    [this.messages, this.warnings, this.requests, this.changed, this.refusals] = [[], [], [], [], []];
    const session = new Command(async (_urn, level, message) => {
      this.messages.push(message);
      if (level === "warning") this.warnings.push(message);
    }, options.clock);
    const { client } = session.shared(JSON.stringify({ kubeconfig: this.kubeconfig })).store;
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
    const whileAlive =
      (method: any) =>
      (...args: unknown[]) =>
        dead ? never : method(...args).finally(() => (dead ? never : undefined));
    const resources = mapValues(resourcesOf(session), (resource: any) => mapValues(resource, whileAlive));
    try {
      return await Promise.race([work(resources), killed]);
    } finally {
      dead = true;
      clearInterval(watcher);
      session.stop();
    }
  }

  /** Resolves with what `program` returns, once every resource has been applied and those that it lacks deleted. */
  run<T>(program: () => Promise<T> | T, options: Options = {}) {
    const { preview = false, target, replace = [] } = options;
    const isTargeted = (key: string) => !target || target.some((each) => `/${key}`.endsWith(`/${each}`));
    return this.command(options, async (resources) => {
      const [seen, replaced, inOrder] = [new Set<string>(), [] as Stored[], pLimit(1)];
      const step = async (type: string, name: string, props: any) => {
        const key = `${type}/${name}`;
        const [stored, resource] = [this.state.get(key), resources[type]];
        seen.add(key);
        if (!isTargeted(key)) return stored;
        const old = replace.includes(type) ? undefined : stored;
        const {
          inputs,
          failures = [],
          changes,
        } = await inOrder(async () => {
          const checked = await resource.check(old?.inputs ?? {}, props);
          const isNew = !old || checked.failures?.length;
          return { ...checked, changes: isNew || (await resource.diff(old.id, old.outs, checked.inputs)).changes };
        });
        if (failures.length > 0) throw new Error(failures.map(({ reason }: any) => reason).join("\n"));
        if (!changes) return old;
        this.changed.push(key);
        if (preview) return old && { id: old.id, outs: {} };
        const result = old ? await resource.update(old.id, old.outs, inputs) : await resource.create(inputs);
        if (stored && !old) replaced.push(stored);
        return this.state.set(key, { type, inputs, id: old?.id, ...result }).get(key);
      };
      const config = { "kubernetes:kubeconfig": this.kubeconfig };
      const outputs = await underMocks({ stack: this.name, preview, config }, program, async ({ type, inputs }) => {
        const own = /^pulumi-nodejs:dynamic\/tinkerbell:(\w+)$/.exec(type)?.[1];
        if (!own) return { id: "provider", state: {} };
        const props = asProviderSeesIt(inputs);
        const name = props.owner.split("/").slice(2).join("/");
        const done = await step(own, name, props).catch((error) => {
          if (own !== "Verdict") throw error;
          this.refusals.push(error.message);
        });
        return { id: done?.id, state: done?.outs ?? {} };
      });
      if (!preview && (this.refusals.length === 0 || options.continueOnError)) {
        for (const { type, id, outs } of replaced) await resources[type].delete?.(id, outs);
        await this.remove(resources, (key) => !seen.has(key) && isTargeted(key));
      }
      return outputs;
    });
  }

  private async remove(resources: any, isDue: (key: string) => boolean) {
    const rank = ({ type }: Stored) => ["Lease", "Objects", "StackId"].indexOf(type);
    const due = [...this.state].reverse().filter(([key]) => isDue(key));
    for (const [key, { type, id, outs }] of due.sort(([, a], [, b]) => rank(a) - rank(b))) {
      await resources[type].delete?.(id, outs);
      this.state.delete(key);
    }
  }

  destroy(options: Options = {}) {
    return this.command(options, (resources) => this.remove(resources, () => true));
  }

  /** The drift that it finds, by machine or template. */
  refresh() {
    return this.command({}, async (resources) => {
      for (const old of this.state.values())
        if (resources[old.type].read) old.outs = (await resources[old.type].read(old.id, old.outs)).props;
      return Object.assign({}, ...[...this.state.values()].map(({ outs }) => outs.drift));
    });
  }
}
