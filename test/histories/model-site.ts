import { digest, mapValues, plain } from "../../model/common/json";
import { localNameOf } from "../../model/common/owner";
import { describeProblem } from "../../model/common/problems";
import { parse } from "../../model/common/values";
import { Disks } from "../../model/objects/memory";
import { ownershipOf } from "../../model/objects/ownership";
import { disksAfter, isOurs, planObjects } from "../../model/objects/plan";
import { afterRemoval, isHeldHardware } from "../../model/objects/removal";
import { freed, released } from "../../model/record/claims";
import { effectOf } from "../../model/record/disk";
import { hardwareClaimedBy, termsOf } from "../../model/record/lookup";
import { differsFrom, recordOf, withRecord } from "../../model/record/record";
import { MachineRecord } from "../../model/record/schema";
import { readSigns } from "../../model/record/signs";
import { MachineFacts } from "../../model/rollout/machine-facts";
import {
  Member,
  newRun,
  nextTask,
  planMember,
  reportAtRest,
  runFor,
  withAdoption,
  workflowOfRun,
} from "../../model/rollout/member-plan";
import { backupsOf, currentRecord, Memory, NO_MEMORY } from "../../model/rollout/memory";
import { leftWaiting, memoryOf, planRollout, writesOf } from "../../model/rollout/plan";
import { nextReleaseTask, reachOfRelease, ReleaseTask } from "../../model/rollout/release-plan";
import { backupOf, Report, resultOf } from "../../model/rollout/report";
import { Rollout } from "../../model/rollout/rollout";
import { staleness } from "../../model/rollout/staleness";
import { endedWith } from "../../model/run/decide";
import { requestFor } from "../../model/run/request";
import { hostSchema, hostSpecOf } from "../../model/settings/host";
import { poolSchema, RolloutSpec, rolloutSpecOf, workflowSchema } from "../../model/settings/rollout-spec";
import { macsOf } from "../../model/tinkerbell/hardware";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { annotated, ANNOTATIONS } from "../../model/tinkerbell/kubernetes";
import { compileTemplate } from "../support/readers";
import {
  argumentsOf,
  HOST,
  Job,
  MACHINES,
  Program,
  RELEASE,
  Result,
  Seen,
  Site,
  templateOf,
  Up,
  Write,
} from "./history";

const namespace = "ns";
const KILLED = new Error("killed");
const macOf = (machine: string) => `52:54:00:00:00:0${MACHINES.indexOf(machine)}`;
const KINDS = { workflow: "Workflow", pool: "MachinePool", host: "BareMetalHost" };
const dialect: any = {
  serves: () => true,
  prune: (_kind: string, spec: unknown) => spec,
  bmcAction: (action: unknown) => action,
};

const compiled = new Map<string, object>();
function declaredTemplate(name: string, args: object) {
  const key = JSON.stringify([name, args]);
  return compiled.get(key) ?? compiled.set(key, { ...compileTemplate(name, args), namespace }).get(key)!;
}

/**
 * The planners of model/ over objects in memory. It does at once what the provider is told to do, so it hides all
 * that the provider itself could get wrong: races, BMCs, netboot and time.
 */
export class ModelSite implements Site {
  private objects = new Map<string, any>();
  private backup = new Map<string, any>();
  private readonly serving = new Set<string>();
  private readonly installed = new Set<string>();
  private stack = 0;
  private count = 0;
  private sets = new Map<string, { instance: string; disks: Disks }>();
  private leases = new Map<
    string,
    { lease: string; spec: RolloutSpec; reports: Record<string, Report>; memory: Memory }
  >();
  private writes: Write[] = [];
  private how?: Up;

  private readonly world: KubeView = {
    dialect,
    get: (kind, _namespace, name) => this.objects.get(`${kind}/${name}`),
    list: (kind) => [...this.objects].flatMap(([key, object]) => (key.startsWith(`${kind}/`) ? object : [])),
    find: (kind, term) =>
      this.world.list(kind, namespace).filter((object) => this.termsOf(kind, object).includes(term)),
  };
  private readonly terms = new WeakMap<object, string[]>();
  private termsOf = (kind: any, object: any) =>
    this.terms.get(object) ?? this.terms.set(object, termsOf(kind, object)).get(object)!;

