import { announce } from "../model/announcement";
import { nodeNameOf } from "../model/cluster/kubeadm";
import { fingerprintOf, Pki } from "../model/cluster/pki";
import { markOf, NodeRole } from "../model/cluster/role";
import { clusterProblems } from "../model/cluster/safety";
import { formersOf } from "../model/hand-over";
import { addressOf } from "../model/hardware";
import { canonical, mapValues } from "../model/json";
import { keyOf } from "../model/kubernetes";
import { expectedRecord, hasWork, reportAtRest } from "../model/member-plan";
import { memorySchema, NO_MEMORY } from "../model/memory";
import { describeOwner, localNameOf, stackIdOf, withStackId } from "../model/owner";
import { describeProblem, listLines } from "../model/problems";
import { differsFrom, withRecord } from "../model/record";
import { essenceOf, readReport, readStored, Report } from "../model/report";
import { Rollout } from "../model/rollout";
import { planRollout, RolloutPlan, writesOf } from "../model/rollout-plan";
import { Selection, Settings } from "../model/rollout-spec";
import { staleness } from "../model/staleness";
import { World } from "../model/world";
import { commandHooks } from "./lifecycle";
import { nodeLifecycle } from "./node-lifecycle";
import { Resource, reviewed } from "./resource";
import { roll } from "./roll";
import { beforeRelease, Deletion } from "./rollout-delete";
import { lookForSystems, Presence } from "./serving";
import { isUnknown, randomId, Session, Site } from "./session";
import { RolloutInputs, RolloutOutputs } from "./stub";
import { openWorkplace, PLANNING_KINDS, Workplace } from "./workplace";

