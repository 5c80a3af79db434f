import { Owner, sameStack, withStackId } from "../../model/common/owner";
import { freed } from "../../model/record/claims";
import { recordOf, withRecord } from "../../model/record/record";
import { Command, randomId } from "../runtime/command";
import { allDone, Resource } from "../runtime/resource";

export interface StackIdInputs {
  owner: Owner;
}

/**
 * Its id tells this state from any other of the same name. All our other resources depend on it, so it goes last, and
 * its deletion frees the machines that the stack had installed and let go.
 */
export function stackId(command: Command): Resource<StackIdInputs, StackIdInputs> {
  return {
    check: async (_olds, news) => ({ inputs: news }),
    diff: async (_id, olds, news) => ({ changes: olds.owner !== news.owner }),
    create: async ({ owner }) => ({ id: randomId(4), outs: { owner } }),
    update: async (_id, _olds, { owner }) => ({ outs: { owner } }),
    async delete(id, olds) {
      const stack = withStackId(olds.owner, id);
      for (const shared of command.program.isRunning ? [] : command.allClusters()) {
        const kube = await shared.view(["Hardware"], [...shared.namespaces]);
        const ours = [...shared.namespaces]
          .flatMap((namespace) => kube.list("Hardware", namespace))
          .filter((hardware) => Object.keys(recordOf(hardware).claims).some((owner) => sameStack(owner, stack)));
        await allDone(
          ours.map(({ metadata }) =>
            shared.store.change(["Hardware", metadata.namespace, metadata.name], (live) => {
              const record = live && freed(recordOf(live), stack);
              return live && record && record !== recordOf(live) ? withRecord(live, record) : live;
            }),
          ),
        );
      }
    },
  };
}
