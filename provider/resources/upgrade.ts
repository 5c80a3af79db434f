import { describeProblem, InputError, messageOf } from "../../model/common/problems";
import { readStored } from "../../model/rollout/report";
import { WorkflowObject } from "../../model/tinkerbell/kubernetes";
import { Deployment } from "../../model/upgrade/layout";
import { Crd, CRD_PLURALS, crdName } from "../../model/upgrade/release";
import { Installation, planUpgrade, UpgradePlan } from "../../model/upgrade/upgrade";
import { decode, encode, isUnknown, Json, UNKNOWN, UpgradeInputs } from "../../protocol";
import { upgradePlanSchema } from "../../protocol/stored";
import { Client, hasStatus } from "../kube/client";
import { pathOf } from "../kube/store";
import { Command, randomId } from "../runtime/command";
import { failures, Resource } from "../runtime/resource";

type Stored = Pick<UpgradeInputs, "target" | "plan">;

const storedOf = ({ target, plan }: UpgradeInputs): Stored => ({ target, plan });

/** A resource that does `work` whenever the target or the plan has changed, and undoes nothing. */
export function onChange(
  work: (inputs: UpgradeInputs) => Promise<void>,
): Omit<Resource<UpgradeInputs, Stored>, "check"> {
  const apply = async (inputs: UpgradeInputs): Promise<Stored> => {
    await work(inputs);
    return storedOf(inputs);
  };
  return {
    diff: async (_id, olds, news) => ({ changes: olds.target !== news.target || olds.plan !== news.plan }),
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await apply(news) }),
  };
}

export function deploymentsPath(namespace?: string): string {
  return `/apis/apps/v1${namespace ? `/namespaces/${namespace}` : ""}/deployments`;
}

/** Nothing if the cluster has no Tinkerbell. */
async function readInstallation(client: Client, namespace?: string): Promise<Installation | undefined> {
  const [hardware, templates, workflows] = await Promise.all(
    CRD_PLURALS.map((plural) =>
      client.find<Crd>(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crdName(plural)}`),
    ),
  );
  if (!hardware || !templates || !workflows) return undefined;
  const list = async <T>(path: string): Promise<T[]> => (await client.request<{ items: T[] }>("GET", path)).items;
  return {
    crds: { hardware, templates, workflows },
    deployments: await list<Deployment>(deploymentsPath(namespace)),
    workflows: await list<WorkflowObject>(pathOf("Workflow")),
  };
}

/**
 * Finds the installation, and refuses before anything changes. `check` adds the plan to the inputs, because a preview
 * gives the program a resource's inputs and none of its outputs.
 */
export function upgradeSurvey(command: Command): Resource<UpgradeInputs, Stored> {
  async function survey(inputs: UpgradeInputs, earlier?: Json<UpgradePlan>): Promise<Json<UpgradePlan>> {
    const { preview } = command.program.contextOf("UpgradeSurvey", inputs.owner);
    const notYet = async (reason: string): Promise<Json<UpgradePlan>> => {
      if (!preview) throw new InputError([{ message: reason }]);
      await command.say(
        "UpgradeSurvey",
        inputs.owner,
        "warning",
        `the upgrade cannot be checked until the \`up\`: ${reason}`,
      );
      return earlier ?? (UNKNOWN as Json<UpgradePlan>);
    };
    if (isUnknown(inputs.connection, inputs.target)) return notYet("the cluster or some arguments are not known");
    const target = decode(inputs.target);
    try {
      const installation = await readInstallation(command.shared(inputs.connection).store.client, target.namespace);
      if (!installation) return await notYet("the cluster has no Tinkerbell to upgrade");
      return encode(planUpgrade(target, installation, earlier ? readStored(earlier, upgradePlanSchema) : undefined));
    } catch (error) {
      if (hasStatus(error, 0)) return notYet(messageOf(error));
      throw error;
    }
  }

  return {
    ...onChange(async () => undefined),
    async check(olds, news) {
      const inputs = command.admit("UpgradeSurvey", news);
      try {
        return { inputs: { ...inputs, plan: await survey(inputs, isUnknown(olds.plan) ? undefined : olds.plan) } };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return { inputs, failures: failures(error.problems.map(describeProblem)) };
      }
    },
  };
}
