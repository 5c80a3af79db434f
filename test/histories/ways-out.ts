import { Editor, Job, MACHINES, RACK } from "./history";

/** One edit of the program, or several with an `up` after each. */
export type Way = (() => void)[];

/** The ways out that a message names, as a user would take them. It goes by the words alone. */
export function waysOut(message: string, job: Job, machine: string | undefined, editor: Editor): Way[] {
  const { jobs, rows } = editor.program;
  const named = (pattern: RegExp) => jobs.find(({ name }) => name === pattern.exec(message)?.[1]);
  const without = (list: "adopt" | "overwrite" | "exclude", name?: string) => () =>
    void (job[list] = job[list].filter((each) => each !== name));
  const naming = (list: "adopt" | "overwrite", name: string, isAnew: boolean): Way => [
    ...(isAnew ? [without(list, name)] : []),
    () => void (job[list] = [...new Set([...job[list], name])]),
  ];
  const remove = (gone: Job) => () => {
    jobs.splice(0, Infinity, ...jobs.filter(({ id }) => id !== gone.id));
    for (const each of jobs) if (each.after === gone.id) each.after = undefined;
  };
  const ways: (Way | false | undefined)[] = [];
  for (const [, list, anew] of machine ? message.matchAll(/name it in `(adopt|overwrite)`( anew)?/g) : [])
    ways.push(naming(list as "adopt", machine!, anew !== undefined));
  const [, stray, strayName] = /(adopt|exclude): names (\S+), which is no machine/.exec(message) ?? [];
  const protector = named(/work of \w+ "([^"]+)"[^(]*Set `protect: false` there/);
  const earlier = named(/add "([^"]+)" to `after`; it runs/);
  const lacking = /needs \d+ machines, and (\d+) matched|no machine is available/.exec(message);
  const used = MACHINES.find((name) => new RegExp(`perhaps in use[^;]*\\([^)]*${name}`).test(message));
  ways.push(
    /new `revision`/.test(message) && [() => void (job.revision = editor.next())],
    /resource is protected. Set `protect: false`/.test(message) && [() => void (job.protect = false)],
    protector && [
      () => void (protector.protect = false),
      ...(/deploy that first/.test(message) ? [() => undefined] : []),
    ],
    /Take it out of `adopt`/.test(message) && [without("adopt", machine)],
    /remove it here/.test(message) && [job.kind === "pool" ? () => void job.exclude.push(machine!) : remove(job)],
    stray !== undefined && [without(stray as "adopt", strayName)],
    earlier &&
      jobs.indexOf(earlier) < jobs.indexOf(job) &&
      job.kind === "workflow" && [() => void Object.assign(job, { after: earlier.id, late: earlier.late || job.late })],
    /remove one of the two/.test(message) && [remove(job)],
    /Declare this resource first/.test(message) && [() => jobs.forEach((each) => (each.late = false))],
    lacking !== null && [() => void (job.replicas = Number(lacking[1] ?? 0))],
    lacking !== null &&
      used !== undefined &&
      naming("overwrite", used, /named in `adopt` or `overwrite` for too long/.test(message)),
    /there is no such Hardware/.test(message) && [
      machine && RACK.includes(machine) ? () => void (rows[machine] = "a") : remove(job),
    ],
    /The next `up` (runs it again|resumes it|carries on)|not begun: |Try again|Run a whole `up`|did not call in/.test(
      message,
    ) && [() => undefined],
  );
  return ways.filter((way): way is Way => Boolean(way));
}
