import { announce } from "../model/announcement";
import { nodeNameOf } from "../model/cluster/kubeadm";
import { fingerprintOf, Pki } from "../model/cluster/pki";
import { markOf, NodeRole } from "../model/cluster/role";
import { clusterProblems } from "../model/cluster/safety";
import { addressOf } from "../model/hardware";
import { canonical, mapValues } from "../model/json";
import { keyOf } from "../model/kubernetes";
import { describeOwner, sameStack } from "../model/owner";
import { describeProblem, listLines } from "../model/problems";
import { entryOf, othersOf, recordOf, withEntry, withRecord } from "../model/record";
import { Report } from "../model/report";
import { planRollout, Rollout, RolloutPlan } from "../model/rollout-plan";
import { Selection, Settings } from "../model/rollout-spec";
import { timestamp } from "../model/outcome";
import { World } from "../model/world";
import { commandHooks } from "./lifecycle";
import { reportAtRest } from "./member";
import { nodeLifecycle } from "./node-lifecycle";
import { Resource, reviewed } from "./resource";
import { hasWork, roll } from "./roll";
import { isUnknown, randomId, Session, Site } from "./session";
import { RolloutInputs, RolloutOutputs } from "./stub";
import { openWorkplace, PLANNING_KINDS } from "./workplace";

/** Lets the rest of a preview see the machines that this rollout will take. */
function foresee(site: Site, { owner, lease }: Rollout, plan: RolloutPlan): void {
  for (const { hardware, record, decision, assignment, name } of plan.members) {
    if (decision.action === "refuse" || decision.action === "wait") continue;
    const entry = entryOf(record, owner) ?? { lease };
    const installed = withEntry({ ...record, run: undefined }, owner, {
      goal: assignment.goal,
      ...entry,
      success: { time: timestamp() },
    });
    if (decision.action !== "keep" || record !== recordOf(hardware))
      site.foresight.expect("Hardware", hardware.metadata.namespace, name, withRecord(hardware, installed));
  }
}

/** What a Cluster adds to its pools. A preview cannot know a PKI that is yet to be made. */
function nodeOf({
  node,
  pki,
}: RolloutInputs): { role: NodeRole; pki?: Pki; mark: NonNullable<Settings["node"]> } | undefined {
  if (node === undefined || pki === undefined) return undefined;
  const role = JSON.parse(node) as NodeRole;
  const known = isUnknown(pki) ? undefined : (JSON.parse(pki) as Pki);
  return { role, pki: known, mark: markOf(role, known ? fingerprintOf(known) : "new") };
}

function withNodes(reports: Record<string, Report>, { settings }: Rollout, world: World): Record<string, Report> {
  return mapValues(reports, (report, name) => {
    const hardware = settings.node && world.get("Hardware", settings.namespace, name);
    return hardware ? { ...report, node: { hostname: nodeNameOf(hardware), address: addressOf(hardware) } } : report;
  });
}

