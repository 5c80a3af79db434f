import { announceRemovals } from "./removals";
import { failures, Resource } from "./resource";
import { randomId, Session } from "./session";
import { VerdictInputs } from "./stub";

/** Fails the update after the Rollout has returned, so that the stack's outputs still say what happened. */
export function verdict(session: Session): Resource<VerdictInputs, object> {
  const pass = ({ failure }: VerdictInputs): object => {
    if (failure) throw new Error(failure);
    return {};
  };
  return {
    async check(_olds, news) {
      if (news.stop) return { inputs: news, failures: failures(["the program has the mistakes shown above"]) };
      const inputs = session.admit("Verdict", news);
      await announceRemovals(session, "Verdict", session.identified(news).owner);
      return { inputs, failures: failures(session.refusals.splice(0).map((refusal) => session.redact(refusal))) };
    },
    diff: async (_id, _olds, news) => ({ changes: news.failure !== "" }),
    create: async (inputs) => ({ id: randomId(), outs: pass(inputs) }),
    update: async (_id, _olds, news) => ({ outs: pass(news) }),
  };
}
