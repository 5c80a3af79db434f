import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import * as tink from "../../components";
import { RESULT_KEYS } from "../../components/internal/run-outputs";
import { mapValues, pick } from "../../model/common/json";
import { Engine, Options } from "./engine";

export { Killed } from "./engine";

/** Components by name. A Template takes `secret`; a rollout takes `protect`, and `late` to come after an `await`. */
export interface Program {
  hardware?: Record<string, any>;
  inventories?: Record<string, any>;
  templates?: Record<string, any>;
  workflows?: Record<string, any>;
  pools?: Record<string, any>;
}

let stacks = 0;

async function declare(program: Program) {
  mapValues(program.hardware ?? {}, (args, name) => new tink.Hardware(name, args));
  const inventories = mapValues(program.inventories ?? {}, (args, name) => new tink.Inventory(name, args));
  mapValues(
    program.templates ?? {},
    ({ secret, ...args }, name) => new tink.Template(name, secret ? mapValues(args, pulumi.secret) : args),
  );
  const results: Record<string, any> = {};
  const rollouts = (isLate: boolean) => {
    for (const [name, { protect, late = false, ...args }] of Object.entries(program.workflows ?? {})) {
      if (late !== isLate) continue;
      const workflow = new tink.Workflow(name, args, { protect });
      results[name] = { machines: { [args.hardware]: pick(workflow, RESULT_KEYS) } };
    }
    for (const [name, { protect, late = false, inventory, ...args }] of Object.entries(program.pools ?? {})) {
      if (late !== isLate) continue;
      const pool = new tink.MachinePool(name, { inventory: inventories[inventory], ...args }, { protect });
      results[name] = pick(pool, ["machines", "error"]);
    }
  };
  rollouts(false);
  if (JSON.stringify(program).includes('"late":true')) {
    await Promise.all(Object.values(results).map((result) => (pulumi.output(result) as any).promise(true)));
    await sleep(10);
    rollouts(true);
  }
  return results;
}

/** A stack whose program is plain data. */
export class Stack extends Engine {
  constructor(kubeconfig: string, name = `stack-${++stacks}`) {
    super(kubeconfig, name);
  }

  /** The results by rollout and machine. A pool's also has its `refusal`. */
  async up(program: Program, options: Options = {}) {
    const results = await this.run(() => declare(structuredClone(program)), options);
    return mapValues<any, Record<string, tink.RunResult> & { refusal?: any }>(
      options.preview ? {} : results,
      ({ machines, error }) => Object.defineProperty(machines ?? {}, "refusal", { value: error ?? "" }),
    );
  }
}