  private owner = (kind: string, name: string) => `test/stack#${this.stack}/${kind}/${name}`;
  private hardware = (name: string) => this.objects.get(`Hardware/${name}`);
  /** Through JSON, as on a cluster. */
  private store = (name: string, record: MachineRecord) =>
    void this.objects.set(`Hardware/${name}`, plain(withRecord(this.hardware(name), record)));

  private sweep(isUnwanted: (object: any) => boolean = () => false) {
    for (const [key, object] of this.objects) {
      const isHeld = key.startsWith("Hardware/") && isHeldHardware(object);
      if (!/^(Hardware|Template)/.test(key) || (ownershipOf(object)?.retired ? isHeld : !isUnwanted(object))) continue;
      const next = afterRemoval(object, isHeld);
      if (next) this.objects.set(key, next);
      else this.objects.delete(key);
    }
  }

  private applySet(owner: string, items: any, isDeclared: (owner: string) => boolean) {
    const { instance, disks } = this.sets.get(owner) ?? { instance: `set-${++this.count}`, disks: {} };
    const declaration = { machines: {}, templates: {}, ...items, owner, instance, disks, declares: () => false };
    const remembered = disksAfter(declaration, this.world.list("Hardware", namespace), isDeclared);
    const { writes, wanted, problems } = planObjects(declaration, this.world);
    if (problems.length > 0) throw new Error(problems.map(describeProblem).join());
    for (const { kind, name, on } of writes)
      this.objects.set(`${kind}/${name}`, plain(on(this.objects.get(`${kind}/${name}`))));
    this.sweep((object) => isOurs(object, declaration) && !wanted.some(({ name }) => name === object.metadata.name));
    this.sets.set(owner, { instance, disks: remembered });
  }

  /** The machine boots and runs its Workflow, as far as this `up`'s fault lets it. */
  private drive(name: string, record: MachineRecord, run: any): string | undefined {
    const {
      fault = "none",
      on,
      killed,
    } = this.how?.on === name ? this.how : { killed: this.how?.killed, on: undefined };
    const job = run.purpose === "release" ? "release" : run.install.template.replace(/-as-.*/, "");
    const workflow = (state: string, action: string) => {
      const copy = JSON.stringify({ ...recordOf(this.hardware(name)), run: { ...run, step: "wait" } });
      this.objects.set(`Workflow/${run.name}`, {
        metadata: {
          name: run.name,
          namespace,
          annotations: { [ANNOTATIONS.runBy]: run.owner, [ANNOTATIONS.record]: copy },
        },
        spec: { hardwareRef: name },
        status: { state, tasks: [{ worker: macOf(name), actions: [{ name: job, status: action }] }] },
      });
    };
    void this.deleteWorkflows(name);
    this.serving.delete(name);
    run = { ...run, driver: "model", since: 0, power: "cycled", step: fault === "never-boots" ? "wait" : "install" };
    this.store(name, { ...record, run });
    if (fault === "never-boots") workflow("STATE_PENDING", "STATE_PENDING");
    else {
      const state = { none: "STATE_SUCCESS", "action-fails": "STATE_FAILED", "last-action-silent": "STATE_TIMEOUT" }[
        fault
      ];
      workflow(state, state);
      this.writes.push({ machine: name, job, failed: fault === "action-fails" });
      this.installed[fault !== "action-fails" && !run.install.wipes ? "add" : "delete"](name);
      if (fault === "last-action-silent" && this.installed.has(name)) this.serving.add(name);
    }
    if (killed && (on === name || this.how?.fault !== "never-boots")) throw KILLED;
    this.finish(name, recordOf(this.hardware(name)));
    return fault === "none" ? undefined : `${fault}: Try again`;
  }

