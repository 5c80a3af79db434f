import { setTimeout as sleep } from "node:timers/promises";
import { Project, UP } from "../support/cli";
import { eventually, Lab, TINK } from "../support/sandbox";
import { argumentsOf, HOST, MACHINES, Program, RELEASE, Result, Seen, Site, templateOf, Up } from "./history";

const KINDS = ["workflows", "hardware", "templates"];
const TYPES = { workflow: "Workflow", pool: "MachinePool", host: "BareMetalHost" };
/** Under a fault, the run is given up on quickly. */
const HASTY: Record<string, object> = { "never-boots": { boot: "8s" }, "last-action-silent": { run: "8s" } };

function programText(program: Program, { fault }: Pick<Up, "fault">) {
  const jobs = program.jobs.map((job) => ({
    ...job,
    args: { ...argumentsOf(job, program), timeouts: HASTY[fault] },
    template: templateOf(job),
  }));
  return `
    const rows = Object.entries(${JSON.stringify(program.rows)}).map(([name, label]) => [name, { ...machines[name], labels: { label } }]);
    const inventory = new tink.Inventory("rack", { machines: Object.fromEntries(rows) });
    new tink.Template("release", ${JSON.stringify(RELEASE)});
    const outputs = {};
    function declare({ id, name, kind, machine, args, template, protect }) {
      if (kind !== "host") new tink.Template(id, template);
      if (kind === "pool") {
        const pool = new tink.MachinePool(name, { inventory, ...args }, { protect });
        return (outputs[id] = { machines: pool.machines, error: pool.error });
      }
      const { succeeded, adopted, error } = kind === "host"
        ? new tink.BareMetalHost(name, { ...machines[machine], name: machine, ...args }, { protect })
        : new tink.Workflow(name, args, { protect });
      outputs[id] = { machines: { [machine]: { succeeded, adopted, error } } };
    }
    const jobs = ${JSON.stringify(jobs)};
    module.exports = async () => {
      jobs.filter((job) => !job.late).forEach(declare);
      if (jobs.some((job) => job.late)) await new Promise((resolve) => setTimeout(resolve, 2500));
      jobs.filter((job) => job.late).forEach(declare);
      return outputs;
    };`;
}

function resultsOf(outputs: Record<string, any>, jobs: string[]): Result[] {
  return jobs.flatMap((job) => {
    const { machines = {}, error = "" } = outputs[job] ?? {};
    const refusals = (error as string).split("\n  - ").filter((line) => line && !/^\d+ problems:$/.test(line));
    const members = Object.entries<any>(machines).filter(([, result]) => result.succeeded || result.error);
    return [
      ...refusals.map((line) => ({ job, machine: /^(node-\d): /.exec(line)?.[1], succeeded: false, error: line })),
      ...members.map(([machine, { succeeded, adopted, error: own }]) => ({
        job,
        machine,
        succeeded,
        adopted,
        error: own ?? undefined,
      })),
    ];
  });
}

/** The real CLI, provider, Tinkerbell and Rufio, judged by the simulated machines' events. */
export class CliSite implements Site {
  private project: Project;
  private backup: any[] = [];
  private count = 0;

  constructor(private readonly lab: Lab) {
    this.project = new Project(lab.sandbox);
  }

  private list = async (kind: string): Promise<any[]> => (await this.lab.sandbox.api("GET", `${TINK}/${kind}`)).items;

  private async watching(
    program: Program | undefined,
    work: (hasBegun: () => boolean) => Promise<Omit<Seen, "writes">>,
  ): Promise<Seen> {
    const from = this.lab.sandbox.events().length;
    const events = () => this.lab.sandbox.events().slice(from);
    const seen = await work(() => events().some(({ event }) => event === "action-start"));
    const writes = events().flatMap(({ event, machine, detail }, index, all) => {
      if (event !== "action-start") return [];
      const end = all.slice(index).find((later) => later.machine === machine && later.event === "action-end");
      const job = detail === "write-image" ? (program?.jobs.find(({ kind }) => kind === "host")?.id ?? HOST) : detail;
      return { machine, job, failed: end?.detail.endsWith("failure") ?? false };
    });
    return { ...seen, writes };
  }

