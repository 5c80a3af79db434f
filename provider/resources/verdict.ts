import { VerdictInputs } from "../../protocol";
import { Command, randomId } from "../runtime/command";
import { failures, Resource } from "../runtime/resource";
import { previewRemovals } from "./removals";

/** Fails the update after the Rollout has returned, so that the stack's outputs still say what happened. */
export function verdict(command: Command): Resource<VerdictInputs, object> {
  const pass = ({ failure }: VerdictInputs): object => {
    if (failure) throw new Error(failure);
    return {};
  };
  return {
    async check(_olds, news) {
      if (news.stop) return { inputs: news, failures: failures(["the program has the mistakes shown above"]) };
      const inputs = command.admit("Verdict", news);
      await previewRemovals(command, "Verdict", command.identified(news).owner);
      return { inputs, failures: failures(command.notes.refusals.splice(0).map((refusal) => command.redact(refusal))) };
    },
    diff: async (_id, _olds, news) => ({ changes: news.failure !== "" }),
    create: async (inputs) => ({ id: randomId(), outs: pass(inputs) }),
    update: async (_id, _olds, news) => ({ outs: pass(news) }),
  };
}