  private finish(name: string, record: MachineRecord) {
    const run = record.run!;
    const effect = effectOf(run, workflowOfRun(this.world, this.hardware(name), record));
    const workflow = this.objects.get(`Workflow/${run.name}`);
    if (workflow && effect !== "none") this.objects.set(`Workflow/${run.name}`, annotated(workflow, "record"));
    else this.objects.delete(`Workflow/${run.name}`);
    if (run.power && ["done", "none"].includes(effect) && this.installed.has(name)) this.serving.add(name);
    this.store(name, endedWith(record, effect));
  }

  private bringUp(facts: MachineFacts, name: string, obstacle?: string): Report {
    for (let round = 0; round < 20; round++) {
      const member: Member = planMember(facts, this.hardware(name), 0);
      const { record, request, situation } = member;
      const task = nextTask(member, facts.rollout, obstacle);
      let error;
      if (task === "none")
        return {
          ...reportAtRest(member),
          ...(member.decision.action === "run" && { error: `not begun: ${obstacle}` }),
        };
      if (task === "start") error = this.drive(name, record, runFor(member, `run-${++this.count}`, request));
      else if (task === "resume" && effectOf(record.run!, situation.workflow) === "none")
        error = this.drive(name, record, record.run);
      else if (["resume", "callOff", "finishOther"].includes(task)) this.finish(name, record);
      else if (task === "adopt") this.store(name, withAdoption(member));
      else this.store(name, task === "switchOn" ? { ...record, switchedOff: undefined } : record);
      if (task === "switchOn" && this.installed.has(name)) this.serving.add(name);
      if (error)
        return {
          status: "failed",
          error,
          backup: backupOf(facts.factsOf(this.hardware(name)).record, situation.owner),
        };
    }
    throw new Error(`the plan for ${name} never settles`);
  }

  private release(name: string, owner: string, how: "released" | "deleted") {
    const { lease, spec } = this.leases.get(owner)!;
    const done = new Set<ReleaseTask>();
    for (let hardware; (hardware = this.hardware(name));) {
      const { record, signs } = readSigns(this.world, hardware, currentRecord(this.world, hardware, { owner, lease }));
      const task = nextReleaseTask(
        { record, reach: reachOfRelease(hardware, record, signs, owner) },
        owner,
        spec.settings.onRelease,
        done,
      );
      done.add(task);
      if (task === "endRun") this.finish(name, record);
      if (task === "powerOff") this.serving.delete(name);
      if (task === "powerOff") this.store(name, { ...record, switchedOff: true });
      if (task === "wipe") {
        const context = { owner, timeouts: spec.settings.timeouts, macs: macsOf(hardware), after: {} };
        const error = this.drive(
          name,
          record,
          newRun(`run-${++this.count}`, requestFor(this.world, spec.settings, hardware, "release"), context),
        );
        if (error) throw new Error(`release: ${error}`);
      }
      if (task !== "letGo") continue;
      for (const [key, { metadata }] of this.objects)
        if (metadata.annotations?.[ANNOTATIONS.runBy] === owner && this.objects.get(key).spec.hardwareRef === name)
          this.objects.delete(key);
      return this.store(name, released(record, owner, how));
    }
  }

  private specOf(job: Job, program: Program): RolloutSpec {
    const args = { ...argumentsOf(job, program), namespace };
    // The model's machines have no BMC.
    delete args.bootOptions;
    if (job.kind === "pool")
      return rolloutSpecOf("pool", parse(poolSchema, { ...args, inventory: this.owner("Inventory", "rack") }));
    if (job.kind === "host")
      return hostSpecOf(parse(hostSchema, { ...args, hardware: HOST, template: job.name }), false);
    const { hardware, ...run } = parse(workflowSchema, args);
    return rolloutSpecOf("workflow", { ...run, members: [hardware] });
  }

