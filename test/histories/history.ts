import fc from "fast-check";

/** The inventory's machines, and the one that hosts declare. */
export const RACK = ["node-1", "node-2", "node-3"];
export const HOST = "node-4";
export const MACHINES = [...RACK, HOST];

/** One resource through its renames. Its one action is named `id`, which is how a machine's events tell who ran. */
export interface Job {
  id: string;
  name: string;
  kind: "workflow" | "pool" | "host";
  does: "image" | "script" | "wipe";
  /** A Workflow's or a host's. */
  machine?: string;
  /** A pool's. Without it, the whole inventory. */
  label?: string;
  replicas?: number;
  exclude: string[];
  /** For a host, this is in its image's URL. */
  revision: number;
  /** A job's id. */
  after?: string;
  adopt: string[];
  overwrite: string[];
  protect: boolean;
  /** Declared after an `await`. */
  late: boolean;
  wipesOnRelease: boolean;
}

export interface Program {
  /** The inventory: each machine's label. */
  rows: Record<string, string>;
  jobs: Job[];
}

export type Fault = "none" | "action-fails" | "never-boots" | "last-action-silent";

/** How one `up` goes. A kill comes when the first action has begun, or under `never-boots` when its Workflow waits. */
export interface Up {
  fault: Fault;
  /** The machine with the fault. */
  on: string;
  killed: boolean;
  /** The one job that `--target` names, by position. */
  target?: number;
  /** Which of the resources that are free to go first does. */
  order: number;
}

/** A run whose first action began. `job` is `release` for `onRelease.template`. */
export interface Write {
  machine: string;
  job: string;
  failed: boolean;
}

export interface Result {
  job: string;
  /** Absent for a refusal of the whole resource. */
  machine?: string;
  succeeded: boolean;
  adopted?: boolean;
  error?: string;
}

export interface Seen {
  writes: Write[];
  /** Absent after a kill. */
  results?: Result[];
  /** The command's own error, such as a release's. */
  error?: string;
}

/** A cluster with machines and a Pulumi state, real or modelled. */
export interface Site {
  up(program: Program, up: Up): Promise<Seen>;
  destroy(): Promise<Seen>;
  isServing(machine: string): boolean;
  /** Somebody installs the machine behind Tinkerbell's back, and leaves it on. */
  serve(machine: string): Promise<void>;
  /** Cluster API takes the machine. Says whether there was Hardware to label. */
  claimForClusterApi(machine: string): Promise<boolean>;
  deleteWorkflows(machine: string): Promise<void>;
  loseState(): Promise<void>;
  rebuild(): Promise<void>;
  backUp(): Promise<void>;
  restore(): Promise<void>;
}

const weighted = <T extends string>(weights: Record<T, number>) =>
  fc.constantFrom(...(Object.entries<number>(weights).flatMap(([key, count]) => Array(count).fill(key)) as T[]));

const edit = fc.record({
  kind: weighted({
    undo: 8,
    relabel: 3,
    row: 2,
    replicas: 2,
    exclude: 2,
    revise: 5,
    rename: 3,
    remove: 2,
    add: 2,
    follow: 3,
    replace: 1,
    move: 1,
    adopt: 2,
    overwrite: 2,
    protect: 1,
    late: 1,
  }),
  job: fc.nat(5),
  machine: fc.nat(RACK.length - 1),
  choice: fc.nat(143),
});
export type Edit = typeof edit extends fc.Arbitrary<infer T> ? T : never;

const step = fc.record({
  edits: fc.array(edit, { maxLength: 2 }),
  event: weighted({
    none: 16,
    serve: 1,
    clusterApi: 1,
    deleteWorkflows: 3,
    loseState: 1,
    rebuild: 2,
    backUp: 2,
    restore: 2,
    destroy: 1,
  }),
  up: fc.record({
    fault: weighted<Fault>({ none: 10, "action-fails": 2, "never-boots": 2, "last-action-silent": 1 }),
    on: fc.constantFrom(...MACHINES),
    killed: fc.nat(4).map((n) => n === 4),
    target: fc.nat(40).map((n) => (n > 36 ? n : undefined)),
    order: fc.nat(5),
  }),
});

type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

/** An edit and its undoing, perhaps with the first `up` killed as it waits. Chance alone seldom lines these up. */
const regret = fc
  .tuple(edit, step, weighted({ relabel: 1, replicas: 1, exclude: 1, row: 1, revise: 3 }), fc.boolean(), fc.boolean())
  .map(([change, { up }, kind, killed, deletes]): Step[] => {
    const plain: Up = { ...up, fault: "none", killed: false, target: undefined };
    return [
      { edits: [{ ...change, kind }], event: "none", up: killed ? { ...plain, fault: "never-boots", killed } : plain },
      { edits: [{ ...change, kind: "undo" }], event: deletes ? "deleteWorkflows" : "none", up: plain },
    ];
  });

const episode = fc.oneof({ weight: 4, arbitrary: step.map((one) => [one]) }, { weight: 1, arbitrary: regret });

export const histories = (steps: number) =>
  fc.noBias(
    fc.record({
      start: fc.array(fc.record({ machine: fc.nat(RACK.length - 1), choice: fc.nat(143) }), {
        minLength: 1,
        maxLength: 2,
      }),
      steps: fc.array(episode, { minLength: 1, maxLength: steps, size: "max" }).map((episodes) => episodes.flat()),
      /** Which of the ways out that a refusal names is taken. */
      way: fc.nat(5),
    }),
  );
