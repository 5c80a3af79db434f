import assert from "node:assert/strict";
import { Job, MACHINES, Program, Seen, Write } from "./history";

/** What one job has put on a disk. */
interface Work {
  /** `replaced` is by an image or a wipe, `disturbed` by anything else. */
  state: "intact" | "broken" | "disturbed" | "replaced";
  revision: number;
  job: Job;
}

/** A name in `adopt` or `overwrite`: not yet seen by a whole `up`, seen, or older than the disk's last change. */
type Name = "new" | "seen" | "spent";

class Disk {
  hasContent = false;
  /** Its content is nobody's, or nothing is left that could know of it. */
  isFree = false;
  works = new Map<string, Work>();
  /** By job and list. */
  names = new Map<string, Name>();
  /** By job: the revisions at which it may have adopted the disk as it is. */
  adoptions = new Map<string, number[]>();

  change() {
    this.adoptions.clear();
    this.isFree = false;
    for (const [key, name] of this.names) if (name === "seen") this.names.set(key, "spent");
  }

  isNamed = (job: Job, list: string) => ["new", "seen"].includes(this.names.get(`${job.id} ${list}`) ?? "");
  has = (id = "") => this.works.get(id)?.state === "intact" || this.adoptions.has(id);
}

/** What the disks hold, from the machines' events and the user's programs alone. It knows nothing of the record. */
export class Oracle {
  readonly disks = Object.fromEntries(MACHINES.map((name) => [name, new Disk()]));
  /** The jobs that a state has, as it last saw them. */
  private deployed = new Map<string, Job>();

  /** Somebody else has installed the machine. */
  taken(machine: string) {
    const disk = this.disks[machine]!;
    disk.change();
    disk.hasContent = true;
    disk.works.clear();
  }

  free(machines: string[]) {
    for (const machine of machines) {
      this.disks[machine]!.isFree = true;
      this.disks[machine]!.names.clear();
      this.disks[machine]!.works.clear();
    }
  }

  /** Before an `up`, which will get to the jobs in `reached`. */
  expect(program: Program, reached: Job[]) {
    for (const [machine, disk] of Object.entries(this.disks)) {
      for (const key of disk.names.keys())
        if (!program.jobs.some(({ id }) => key.startsWith(`${id} `))) disk.names.delete(key);
      for (const job of reached) {
        for (const list of ["adopt", "overwrite"] as const) {
          const key = `${job.id} ${list}`;
          if (!job[list].includes(machine)) disk.names.delete(key);
          else if (!disk.names.has(key)) disk.names.set(key, "new");
        }
        if (disk.isNamed(job, "adopt"))
          disk.adoptions.set(job.id, [...(disk.adoptions.get(job.id) ?? []), job.revision]);
      }
    }
  }

  private isAllowed(disk: Disk, job: Job, wasServing: boolean) {
    const own = disk.works.get(job.id);
    const revisions = [...(own ? [own.revision] : []), ...(disk.adoptions.get(job.id) ?? [])];
    const isUnwanted = !disk.hasContent || disk.isFree || own?.state === "broken";
    return (
      (isUnwanted && !wasServing) ||
      revisions.some((revision) => revision !== job.revision) ||
      disk.isNamed(job, "overwrite") ||
      (disk.has(job.after) && (!own || own.state === "replaced"))
    );
  }

  private release({ machine, failed }: Write, program: Program) {
    const disk = this.disks[machine]!;
    const makers = [...this.deployed.values(), ...program.jobs].filter(
      ({ id }) => disk.works.has(id) || disk.adoptions.has(id),
    );
    assert.ok(
      !disk.hasContent || makers.some((job) => job.wipesOnRelease),
      `${machine} was wiped, though no job that had it asks for that`,
    );
    const adopted = new Map(disk.adoptions);
    disk.change();
    if (!failed) return void ((disk.hasContent = false), disk.works.clear());
    for (const job of makers)
      disk.works.set(job.id, {
        revision: adopted.get(job.id)?.[0] ?? NaN,
        job,
        ...disk.works.get(job.id),
        state: "disturbed",
      });
  }

  private write({ machine, failed }: Write, job: Job, wasServing: boolean, program: Program) {
    const disk = this.disks[machine]!;
    assert.ok(this.isAllowed(disk, job, wasServing), `${job.id} wrote ${machine} unasked`);
    for (const [id, [revision]] of disk.adoptions) {
      const adopter = program.jobs.find((each) => each.id === id) ?? this.deployed.get(id);
      if (adopter && id !== job.id && !(disk.works.get(id)?.state === "intact"))
        disk.works.set(id, { state: "intact", revision: revision!, job: adopter });
    }
    const builds = disk.has(job.after);
    const isUnder = (work: Work) => work.job.id === job.id || (job.does !== "script" && work.job.does === "image");
    const isAbove = (work: Work | undefined): boolean =>
      work !== undefined && (isUnder(work) || isAbove(disk.works.get(work.job.after ?? "")));
    for (const work of disk.works.values()) {
      if (builds && !isAbove(work)) continue;
      work.state = job.does !== "script" && !failed ? "replaced" : work.state === "intact" ? "disturbed" : work.state;
    }
    disk.change();
    for (const list of ["adopt", "overwrite"])
      if (disk.names.has(`${job.id} ${list}`)) disk.names.set(`${job.id} ${list}`, "spent");
    disk.works.set(job.id, { state: failed ? "broken" : "intact", revision: job.revision, job: structuredClone(job) });
    disk.hasContent = failed || job.does !== "wipe";
  }

  /** After a command: every write had consent, and every success is on the disk. */
  judge({ writes, results }: Seen, program: Program, reached: Job[], serving: string[]) {
    const jobOf = (id: string) => program.jobs.find((job) => job.id === id);
    const adopt = () => {
      for (const { job: id, machine = "", adopted } of results ?? []) {
        const [disk, job] = [this.disks[machine], structuredClone(jobOf(id)!)];
        if (!adopted || !disk || (disk.works.get(id)?.state === "intact" && !disk.adoptions.has(id))) continue;
        if (disk.adoptions.has(id) || disk.isNamed(job, "adopt"))
          disk.works.set(id, { state: "intact", revision: job.revision, job });
      }
    };
    adopt();
    const before = new Set(results?.filter(({ job, machine = "" }) => this.disks[machine]?.has(job)));
    const written = new Set<string>();
    for (const write of writes) {
      if (write.job === "release") this.release(write, program);
      else {
        const job = jobOf(write.job);
        assert.ok(job, `${write.job} is not declared, and wrote ${write.machine}`);
        this.write(write, job, serving.includes(write.machine) && !written.has(write.machine), program);
        for (const result of results ?? []) {
          if (result.machine !== write.machine) continue;
          // A job that does not wait for this one may have reported before it began.
          if (result.job === job.id && !write.failed) before.add(result);
          else if (result.job === job.id || jobOf(result.job)?.after === job.id) before.delete(result);
        }
      }
      written.add(write.machine);
    }
    adopt();
    for (const result of results?.filter(({ succeeded }) => succeeded) ?? []) {
      const isThere = this.disks[result.machine!]!.works.get(result.job)?.state === "intact";
      assert.ok(isThere || before.has(result), `${result.job} reports a success that ${result.machine} does not hold`);
    }
    for (const job of reached) this.deployed.set(job.id, structuredClone(job));
    for (const disk of results ? Object.values(this.disks) : []) {
      for (const [key, name] of disk.names)
        if (name === "new" && reached.some(({ id }) => key.startsWith(`${id} `))) disk.names.set(key, "seen");
    }
  }
}
