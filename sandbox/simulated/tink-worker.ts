import { Action } from "./disk";
import { Protocol } from "./workflow-service";

const STATE = { pending: 0, running: 1, failure: 2, timeout: 3, success: 4 };

const CONTEXTS = { name: "GetWorkflowContexts", request: "Id", response: "Context" };
const ACTIONS = { name: "GetWorkflowActions", request: "Id", response: "Actions" };

interface Context {
  workflow: string;
  index: number;
  state: number;
}

interface Step extends Omit<Action, "isFirst" | "isLast"> {
  task: string;
  worker: string;
}

/** The protocol of tink-worker, up to tink v0.12. */
export const tinkWorker: Protocol = {
  messages: `
    message Nothing {}
    message Id { optional string id = 1; }
    message Context { optional string workflow = 1; optional int64 index = 5; optional int32 state = 6; }
    message Actions { repeated Step steps = 1; }
    message Step {
      optional string task = 1; optional string name = 2; optional string image = 3; optional int64 timeout = 4;
      repeated string command = 5; optional string worker = 8; repeated string environment = 10;
    }
    message Report {
      optional string workflow = 1; optional string task = 2; optional string action = 3; optional int32 state = 4;
      optional string worker = 8;
    }`,

  session(service, machine, worker, inInstaller) {
    // We poll so quickly that the server's cache may still show an action as running after we have ended it.
    const ended = new Set<string>();

    async function work({ workflow, index: first, state }: Context): Promise<void> {
      const isResumed = state === STATE.running && !ended.has(`${workflow}/${first}`);
      if (state !== STATE.pending && !isResumed) return;
      const [answer] = await service.call<{ steps: Step[] }>(ACTIONS, { id: workflow }, inInstaller);
      const steps = answer?.steps ?? [];
      for (const [index, step] of [...steps.entries()].slice(first)) {
        if (step.worker !== worker) return;
        const subject = { workflow, worker, task: step.task, action: step.name };
        if (index > first || !isResumed) await service.report({ ...subject, state: STATE.running }, inInstaller);
        const position = { isFirst: index === 0, isLast: index === steps.length - 1 };
        const outcome = await machine.perform({ ...step, ...position }, inInstaller);
        await service.report({ ...subject, state: STATE[outcome] }, inInstaller);
        ended.add(`${workflow}/${index}`);
        if (outcome !== "success") return;
      }
    }

    return async () => {
      for (const context of await service.call<Context>(CONTEXTS, { id: worker }, inInstaller)) await work(context);
    };
  },
};