export type History = ReturnType<typeof histories> extends fc.Arbitrary<infer T> ? T : never;

/** A user's program through its edits. */
export class Editor {
  program: Program = { rows: { "node-1": "a", "node-2": "a", "node-3": "b" }, jobs: [] };
  private readonly earlier: Program[] = [];
  private count = 0;

  /** No name or revision comes twice, but by undoing. */
  next() {
    return ++this.count;
  }

  private newJob(machine: string, choice: number): Job {
    const hasHost = this.program.jobs.some(({ kind }) => kind === "host");
    const kind = (["pool", "workflow", "pool", hasHost ? "workflow" : "host"] as const)[choice % 4]!;
    const id = `job-${this.next()}`;
    const [does, label, replicas] = [choice >> 2, choice >> 3, choice >> 4].map((n) => n % 3) as [
      number,
      number,
      number,
    ];
    return {
      id,
      name: id,
      kind,
      does: kind === "host" || does > 0 ? "image" : "script",
      ...(kind === "pool"
        ? { label: ["a", "b", undefined][label], replicas: [undefined, 1, 2][replicas] }
        : { machine: kind === "host" ? HOST : machine }),
      exclude: [],
      revision: this.next(),
      adopt: [],
      overwrite: [],
      protect: false,
      late: false,
      wipesOnRelease: choice % 5 === 0,
    };
  }

  /** Pulumi deletes nothing that its state protects, so such a job comes back, unprotected. Says whether one did. */
  keepProtected(inState: Map<string, Job>) {
    const missing = [...inState.values()].filter(({ name }) => !this.program.jobs.some((job) => job.name === name));
    for (const job of missing) {
      const others = this.program.jobs.filter(
        ({ id, kind }) => id !== job.id && !(kind === "host" && job.kind === "host"),
      );
      this.program.jobs.splice(
        0,
        Infinity,
        { ...structuredClone(job), protect: false, after: undefined, late: false },
        ...others,
      );
    }
    return missing.length > 0;
  }

  apply({ kind, job: position, machine: index, choice }: Edit) {
    if (kind === "undo") return void (this.program = this.earlier.pop() ?? this.program);
    this.earlier.push(structuredClone(this.program));
    const { rows, jobs } = this.program;
    const [job, machine] = [jobs[position % jobs.length], RACK[index]!];
    const toggled = (list: string[], name: string) =>
      list.includes(name) ? list.filter((each) => each !== name) : [...list, name];
    if (kind === "relabel" && rows[machine]) rows[machine] = ["a", "b", "typo"][choice % 3]!;
    if (kind === "row" && !rows[machine]) rows[machine] = "a";
    else if (kind === "row" && Object.keys(rows).length > 1) delete rows[machine];
    if (kind === "add" && jobs.length < 4) jobs.push(this.newJob(machine, choice));
    if (!job) return;
    if (kind === "replicas" && job.kind === "pool") job.replicas = choice % 4;
    if (kind === "exclude" && job.kind === "pool") job.exclude = toggled(job.exclude, machine);
    if (kind === "revise") job.revision = this.next();
    if (kind === "rename") job.name = `${job.id}-as-${this.next()}`;
    if (kind === "adopt" || kind === "overwrite") job[kind] = toggled(job[kind], job.machine ?? machine);
    if (kind === "protect" || kind === "late") job[kind] = !job[kind];
    if (kind === "move" && job.kind === "workflow") Object.assign(job, { machine, adopt: [], overwrite: [] });
    if (kind === "remove" || kind === "replace") jobs.splice(jobs.indexOf(job), 1);
    if (kind === "replace" && job.kind !== "host") {
      const id = `job-${this.next()}`;
      jobs.push({ ...job, id, name: id, does: choice % 2 ? "wipe" : "image" });
    }
    if (kind === "follow" && jobs.length < 4) {
      const does = choice % 6 ? "script" : "image";
      jobs.push({ ...this.newJob(job.machine ?? machine, 1), does, after: job.id, late: job.late });
    }
    // `after` can wait only for what is declared by then.
    for (const each of jobs) {
      const before = jobs.find(({ id }) => id === each.after);
      each.after = before && jobs.indexOf(before) < jobs.indexOf(each) ? before.id : undefined;
      each.late ||= before?.late ?? false;
    }
  }
}

const image = (revision: number) => ({ url: `http://127.0.0.1/${revision}.raw.gz`, checksum: "a".repeat(64) });

/** The arguments of a job's Template. */
export function templateOf({ id: name, does }: Pick<Job, "id" | "does">) {
  const actions = {
    image: { image2disk: { name, url: image(0).url } },
    script: { container: { name, image: "alpine" } },
    wipe: { wipe: { name, disks: [0] } },
  };
  return { actions: [actions[does]] };
}
export const RELEASE = templateOf({ id: "release", does: "wipe" });

/** The arguments of a job's component, but for its inventory or its Hardware's own. */
export function argumentsOf(job: Job, { jobs }: Program): any {
  const { id, kind, machine, label, replicas, exclude, revision, adopt, overwrite } = job;
  const common = {
    adopt,
    overwrite,
    after: jobs.filter((other) => other.id === job.after).map(({ name }) => name),
    onRelease: job.wipesOnRelease ? { template: "release" } : {},
  };
  if (kind === "host") return { ...common, image: image(revision) };
  if (kind === "pool") return { ...common, template: id, revision, selector: label && { label }, replicas, exclude };
  const bootOptions = { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true };
  return { ...common, template: id, revision, hardware: machine, bootOptions };
}
