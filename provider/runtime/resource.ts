import { plain } from "../../model/common/json";
import { messageOf } from "../../model/common/problems";
import { CommonInputs, ResourceType } from "../../protocol";
import { Command } from "./command";

/** A dynamic resource, as Pulumi calls it. None ever asks to be replaced. */
export interface Resource<Inputs, Outputs> {
  /** `olds` is empty for a resource that does not exist yet. */
  check(
    olds: Partial<Inputs>,
    news: Inputs,
  ): Promise<{ inputs: Inputs; failures?: { property: string; reason: string }[] }>;
  diff(id: string, olds: Outputs, news: Inputs): Promise<{ changes: boolean }>;
  create(inputs: Inputs): Promise<{ id: string; outs: Outputs }>;
  update(id: string, olds: Outputs, news: Inputs): Promise<{ outs: Outputs }>;
  read?(id: string, olds: Outputs): Promise<{ id: string; props: Outputs }>;
  delete?(id: string, olds: Outputs): Promise<void>;
}

export function failures(reasons: string[]): { property: string; reason: string }[] {
  return reasons.map((reason) => ({ property: "", reason }));
}

/** `check` and `diff` from one `review`, which tells a preview what will happen, and says whether anything will. */
export function reviewed<I extends CommonInputs, O>(
  command: Command,
  type: ResourceType,
  review: (inputs: I, olds?: O) => Promise<boolean>,
): Pick<Resource<I, O>, "check" | "diff"> {
  return {
    async check(olds, news) {
      const inputs = command.admit(type, news);
      // For a resource that exists, `diff` follows, and has the state.
      if (!olds.owner && command.program.contextOf(type, inputs.owner).preview)
        await review(command.identified(inputs));
      return { inputs };
    },
    diff: async (_id, olds, news) => ({
      changes: !command.program.isRefreshing(type, news.owner) && (await review(command.identified(news), olds)),
    }),
  };
}

/** Results become plain JSON, which Pulumi needs, and errors one line of text without secrets or a stack. */
export function guarded<I, O>(command: Command, resource: Resource<I, O>): Resource<I, O> {
  const guard =
    (method: (...args: unknown[]) => Promise<unknown>) =>
    async (...args: unknown[]): Promise<unknown> => {
      try {
        const result = await method(...args);
        return result && plain(result);
      } catch (error) {
        throw Object.assign(new Error(command.redact(messageOf(error))), { stack: "" });
      }
    };
  const methods = Object.entries(resource).map(([name, method]) => [name, guard(method)]);
  return Object.fromEntries(methods) as Resource<I, O>;
}

/** Like `Promise.all`, but nothing is still running when it fails. */
export async function allDone<T>(tasks: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
