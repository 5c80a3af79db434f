import { inSandbox, Measurement, medians, Workspace } from "./measure";
import { peer } from "./peer";
import { POOL, WORKFLOW } from "./programs";
import { table, Target } from "./report";

const ours = (program: string, machines: number, actionTime: number): Promise<Measurement> =>
  inSandbox({ machines, actionTime }, async (sandbox) => (await new Workspace(sandbox).project(program)).pulumi("up"));

const theirs = (machines: number, actionTime: number, tuned: boolean): Promise<Measurement> =>
  inSandbox({ machines, actionTime, kubernetesPlugin: true }, async (sandbox) =>
    (await peer(sandbox, { provisions: true, tuned })).pulumi("up", ...(tuned ? ["--parallel=500"] : [])),
  );

/** One machine with three actions, and how soon a failure ends the `up`. */
export async function single(): Promise<Target[]> {
  const row = table("Provisioning one machine");
  const both = await medians(3, { ours: () => ours(WORKFLOW, 1, 0), peer: () => theirs(1, 0, false) });
  const [one, peers] = [row("Ours", both.ours), row("Peer", both.peer)];
  const afterFailure = await inSandbox({ machines: 1 }, async (sandbox) => {
    await sandbox.fault("node-1", "action-fails");
    const project = await new Workspace(sandbox).project(WORKFLOW);
    const { endedAt } = row(
      "Ours, with an action that fails",
      await project.time(["pulumi", "up", "--yes", "--skip-preview"], "fails"),
    );
    return (endedAt - Date.parse(sandbox.events().findLast(({ event }) => event === "action-end")?.time ?? "")) / 1000;
  });
  return [
    { work: "Provision one ÷ the peer", ratio: one.seconds / peers.seconds, most: 1.25 },
    { work: "Seconds from a failed action to the end of `up`", ratio: afterFailure, most: 3 },
  ];
}

/** A hundred machines with three actions each, and no boot from disk. */
export async function fleet(): Promise<Target[]> {
  const row = table("Provisioning 100 machines");
  const instant = row("Ours, instant actions", await ours(POOL, 100, 0));
  const best = Math.min(
    row("Peer, instant actions", await theirs(100, 0, false)).seconds,
    row("Peer, tuned, instant actions", await theirs(100, 0, true)).seconds,
  );
  const slow = row("Ours, 60 s of actions", await ours(POOL, 100, 20_000));
  const peers = row("Peer, 60 s of actions", await theirs(100, 20_000, false));
  return [
    { work: "Provision 100, instant actions ÷ the peer's best", ratio: instant.seconds / best, most: 0.5 },
    // Two Tasks a machine, at three writes each and five writes a second.
    { work: "The same ÷ Rufio's limit for two Tasks each", ratio: instant.seconds / 120, most: 1.1 },
    { work: "Provision 100, 60 s of actions ÷ the peer", ratio: slow.seconds / peers.seconds, most: 1 / 3 },
  ];
}