  private roll(rollout: Rollout, job: Job, blockedBy: string | undefined, leaving: Map<string, string>): Result[] {
    const { owner } = rollout;
    const plan = planRollout(rollout, this.world, 0);
    for (const { name, record } of writesOf(plan)) this.store(name, record);
    for (const { name } of plan.leaving) leaving.set(name, owner);
    const halt = plan.problems.length > 0 ? "the resource was refused" : blockedBy;
    const reports = new Map<string, Report>();
    for (const { name } of halt ? [] : plan.leaving) {
      try {
        this.release(name, owner, "released");
      } catch (error) {
        if (error === KILLED) throw error;
        const backup = backupOf(plan.facts.factsOf(this.hardware(name)).record, owner);
        reports.set(name, { status: "failed", leaving: true, backup, error: (error as Error).message });
      }
    }
    for (const { name } of plan.members) reports.set(name, this.bringUp(plan.facts, name, halt));
    for (const [name, report] of halt ? leftWaiting(plan) : []) if (!reports.has(name)) reports.set(name, report);
    const memory = memoryOf(plan, new Set(reports.keys()));
    this.sweep();
    Object.assign(this.leases.get(owner)!, plain({ reports: Object.fromEntries(reports), memory }));
    return [
      ...plan.problems.map(({ subject, ...problem }) => ({
        job: job.id,
        machine: subject,
        succeeded: false,
        error: describeProblem(problem),
      })),
      ...[...reports]
        .filter(([, report]) => !(report.leaving && report.status === "skipped"))
        .map(([machine, report]) => {
          const { succeeded, adopted, error } = resultOf(report);
          return { job: job.id, machine, succeeded, adopted, error };
        }),
    ];
  }

  private setsOf(job: Job, program: Program): [string, any][] {
    const template = (name: string, args: object): [string, any] => [
      this.owner("Template", name),
      { templates: { [name]: declaredTemplate(name, args) } },
    ];
    if (job.kind !== "host") return [template(job.id, templateOf(job))];
    const machine = { namespace, interfaces: [{ mac: macOf(HOST) }], disks: ["/dev/sda"], source: "host" };
    return [
      template(job.name, { cloudImage: argumentsOf(job, program).image }),
      [this.owner("Hardware", job.name), { machines: { [HOST]: machine } }],
    ];
  }

  private apply(program: Program, { target, order }: Up): Result[] {
    const machines = mapValues(program.rows, (label, name) => ({
      namespace,
      interfaces: [{ mac: macOf(name) }],
      disks: ["/dev/sda"],
      labels: { label },
      source: digest(label),
    }));
    const common: [string, any][] = [
      [this.owner("Inventory", "rack"), { machines }],
      [this.owner("Template", "release"), { templates: { release: declaredTemplate("release", RELEASE) } }],
    ];
    const ownerOf = (job: Job) => this.owner(KINDS[job.kind], job.name);
    const [results, leaving, sets] = [[] as Result[], new Map<string, string>(), new Map(common)];
    for (const isLate of [false, true]) {
      const declared = program.jobs.filter(({ late }) => isLate || !late);
      const jobOf = (owner: string) => declared.find((job) => localNameOf(ownerOf(job)) === localNameOf(owner));
      const isDeclared = (owner: string) => jobOf(owner) !== undefined;
      const due = declared.filter(({ late }) => late === isLate);
      const fresh = [...(isLate ? [] : common), ...due.flatMap((job) => this.setsOf(job, program))];
      for (const [owner, items] of fresh) sets.set(owner, items);
      for (const [owner, items] of target === undefined ? fresh : []) this.applySet(owner, items, isDeclared);
      const choosers = declared.map((job) => ({ owner: ownerOf(job), ...this.specOf(job, program) }));
      const sources = [...sets].map(([owner, { machines: hardware, templates }]) => ({
        owner,
        kind: hardware ? ("Hardware" as const) : ("Template" as const),
        digests: Object.fromEntries(
          Object.entries<any>(hardware ?? templates).map(([name, { source }]) => [`${namespace}/${name}`, source]),
        ),
      }));
      while (due.length > 0) {
        const ready = due.filter((job) => !due.some(({ id }) => id === job.after));
        const job = due.splice(due.indexOf(ready[order % ready.length]!), 1)[0]!;
        if (target !== undefined && job !== program.jobs[target]) continue;
        const { owner, ...spec } = choosers[declared.indexOf(job)]!;
        const stored = {
          lease: `lease-${++this.count}`,
          reports: {},
          memory: NO_MEMORY,
          ...this.leases.get(owner),
          spec,
        };
        this.leases.set(owner, stored);
        const siblings = job.kind === "pool" ? choosers.filter((other) => other.owner !== owner) : [];
        const rollout: Rollout = {
          ...stored,
          ...spec,
          ...staleness(sources, namespace),
          owner,
          siblings,
          isDeclared,
          protect: job.protect,
          isProtected: (other, claim) =>
            (other.includes(`#${this.stack}/`) ? jobOf(other)?.protect : undefined) ?? claim.protect === true,
          namedInAdopt: new Set([spec, ...siblings].flatMap(({ selection }) => selection.adopt)),
          declaredNames: new Set(declared.map(({ name }) => name)),
          leftBy: (name) => leaving.get(name),
          isServing: (name) => this.serving.has(name),
          upgradeIsDue: false,
        };
        const isBlocked = results.some((result) => result.job === job.after && !result.succeeded);
        results.push(...this.roll(rollout, job, isBlocked ? `${job.after} did not succeed` : undefined, leaving));
      }
    }
    if (target === undefined && results.every(({ succeeded }) => succeeded))
      this.remove(new Set([...program.jobs.map(ownerOf), ...sets.keys()]));
    return results;
  }

