import { Lab, steps } from "./sandbox";
import { Stack } from "./stack";

/** No BMC Job is needed for machines that sit in the installer, which keeps tests quick. */
export const QUICK = { bootOptions: { oneTimeNetboot: false, bootFromDisk: false }, onRelease: { powerOff: false } };

let racks = 0;

/** A stack whose pool `p` takes an inventory of fresh machines that sit in the installer. */
export async function rackOf(lab: Lab, size: number, pool: object = {}) {
  const names = await Promise.all(Array.from({ length: size }, () => lab.inInstaller()));
  const id = `rack-${++racks}`;
  const machines = Object.fromEntries(names.map((name) => [name, lab.args(name, { labels: { rack: id } })]));
  const program = {
    inventories: { rack: { machines } },
    templates: { [id]: steps("install"), [`${id}-wipe`]: steps("wipe") } as Record<string, any>,
    pools: { p: { inventory: "rack", template: id, ...QUICK, ...pool } } as Record<string, any>,
  };
  const stack = new Stack(lab.sandbox.kubeconfig);
  const runs = () => names.map((name) => lab.actions(name).length);
  const states = async () => Object.values((await stack.up(program)).p!).map(({ state }) => state.slice(6));
  return { id, names, machines, program, stack, runs, states, pool: program.pools.p };
}

/** A stack whose Workflow `w` runs the action `install` on one machine. */
export function singleOn(lab: Lab, name: string, workflow: object = {}, stack = new Stack(lab.sandbox.kubeconfig)) {
  const program = {
    hardware: { [name]: lab.args(name) } as Record<string, any>,
    templates: { [name]: steps("install"), [`${name}-wipe`]: steps("wipe") } as Record<string, any>,
    workflows: { w: { hardware: name, template: name, ...workflow } } as Record<string, any>,
  };
  const up = async (...options: [Parameters<Stack["up"]>[1]?]) =>
    (await stack.up(program, ...options)).w?.[name] as any;
  return { name, stack, program, up, workflow: program.workflows.w };
}
