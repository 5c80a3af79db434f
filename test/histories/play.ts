import assert from "node:assert/strict";
import { Editor, History, HOST, MACHINES, Program, RACK, Seen, Site, Up } from "./history";
import { Oracle } from "./oracle";
import { waysOut } from "./ways-out";

const PLAIN: Up = { fault: "none", on: HOST, killed: false, order: 0 };
const MAX_REMEDIES = 30;

/** Plays a history, and then takes the ways out that the errors name until an `up` passes. Returns what happened. */
export async function play(history: History, site: Site) {
  const [editor, oracle, log] = [new Editor(), new Oracle(), [] as string[]];
  const counts = { ups: 0, writes: 0, waysOut: 0 };
  /** The state and the cluster both know all that has happened, so either can be lost. */
  let isSettled = false;
  let isBackedUp = false;
  let [hasBackup, deployed] = [false, undefined as Program | undefined];

  const protectedNames = new Map<string, Program["jobs"][number]>();

  async function command(what: string, reached: Program["jobs"], work: () => Promise<Seen>) {
    const serving = MACHINES.filter((machine) => site.isServing(machine));
    oracle.expect(editor.program, reached);
    const seen = await work();
    log.push(`${what} ${JSON.stringify(editor.program)}\n    => ${JSON.stringify(seen)}`);
    counts.ups++;
    counts.writes += seen.writes.length;
    oracle.judge(seen, editor.program, reached, serving);
    return seen;
  }

  async function up(given: Up) {
    const program = structuredClone(editor.program);
    const target =
      deployed && given.target !== undefined ? program.jobs[given.target % program.jobs.length] : undefined;
    // Pulumi refuses to target what needs something that does not exist yet.
    const canTarget =
      target && isSettled && program.jobs.every(({ name }) => deployed?.jobs.some((old) => old.name === name));
    const how = { ...given, target: canTarget ? program.jobs.indexOf(target) : undefined };
    const seen = await command(`up ${JSON.stringify(how)}`, canTarget ? [target] : program.jobs, () =>
      site.up(program, how),
    );
    const isWhole = seen.results !== undefined && !seen.error && !canTarget;
    // What a deleted resource wiped on its way out reaches the state with the next `up`.
    const wipedLast = seen.writes.some(({ job }) => job === "release");
    isSettled = isWhole;
    isBackedUp = isWhole && !wipedLast;
    if (!canTarget && seen.results) deployed = program;
    for (const job of canTarget ? [target] : program.jobs) {
      if (job.protect) protectedNames.set(job.name, job);
      else if (seen.results) protectedNames.delete(job.name);
    }
    // The host's Hardware goes with it.
    if (
      isSettled &&
      seen.results?.every(({ succeeded }) => succeeded) &&
      !program.jobs.some((job) => job.machine === HOST)
    )
      oracle.free([HOST]);
    return seen;
  }

  async function happen(event: History["steps"][number]["event"], machine: string) {
    const disk = oracle.disks[machine]!;
    // A banner does not take back a name in `overwrite`: nobody can tell since when it has shown.
    const isNamed = editor.program.jobs.some(({ overwrite }) => overwrite.includes(machine));
    if (event === "serve" && !isNamed && !disk.hasContent && disk.works.size + disk.adoptions.size === 0) {
      await site.serve(machine);
      oracle.taken(machine);
    } else if (event === "clusterApi" && (await site.claimForClusterApi(machine))) oracle.taken(machine);
    else if (event === "deleteWorkflows") await site.deleteWorkflows(machine);
    else if (event === "backUp") hasBackup = (await site.backUp(), true);
    else if (event === "rebuild" && isSettled) await site.rebuild();
    else if (event === "restore" && isSettled && isBackedUp && hasBackup) await site.restore();
    else if (event === "loseState" && isSettled) {
      await site.loseState();
      const isInUse = (name: string) => deployed?.rows[name] ?? deployed?.jobs.some(({ machine }) => machine === name);
      oracle.free(RACK.filter((name) => !isInUse(name)));
      [deployed, hasBackup] = [undefined, false];
    } else if (event === "destroy" && deployed && protectedNames.size === 0) {
      const { error } = await command("destroy", [], () => site.destroy());
      if (!error) oracle.free(MACHINES);
      [deployed, hasBackup] = [undefined, false];
    } else return;
    log.push(`${event} ${machine}`);
    if (event !== "backUp") isSettled = false;
  }

  async function recover() {
    let [seen, tried] = [await up(PLAIN), new Map<string, number>()];
    for (let round = 0; seen.error ?? seen.results?.some(({ succeeded }) => !succeeded); round++) {
      assert.ok(round < MAX_REMEDIES, "the ways out lead nowhere");
      const failures = seen.results?.filter(({ succeeded, error }) => !succeeded && error) ?? [];
      const failure = failures.find(({ error }) => !error?.startsWith("not begun")) ?? failures[0];
      const job = editor.program.jobs.find(({ id }) => id === failure?.job);
      const message = failure?.error ?? seen.error ?? "";
      const ways = job ? waysOut(message, job, failure?.machine, editor) : [];
      assert.ok(ways.length > 0, `no way out of: ${message}`);
      const key = `${job?.id} ${failure?.machine} ${message}`;
      // Once may be chance: another resource's way out can bring a refusal back.
      assert.ok((tried.get(key) ?? 0) < 4, `the way out does not work: ${message}`);
      tried = tried.set(key, (tried.get(key) ?? 0) + 1);
      counts.waysOut++;
      for (const edit of ways[(history.way + tried.get(key)!) % ways.length]!) {
        edit();
        if (editor.keepProtected(protectedNames)) {
          await up(PLAIN);
          edit();
        }
        seen = await up(PLAIN);
      }
      const isStill = seen.results?.some(
        (each) => each.job === failure?.job && each.machine === failure?.machine && each.error === message,
      );
      assert.ok(!isStill || message.startsWith("not begun"), `the way out changed nothing: ${message}`);
    }
  }

  try {
    for (const { machine, choice } of history.start) editor.apply({ kind: "add", job: 0, machine, choice });
    await up(PLAIN);
    for (const { edits, event, up: how } of history.steps) {
      await happen(event, how.on);
      // A rollout's state reaches the provider only while the program declares it, so a lost record needs one such `up`.
      const isRecordLost = log.at(-1)?.startsWith("re");
      for (const edit of edits)
        if (!isRecordLost || !["rename", "remove", "replace", "undo", "late"].includes(edit.kind)) editor.apply(edit);
      editor.keepProtected(protectedNames);
      await up(isRecordLost ? { ...how, killed: false, target: undefined } : how);
    }
    await recover();
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${log.join("\n")}`, { cause: error });
  }
  return counts;
}