/** Lets the rest of a preview see the machines as this rollout will leave them. */
function foresee(site: Site, { members, outsiders }: RolloutPlan): void {
  const expected = [...members.map((member) => ({ ...member, record: expectedRecord(member) })), ...outsiders];
  for (const { hardware, name, record } of expected.filter((each) => differsFrom(each.hardware, each.record)))
    site.foresight.expect("Hardware", hardware.metadata.namespace, name, withRecord(hardware, record));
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

/** What a rollout's state holds. */
function storedBy(owner: string, olds: RolloutOutputs | undefined): Pick<Rollout, "reports" | "memory"> {
  return {
    reports: mapValues(olds?.reports ?? {}, (text) => readReport(text, owner)),
    memory: olds?.memory ? readStored(olds.memory, memorySchema) : NO_MEMORY,
  };
}

/** What `delete` needs, which gets only the outputs. */
function deletionOf(
  { owner, connection, lease }: RolloutInputs,
  { namespace, onRelease }: Settings,
): Omit<RolloutOutputs, "reports" | "refusal" | "key" | "memory"> {
  return { connection, deletion: JSON.stringify({ owner, lease, namespace, wipes: onRelease.template !== undefined }) };
}

/** Brings a set of machines to "has run this". It returns its results, failed or not; the Verdict fails the update. */
export function rollout(session: Session): Resource<RolloutInputs, RolloutOutputs> {
  function rolloutOf(inputs: RolloutInputs, olds?: RolloutOutputs): Rollout {
    const { owner } = inputs;
    const { protect, preview, siblings = [], sources = [] } = session.contextOf("Rollout", owner);
    const settings = { ...(JSON.parse(inputs.settings) as Settings), node: nodeOf(inputs)?.mark };
    const inThisStack = (name: string): string => withStackId(name, stackIdOf(owner));
    const located = (selection: Selection): Selection => ({
      ...selection,
      inventory: selection.inventory && inThisStack(selection.inventory),
    });
    const selection = located(JSON.parse(inputs.selection) as Selection);
    const site = session.site(inputs.connection);
    return {
      owner,
      // Two leases that a preview does not know yet are not the same one.
      lease: isUnknown(inputs.lease) ? randomId() : inputs.lease,
      selection,
      settings,
      ...storedBy(owner, olds),
      key: olds?.key,
      protect,
      siblings: siblings.map((other) => ({ owner: inThisStack(other.owner), selection: located(other.selection) })),
      namedInAdopt: new Set(
        [selection, ...siblings.map((other) => other.selection)].flatMap(({ namespace, adopt }) =>
          namespace === settings.namespace ? adopt : [],
        ),
      ),
      declaredNames: session.declaredNames,
      isDeclared: session.isDeclared,
      isProtected: (other, claim) => session.protects(other, owner) ?? claim.protect === true,
      leftBy: (name) => site.leaving.get(`${settings.namespace}/${name}`),
      isServing: () => false,
      ...staleness(
        sources.map((each) => ({ ...each, owner: inThisStack(each.owner) })),
        settings.namespace,
      ),
      upgradeIsDue: preview && session.declaredKinds.has("TinkerbellUpgrade"),
    };
  }

  /** Plans, after dialling the machines that the plan would install on no word of the user's. */
  async function planAround(place: Workplace | Pick<Workplace, "site" | "world">, ours: Rollout): Promise<RolloutPlan> {
    const { site, world } = place;
    const planWith = (...counted: Presence[]): RolloutPlan => {
      const isServing = (name: string): boolean =>
        counted.includes(site.presence.get(`${ours.settings.namespace}/${name}`) ?? "nobody");
      return planRollout({ ...ours, isServing }, world, site.now());
    };
    const sure: Presence[] = "clock" in place ? ["serving"] : ["serving", "likely"];
    const first = planWith(...sure);
    const { chosen, spare } = first.unasked;
    const isNews = await lookForSystems(place, chosen);
    const unconfirmed = (): string[] =>
      chosen.flatMap((hardware) =>
        site.presence.get(keyOf(hardware)) === "unconfirmed" ? hardware.metadata.name : [],
      );
    if (!isNews && unconfirmed().length === 0) return first;
    // Others may take the place of one that serves, and are dialled all at once.
    await lookForSystems(place, spare);
    const cautious = planWith(...sure, "unconfirmed");
    const plan = cautious.problems.length > 0 ? planWith(...sure) : cautious;
    const message =
      "shows an SSH banner. Unless its BMC says that it is off, the `up` leaves it alone until `adopt` or `overwrite` names it";
    plan.warnings.push(...unconfirmed().map((subject) => ({ subject, message })));
    return plan;
  }

  async function plan(
    place: Workplace | Pick<Workplace, "site" | "world">,
    inputs: RolloutInputs,
    ours: Rollout,
  ): Promise<RolloutPlan> {
    const { site, world } = place;
    const result = await planAround(place, ours);
    session.unplanned.delete(localNameOf(ours.owner));
    for (const { hardware } of result.leaving) site.leaving.set(keyOf(hardware), ours.owner);
    const node = nodeOf(inputs);
    if (node) result.problems.push(...clusterProblems(node.role, ours, result, world, node.mark.ca));
    if (node?.pki) session.clusters.set(node.mark.ca, { role: node.role, pki: node.pki });
    for (const { hardware, record, decision } of result.members) {
      const isContested = decision.action === "refuse" && formersOf(record, ours.owner, ours).length > 0;
      if (isContested && record.claims[ours.owner]?.status !== "heir") site.contested.set(keyOf(hardware), ours.owner);
    }
    return result;
  }

  /** Whether an `up` would change anything, on the cluster or in the state. */
  function hasChanges(planned: RolloutPlan, inputs: RolloutInputs, olds: RolloutOutputs | undefined): boolean {
    const { rollout: ours, world } = planned.facts;
    const { members, problems, leaving, inUse } = planned;
    if (!world.dialect || !olds || olds.refusal || problems.length + leaving.length + writesOf(planned).length > 0)
      return true;
    const { connection, deletion } = deletionOf(inputs, ours.settings);
    const known = ours.memory.inUse;
    const reports = Object.fromEntries(members.map((member) => [member.name, reportAtRest(member)]));
    return (
      connection !== olds.connection ||
      deletion !== olds.deletion ||
      members.some((member) => hasWork(member, ours)) ||
      Object.keys(inUse).some((mac) => !known[mac]) ||
      canonical(mapValues(withNodes(reports, ours, world), essenceOf)) !== canonical(mapValues(ours.reports, essenceOf))
    );
  }

  /** Says what will happen, and whether anything will. */
  async function review(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<boolean> {
    const { owner } = inputs;
    const { preview } = session.contextOf("Rollout", owner);
    if (isUnknown(inputs.selection, inputs.settings, inputs.node)) {
      session.unplanned.delete(localNameOf(owner));
      session.hasUnknownRollout = true;
      const message = "its machines may run or be released: some arguments are not known until the `up`";
      await session.say("Rollout", owner, "warning", message);
      return true;
    }
    const ours = rolloutOf(inputs, olds);
    const site = session.site(inputs.connection);
    const world = await site.view(PLANNING_KINDS, [ours.settings.namespace], preview);
    const planned = await plan({ site, world }, inputs, ours);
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
    if (planned.problems.length === 0) {
      await Promise.all([
        ...notes.map((note) => session.say("Rollout", owner, "info", note)),
        ...warnings.map((warning) => session.say("Rollout", owner, "warning", warning)),
      ]);
    }
    const changes = hasChanges(planned, inputs, olds);
    if (preview) foresee(site, planned);
    return changes;
  }

  async function apply(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<RolloutOutputs> {
    const key = olds?.key ?? randomId(16);
    const ours = { ...rolloutOf(inputs, olds), key };
    const { place, track } = await openWorkplace(session, "Rollout", inputs, ours.settings);
    const node = nodeOf(inputs);
    if (node?.pki) session.keepSecret([node.pki.token]);
    const lifecycle = node?.pki
      ? nodeLifecycle(node.role, node.pki, place, ours.settings)
      : commandHooks(ours.settings.hooks, place);
    const planner = async (): Promise<RolloutPlan> => {
      const planned = await plan(place, inputs, ours);
      // A rollout that exists has said these in its `diff`.
      const early = olds ? [] : planned.members.flatMap(({ name, warning }) => (warning ? `${name}: ${warning}` : []));
      if (early.length > 0) await place.warn(listLines(early));
      return planned;
    };
    const { reports, memory, refusal } = await roll(place, lifecycle, track, inputs.blockedBy, planner);
    return {
      ...deletionOf(inputs, ours.settings),
      reports: mapValues(withNodes(reports, ours, place.world), (report) => JSON.stringify(report)),
      memory: JSON.stringify(memory),
      refusal,
      key,
    };
  }

  return {
    ...reviewed(session, "Rollout", review),
    create: async (inputs) => ({ id: randomId(), outs: await apply(session.identified(inputs)) }),
    update: async (_id, olds, news) => ({ outs: await apply(session.identified(news), olds) }),
    async delete(_id, olds) {
      // 0.2.0 stored too little for this. Its Lease checks what it can.
      if (olds.connection === undefined || olds.deletion === undefined) return;
      const deletion = JSON.parse(olds.deletion) as Deletion;
      if (session.isDeclared(deletion.owner)) return;
      await beforeRelease(session, olds.connection, deletion, storedBy(deletion.owner, olds));
    },
  };
}
