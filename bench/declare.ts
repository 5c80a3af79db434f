import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { SandboxOptions } from "../sandbox";
import { inSandbox, Measurement, medians, Workspace } from "./measure";
import { manifestsIn, peer } from "./peer";
import { EMPTY, INVENTORY } from "./programs";
import { table, Target } from "./report";

const FLEET: SandboxOptions = { machines: 1000, controllers: false };

type Lifetime = Record<"first" | "unchanged" | "refresh", Measurement>;

/** Declaring 1,000 machines: a Secret, a BMC Machine and a Hardware each, with no controller running. */
export async function declare(slowPeer: boolean): Promise<Target[]> {
  const row = table("Declaring 1,000 machines");
  const { empty, preview, ...ours } = await inSandbox(FLEET, async (sandbox) => {
    const nothing = await new Workspace(sandbox).project(EMPTY);
    const project = await new Workspace(sandbox).project(INVENTORY);
    const first = row("Ours, first `up`", await project.pulumi("up"));
    const quick = await medians(9, {
      empty: () => nothing.pulumi("up"),
      unchanged: () => project.pulumi("up"),
      preview: () => project.pulumi("preview"),
      refresh: () => project.pulumi("refresh"),
    });
    return {
      first,
      unchanged: row("Ours, unchanged `up`", quick.unchanged),
      preview: row("Ours, `preview`", quick.preview),
      refresh: row("Ours, `refresh`", quick.refresh),
      empty: row("An empty program, `up`", quick.empty),
    };
  });
  const kubectl = await inSandbox(FLEET, async (sandbox) => {
    const list = { apiVersion: "v1", kind: "List", items: Object.values(manifestsIn(sandbox)).flat() };
    const workspace = new Workspace(sandbox).write("all.json", JSON.stringify(list));
    return row(
      "`kubectl apply --server-side`",
      await workspace.time(["kubectl", "apply", "--server-side", "-f", "all.json"]),
    );
  });
  const tuned = await inSandbox({ ...FLEET, kubernetesPlugin: true }, async (sandbox): Promise<Lifetime> => {
    const project = await peer(sandbox, { provisions: false, tuned: true });
    return {
      first: row("Peer, tuned, first `up`", await project.pulumi("up", "--parallel=64")),
      unchanged: row("Peer, tuned, unchanged `up`", await project.pulumi("up", "--parallel=64")),
      refresh: row("Peer, tuned, `refresh`", await project.pulumi("refresh", "--parallel=64")),
    };
  });
  if (slowPeer) {
    await inSandbox({ ...FLEET, kubernetesPlugin: true }, async (sandbox) =>
      row("Peer, defaults, first `up`", await (await peer(sandbox, { provisions: false, tuned: false })).pulumi("up")),
    );
  }
  return [
    {
      work: "Declare 1,000 ÷ (`kubectl apply` + an empty `up`)",
      ratio: ours.first.seconds / (kubectl.seconds + empty.seconds),
      most: 1,
    },
    { work: "Unchanged `up` of 1,000 ÷ an empty `up`", ratio: ours.unchanged.seconds / empty.seconds, most: 2 },
    { work: "Preview of 1,000 ÷ an empty `up`", ratio: preview.seconds / empty.seconds, most: 2 },
    { work: "Refresh of 1,000 ÷ the tuned peer's", ratio: ours.refresh.seconds / tuned.refresh.seconds, most: 0.5 },
    { work: "State at 1,000 ÷ the peer's", ratio: ours.first.stateMegabytes / tuned.first.stateMegabytes, most: 0.5 },
    {
      work: "Peak memory at 1,000 ÷ the peer's",
      ratio: ours.first.peakMegabytes / tuned.first.peakMegabytes,
      most: 0.5,
    },
  ];
}

/** Whether time and memory grow with the fleet and no faster. No BMC is dialled, as no controller runs. */
export async function scale(): Promise<Target[]> {
  const row = table("Declaring more");
  const measure = (count: number): Promise<Measurement> =>
    inSandbox({ machines: 1, controllers: false }, async (sandbox) => {
      const rows = Array.from({ length: count }, (_, index) => {
        const mac = (0x525400000000 + index).toString(16).replace(/(..)(?!$)/g, "$1:");
        return `m-${index},${mac},127.2.${index >> 7}.${(index & 127) + 1},255.255.0.0,127.2.255.254,127.2.255.254,,/dev/sda,redfish://127.0.0.1:${index + 1024},u,p${index}`;
      });
      const header = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password";
      writeFileSync(join(sandbox.dir, "hardware.csv"), [header, ...rows].join("\n"));
      const project = await new Workspace(sandbox).project(INVENTORY);
      const first = row(`${count} machines, first \`up\``, await project.pulumi("up"));
      row(`${count} machines, unchanged \`up\``, await project.pulumi("up"));
      return first;
    });
  const [small, large] = [await measure(2500), await measure(10_000)];
  return [
    { work: "Time for each machine at 10,000 ÷ at 2,500", ratio: large.seconds / small.seconds / 4, most: 1.1 },
    {
      work: "API requests for each machine at 10,000 ÷ at 2,500",
      ratio: large.requests / small.requests / 4,
      most: 1.1,
    },
    {
      work: "Memory for each machine at 10,000 ÷ at 2,500",
      ratio: large.peakMegabytes / small.peakMegabytes / 4,
      most: 1.1,
    },
  ];
}