/** Brings a set of machines to "has run this". It returns its results, failed or not; the Verdict fails the update. */
export function rollout(session: Session): Resource<RolloutInputs, RolloutOutputs> {
  function rolloutOf(inputs: RolloutInputs, olds?: RolloutOutputs): Rollout {
    const { protect, preview, siblings = [] } = session.contextOf("Rollout", inputs.owner);
    const settings = { ...(JSON.parse(inputs.settings) as Settings), node: nodeOf(inputs)?.mark };
    const selection = JSON.parse(inputs.selection) as Selection;
    return {
      owner: inputs.owner,
      // Two leases that a preview does not know yet are not the same one.
      lease: isUnknown(inputs.lease) ? randomId() : inputs.lease,
      selection,
      settings,
      reports: mapValues(olds?.reports ?? {}, (text) => JSON.parse(text) as Report),
      key: olds?.key,
      protect,
      siblings,
      namedInAdopt: new Set(
        [selection, ...siblings.map((other) => other.selection)].flatMap(({ namespace, adopt }) =>
          namespace === settings.namespace ? adopt : [],
        ),
      ),
      declaredNames: session.declaredNames,
      isDeclared: session.isDeclared,
      leftBy: (name) => session.site(inputs.connection).leaving.get(`${settings.namespace}/${name}`),
      upgradeIsDue: preview && session.declaredKinds.has("TinkerbellUpgrade"),
    };
  }

  function plan(inputs: RolloutInputs, ours: Rollout, world: World): RolloutPlan {
    const result = planRollout(ours, world, Date.now());
    session.unplanned.delete(ours.owner);
    for (const hardware of result.leaving) session.site(inputs.connection).leaving.set(keyOf(hardware), ours.owner);
    const node = nodeOf(inputs);
    if (node) result.problems.push(...clusterProblems(node.role, ours, result, world, node.mark.ca));
    if (node?.pki) session.clusters.set(node.mark.ca, { role: node.role, pki: node.pki });
    for (const { hardware, name } of result.members) {
      const isHeir = othersOf(recordOf(hardware), ours.owner).some(
        ([other]) => sameStack(other, ours.owner) && !ours.isDeclared(other),
      );
      if (isHeir && !entryOf(recordOf(hardware), ours.owner))
        session.site(inputs.connection).inheritances.add(`${ours.settings.namespace}/${name}`);
    }
    return result;
  }

  /** Says what will happen, and whether anything will. */
  async function review(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<boolean> {
    const { owner } = inputs;
    const { preview } = session.contextOf("Rollout", owner);
    if (isUnknown(inputs.selection, inputs.settings, inputs.node)) {
      session.unplanned.delete(owner);
      session.hasUnknownRollout = true;
      await session.say(
        "Rollout",
        owner,
        "warning",
        "its machines may run or be released: some arguments are not known until the `up`",
      );
      return true;
    }
    const ours = rolloutOf(inputs, olds);
    const site = session.site(inputs.connection);
    const world = await site.view(PLANNING_KINDS, [ours.settings.namespace], preview);
    const planned = plan(inputs, ours, world);
    const { notes, warnings } = announce(ours, planned, world.dialect !== undefined);
    if (preview && !world.dialect) {
      warnings.push(
        `which machines will run cannot be told for certain: ${site.unreachable ?? "some Hardware or Templates are not known yet"}`,
      );
    }
    if (preview && planned.problems.length > 0) {
      session.refusals.push(`${describeOwner(owner)}: ${listLines(planned.problems.map(describeProblem))}`);
      return true;
    }
    if (preview) foresee(site, ours, planned);
    if (planned.problems.length === 0) {
      await Promise.all([
        ...notes.map((note) => session.say("Rollout", owner, "info", note)),
        ...warnings.map((warning) => session.say("Rollout", owner, "warning", warning)),
      ]);
    }
    if (
      !world.dialect ||
      olds?.refusal ||
      planned.problems.length + planned.leaving.length + planned.passedOver.length > 0
    )
      return true;
    const reports = Object.fromEntries(planned.members.map((member) => [member.name, reportAtRest(member, ours)]));
    return (
      planned.members.some((member) => hasWork(member, ours)) ||
      canonical(withNodes(reports, ours, world)) !== canonical(ours.reports)
    );
  }

  async function apply(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<RolloutOutputs> {
    const key = olds?.key ?? randomId(16);
    const ours = { ...rolloutOf(inputs, olds), key };
    const { place, track } = await openWorkplace(session, "Rollout", inputs, ours.settings);
    const node = nodeOf(inputs);
    if (node?.pki) session.keepSecret([node.pki.token]);
    const lifecycle = node?.pki
      ? nodeLifecycle(node.role, node.pki, place.world, ours.settings)
      : commandHooks(ours.settings.hooks);
    const { reports, refusal } = await roll(place, ours, lifecycle, track, inputs.blockedBy, () =>
      plan(inputs, ours, place.world),
    );
    return {
      reports: mapValues(withNodes(reports, ours, place.world), (report) => JSON.stringify(report)),
      refusal,
      key,
    };
  }

  return {
    ...reviewed(session, "Rollout", review),
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
  };
}
