import { randomBytes } from "node:crypto";
import { MachineEntry } from "../sandbox";
import { inSandbox, NO_CHECKPOINTS, Workspace } from "./measure";
import { TEMPLATE } from "./programs";
import { STACK_PROGRAM } from "./project-folder";
import { Target } from "./report";

type Machines = Record<string, MachineEntry>;
type Sections = Record<string, Record<string, object> | object>;

const each = (machines: Machines, entry: (name: string, machine: MachineEntry) => object): Record<string, object> =>
  Object.fromEntries(Object.entries(machines).map(([name, machine]) => [name, entry(name, machine)]));
const withoutBmc = (machines: Machines): Record<string, object> =>
  each(machines, (_, { bmc: _bmc, ...machine }) => machine);
const files = ["../hardware.csv"];
const templates = { t: { data: TEMPLATE } };
const image = { url: "http://127.0.0.1/a.raw.gz", checksum: "a".repeat(64) };

/** Pulumi hands a program its config in one environment variable. */
const MAX_CONFIG_BYTES = 128 * 1024;
/** A file backend rewrites the whole state at each step, which would take hours for more. */
const MAX_WITH_CHECKPOINTS = 200;

interface Case {
  sizes: number[];
  /** Each machine is a resource of its own. */
  separate?: true;
  sections: (machines: Machines, names: string[]) => Sections;
}

/** Machines are adopted, so that the figures are ours and Pulumi's, and not Tinkerbell's rate limits. */
const CASES: Record<string, Case> = {
  Inventory: { sizes: [1, 100, 1000], sections: () => ({ inventories: { all: { files } } }) },
  "Inventory, 16 KiB of user data each": {
    sizes: [1000],
    sections: () => ({
      inventories: { all: { files, defaults: { userData: randomBytes(8192).toString("hex") } } },
    }),
  },
  MachinePool: {
    sizes: [1, 100, 1000],
    sections: (_machines, adopt) => ({
      inventories: { all: { files } },
      templates,
      pools: { p: { inventory: "all", template: "t", adopt, onRelease: { powerOff: false } } },
    }),
  },
  "50 MachinePools": {
    sizes: [1000],
    sections: (_machines, names) => {
      const groups = Array.from({ length: 50 }, (_, group) => names.filter((_name, index) => index % 50 === group));
      const pools = groups.map((members, group) => [
        `p${group}`,
        { inventory: "all", template: "t", members, adopt: members, onRelease: { powerOff: false } },
      ]);
      return { inventories: { all: { files } }, templates, pools: Object.fromEntries(pools) };
    },
  },
  HardwareClassification: {
    sizes: [1, 100, 1000],
    sections: () => ({
      inventories: { all: { files, defaults: { details: { ramMebibytes: 65_536 } } } },
      classifications: { c: { inventory: "all", hardwareCharacteristics: { ram: { minimumSizeGB: 64 } } } },
    }),
  },
  Cluster: {
    sizes: [1, 100, 1000],
    sections: (_machines, adopt) => ({
      inventories: { all: { files } },
      cluster: {
        inventory: "all",
        dnsZone: "example.invalid",
        flatcarInstallBaseUrl: "http://127.0.0.1/flatcar",
        sshPublicKeys: ["ssh-ed25519 AAAA"],
        waitForNodes: false,
        adopt,
        onRelease: { powerOff: false },
        controlPlane: { members: ["node-1"] },
        workerPools: { w: { replicas: adopt.length - 1 } },
      },
    }),
  },
  "Hardware and Workflow, one each": {
    sizes: [1, 100, 200, 1000],
    separate: true,
    sections: (machines) => ({
      hardware: machines,
      templates,
      workflows: each(machines, (name) => ({ hardware: name, template: "t", adopt: [name] })),
    }),
  },
  BareMetalHost: {
    sizes: [1, 100, 1000],
    separate: true,
    sections: (machines) => ({
      hosts: each(withoutBmc(machines) as Machines, (name, machine) => ({ ...machine, image, adopt: [name] })),
    }),
  },
};

/** The same sections, written as a program. */
const PROGRAM = `const tink = require("pulumi-tinkerbell");
const { cluster, ...sections } = require("./sections.json");
const types = { hardware: tink.Hardware, inventories: tink.Inventory, templates: tink.Template, hosts: tink.BareMetalHost, classifications: tink.HardwareClassification, workflows: tink.Workflow, pools: tink.MachinePool };
const made = {};
const linked = (args) => (args.inventory ? { ...args, inventory: made.inventories[args.inventory] } : args);
for (const [key, Type] of Object.entries(types)) {
  made[key] = Object.fromEntries(Object.entries(sections[key] ?? {}).map(([name, args]) => [name, new Type(name, linked(args))]));
}
if (cluster) new tink.Cluster("cluster", linked(cluster));`;

/** Every component through every command, from a program and from a stack file. `only` picks cases by name. */
export async function components(only: string = ""): Promise<Target[]> {
  console.log("\n### Each component\n\nSeconds from a program / from a stack file.\n");
  console.log(
    "| Component | Machines | `preview` | First `up` | Unchanged `up` | `refresh` | `destroy` |\n| --- | --- | --- | --- | --- | --- | --- |",
  );
  for (const [name, { sizes, sections, separate }] of Object.entries(CASES).filter(([title]) => title.includes(only))) {
    for (const machines of sizes) {
      const skipsCheckpoints = separate && machines > MAX_WITH_CHECKPOINTS;
      const cells = await inSandbox({ machines, controllers: false }, async (sandbox) => {
        const given = sections(sandbox.machines, Object.keys(sandbox.machines));
        const workspace = (): Workspace => new Workspace(sandbox, skipsCheckpoints ? NO_CHECKPOINTS : {});
        const projects = [await workspace().write("sections.json", JSON.stringify(given)).project(PROGRAM)];
        if (JSON.stringify(JSON.stringify(given)).length < MAX_CONFIG_BYTES)
          projects.push(await workspace().project(STACK_PROGRAM, given));
        const times: string[][] = [[], [], [], [], []];
        for (const project of projects) {
          for (const [index, command] of (["preview", "up", "up", "refresh", "destroy"] as const).entries()) {
            times[index]?.push((await project.pulumi(command)).seconds.toFixed(1));
          }
        }
        return times.map((pair) => `${pair[0]} / ${pair[1] ?? "–"}`);
      });
      console.log(`| ${[skipsCheckpoints ? `${name}, no checkpoints` : name, machines, ...cells].join(" | ")} |`);
    }
  }
  return [];
}