  up(program: Program, how: Up) {
    const { sandbox } = this.lab;
    const target = program.jobs[how.target ?? -1];
    const flags = target
      ? ["--target", `**tinkerbell:index:${TYPES[target.kind]}$pulumi-nodejs:dynamic/**::${target.name}`]
      : [];
    // A failure before a late resource is declared would end the program, and leave the stack's outputs as they were.
    if (program.jobs.some(({ late }) => late)) flags.push("--continue-on-error");
    return this.watching(program, async (hasBegun) => {
      await sandbox.fault(how.on, how.fault);
      const { ended, kill } = await this.project.program(programText(program, how)).start(...UP, ...flags);
      let isOver = false;
      void ended.then(() => (isOver = true));
      const isWaiting = async () => (await this.lab.record(how.on).catch(() => null))?.run?.step === "wait";
      if (how.killed)
        await eventually(
          async () => isOver || (how.fault === "never-boots" ? isWaiting() : hasBegun()),
          "a run",
          120_000,
        );
      const isKilled = how.killed && !isOver && kill();
      const { code, output } = await ended;
      // What a kill leaves running ends before the next command, so that each write is judged by the program that began it.
      if (isKilled) await sleep(5000);
      await sandbox.fault(how.on, "none");
      if (isKilled) return (this.project.unlock(), {});
      const results = resultsOf(
        await this.project.outputs(),
        (target ? [target] : program.jobs).map(({ id }) => id),
      );
      const isExplained = code === 0 || (/Verdict \(/.test(output) && results.some(({ succeeded }) => !succeeded));
      return isExplained ? { results } : { results: [], error: output.slice(output.indexOf("Diagnostics:")) };
    });
  }

  destroy = () =>
    this.watching(undefined, async () => {
      const { code, output } = await this.project.pulumi("destroy", "--yes", "--skip-preview");
      return { results: [], error: code === 0 ? undefined : output };
    });

  isServing(machine: string) {
    const last = this.lab.events(machine).findLast((event) => /^(power-off|netboot|disk-boot)$/.test(event));
    return last === "disk-boot" && this.lab.sandbox.disk(machine) === "installed";
  }

  serve = (machine: string) => this.lab.sandbox.fault(machine, "serving");

  async claimForClusterApi(machine: string) {
    const [path, labels] = [
      `${TINK}/hardware/${machine}`,
      { "v1alpha1.tinkerbell.org/ownerName": `capi-${++this.count}` },
    ];
    return (
      (await this.lab.exists(path)) && Boolean(await this.lab.sandbox.api("PATCH", path, { metadata: { labels } }))
    );
  }

  async deleteWorkflows(machine: string) {
    for (const { metadata } of await this.lab.workflows(machine))
      await this.lab.sandbox.api("DELETE", `${TINK}/workflows/${metadata.name}`);
  }

  loseState = () => this.project.loseState();

  async rebuild() {
    for (const kind of KINDS) await this.lab.sandbox.api("DELETE", `${TINK}/${kind}`);
  }

  backUp = async () => void (this.backup = await this.list("hardware"));

  async restore() {
    await this.rebuild();
    for (const {
      metadata: { name, labels, annotations },
      ...rest
    } of this.backup)
      await this.lab.sandbox.api("POST", `${TINK}/hardware`, { ...rest, metadata: { name, labels, annotations } });
  }

  /** Leaves the sandbox as it was found. */
  async clear() {
    await this.rebuild();
    const namespaced = (root: string, plural: string) => `${root}/namespaces/tink-system/${plural}`;
    for (const plural of ["jobs", "machines"])
      await this.lab.sandbox.api("DELETE", namespaced("/apis/bmc.tinkerbell.org/v1alpha1", plural));
    await this.lab.sandbox.api("DELETE", namespaced("/api/v1", "secrets"));
    for (const machine of MACHINES) await this.lab.sandbox.reset(machine);
  }
}