  private remove(kept: Set<string>) {
    for (const [owner, { lease, reports, memory }] of [...this.leases].reverse().filter(([each]) => !kept.has(each))) {
      for (const { hardware, record } of backupsOf(this.world, namespace, reports, memory)) {
        const restored = hardware && currentRecord(this.world, hardware, { owner, lease }, record);
        if (restored && differsFrom(hardware, restored)) this.store(hardware.metadata.name, restored);
      }
      Object.assign(this.leases.get(owner)!, { reports: {}, memory: NO_MEMORY });
      for (const { metadata } of hardwareClaimedBy(this.world, namespace, { owner, lease }))
        this.release(metadata.name, owner, "deleted");
      this.leases.delete(owner);
      this.sweep();
    }
    for (const [owner, { instance }] of [...this.sets].filter(([each]) => !kept.has(each))) {
      this.sweep((object) => ownershipOf(object)?.instance === instance);
      this.sets.delete(owner);
    }
  }

  private async command(how: Up | undefined, work: () => Result[]): Promise<Seen> {
    [this.how, this.writes] = [how, []];
    try {
      return { writes: this.writes, results: work() };
    } catch (error) {
      if (error === KILLED) return { writes: this.writes };
      if (!/^release: /.test((error as Error).message)) throw error;
      return { writes: this.writes, results: [], error: (error as Error).message };
    }
  }

  up = (program: Program, how: Up) => this.command(how, () => this.apply(program, how));

  destroy = () =>
    this.command(undefined, () => {
      this.remove(new Set());
      for (const hardware of this.world.list("Hardware", namespace))
        this.store(hardware.metadata.name, freed(recordOf(hardware), this.owner("StackId", "")));
      this.stack++;
      return [];
    });

  isServing = (machine: string) => this.serving.has(machine);

  async serve(machine: string) {
    this.installed.add(machine);
    this.serving.add(machine);
  }

  async claimForClusterApi(machine: string) {
    const hardware = plain(this.hardware(machine) ?? null);
    if (!hardware) return false;
    hardware.metadata.labels = {
      ...hardware.metadata.labels,
      "v1alpha1.tinkerbell.org/ownerName": `capi-${++this.count}`,
    };
    this.objects.set(`Hardware/${machine}`, hardware);
    return true;
  }

  async deleteWorkflows(machine: string) {
    for (const [key, { spec }] of this.objects) if (spec?.hardwareRef === machine) this.objects.delete(key);
  }

  async loseState() {
    [this.sets, this.leases] = [new Map(), new Map()];
    this.stack++;
  }

  rebuild = async () => this.objects.clear();
  backUp = async () => void (this.backup = new Map(this.objects));
  restore = async () => void (this.objects = new Map(this.backup));
}
