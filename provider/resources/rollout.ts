import { nodeNameOf } from "../../model/cluster/kubeadm";
import { fingerprintOf, Pki, pkiSchema } from "../../model/cluster/pki";
import { markOf, NodeRole } from "../../model/cluster/role";
import { clusterProblems } from "../../model/cluster/safety";
import { canonical, mapValues } from "../../model/common/json";
import { describeOwner, localNameOf, stackIdOf, withStackId } from "../../model/common/owner";
import { describeProblem, listLines, someNames } from "../../model/common/problems";
import { differsFrom, withRecord } from "../../model/record/record";
import { expectedRecord, hasWork, reportAtRest } from "../../model/rollout/member-plan";
import { memorySchema, NO_MEMORY } from "../../model/rollout/memory";
import { planRollout, RolloutPlan, waitingRuns, writesOf } from "../../model/rollout/plan";
import { previewMessages } from "../../model/rollout/preview";
import { essenceOf, readReport, readStored, Report } from "../../model/rollout/report";
import { Rollout } from "../../model/rollout/rollout";
import { staleness } from "../../model/rollout/staleness";
import { formersOf } from "../../model/run/hand-over";
import { Selection, Settings } from "../../model/settings/rollout-spec";
import { addressOf } from "../../model/tinkerbell/hardware";
import { KubeView } from "../../model/tinkerbell/kube-view";
import { keyOf } from "../../model/tinkerbell/kubernetes";
import { decode, encode, isUnknown, RolloutInputs, RolloutOutputs } from "../../protocol";
import { deletionSchema } from "../../protocol/stored";
import { lookForSystems } from "../bmc/serving";
import { nodeLifecycle } from "../cluster/node-lifecycle";
import { beforeRelease } from "../rollout/deletion";
import { commandHooks } from "../rollout/lifecycle";
import { schedule } from "../rollout/scheduler";
import { Command, randomId } from "../runtime/command";
import { openEnvironment, PLANNING_KINDS, RunEnvironment } from "../runtime/environment";
import { Resource, reviewed } from "../runtime/resource";
import { Presence, SharedState } from "../runtime/shared-state";

/** Lets the rest of a preview see the machines as this rollout will leave them. */
function expectOutcome(shared: SharedState, { members, outsiders }: RolloutPlan): void {
  const expected = [...members.map((member) => ({ ...member, record: expectedRecord(member) })), ...outsiders];
  for (const { hardware, name, record } of expected.filter((each) => differsFrom(each.hardware, each.record)))
    shared.expected.expect("Hardware", hardware.metadata.namespace, name, withRecord(hardware, record));
}

/** What a Cluster adds to its pools. A preview cannot know a PKI that is yet to be made. */
function nodeOf({
  node,
  pki,
}: RolloutInputs): { role: NodeRole; pki?: Pki; mark: NonNullable<Settings["node"]> } | undefined {
  if (node === undefined || pki === undefined) return undefined;
  const role = decode(node);
  const known = isUnknown(pki) ? undefined : readStored(pki, pkiSchema);
  return { role, pki: known, mark: markOf(role, known ? fingerprintOf(known) : "new") };
}

function withNodes(reports: Record<string, Report>, { settings }: Rollout, kube: KubeView): Record<string, Report> {
  return mapValues(reports, (report, name) => {
    const hardware = settings.node && kube.get("Hardware", settings.namespace, name);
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
  return { connection, deletion: encode({ owner, lease, namespace, wipes: onRelease.template !== undefined }) };
}

/** Brings a set of machines to "has run this". It returns its results, failed or not; the Verdict fails the update. */
export function rollout(command: Command): Resource<RolloutInputs, RolloutOutputs> {
  function rolloutOf(inputs: RolloutInputs, olds?: RolloutOutputs): Rollout {
    const { owner } = inputs;
    const { protect, preview, siblings = [], sources = [] } = command.program.contextOf("Rollout", owner);
    const settings = { ...decode(inputs.settings), node: nodeOf(inputs)?.mark };
    const inThisStack = (name: string): string => withStackId(name, stackIdOf(owner));
    const located = (selection: Selection): Selection => ({
      ...selection,
      inventory: selection.inventory && inThisStack(selection.inventory),
    });
    const selection = located(decode(inputs.selection));
    const shared = command.shared(inputs.connection);
    const forgotten = shared.notes.forgotten.get(settings.namespace);
    return {
      owner,
      // Two leases that a preview does not know yet are not the same one.
      lease: isUnknown(inputs.lease) ? randomId() : inputs.lease,
      selection,
      settings,
      ...storedBy(owner, olds),
      ...(!olds && forgotten && { memory: { ...NO_MEMORY, forgotten: [...forgotten] } }),
      key: olds?.key,
      protect,
      siblings: siblings.map((other) => ({ owner: inThisStack(other.owner), selection: located(other.selection) })),
      namedInAdopt: new Set(
        [selection, ...siblings.map((other) => other.selection)].flatMap(({ namespace, adopt }) =>
          namespace === settings.namespace ? adopt : [],
        ),
      ),
      declaredNames: command.program.names,
      isDeclared: command.program.declares,
      isProtected: (other, claim) => command.program.protects(other, owner) ?? claim.protect === true,
      leftBy: (name) => shared.notes.leaving.get(`${settings.namespace}/${name}`),
      isServing: () => false,
      ...staleness(
        sources.map((each) => ({ ...each, owner: inThisStack(each.owner) })),
        settings.namespace,
      ),
      upgradeIsDue: preview && command.program.kinds.has("TinkerbellUpgrade"),
    };
  }

  /** Plans, after dialling the machines that the plan would install on no word of the user's. */
  async function planAround(
    env: RunEnvironment | Pick<RunEnvironment, "shared" | "kube">,
    ours: Rollout,
  ): Promise<RolloutPlan> {
    const { shared, kube } = env;
    const planWith = (...counted: Presence[]): RolloutPlan => {
      const isServing = (name: string): boolean =>
        counted.includes(shared.presence.get(`${ours.settings.namespace}/${name}`) ?? "nobody");
      return planRollout({ ...ours, isServing }, kube, shared.now());
    };
    const sure: Presence[] = "clock" in env ? ["serving"] : ["serving", "likely"];
    const first = planWith(...sure);
    const { chosen, spare } = first.unasked;
    const isNews = await lookForSystems(env, chosen);
    const unconfirmed = (): string[] =>
      chosen.flatMap((hardware) =>
        shared.presence.get(keyOf(hardware)) === "unconfirmed" ? hardware.metadata.name : [],
      );
    if (!isNews && unconfirmed().length === 0) return first;
    // Others may take the place of one that serves, and are dialled all at once.
    await lookForSystems(env, spare);
    const cautious = planWith(...sure, "unconfirmed");
    const plan = cautious.problems.length > 0 ? planWith(...sure) : cautious;
    const message =
      "shows an SSH banner. Unless its BMC says that it is off, the `up` leaves it alone until `adopt` or `overwrite` names it";
    plan.warnings.push(...unconfirmed().map((subject) => ({ subject, message })));
    return plan;
  }

  async function plan(
    env: RunEnvironment | Pick<RunEnvironment, "shared" | "kube">,
    inputs: RolloutInputs,
    ours: Rollout,
  ): Promise<RolloutPlan> {
    const { shared, kube } = env;
    const result = await planAround(env, ours);
    command.notes.planned.add(localNameOf(ours.owner));
    for (const { hardware } of result.leaving) shared.notes.leaving.set(keyOf(hardware), ours.owner);
    const node = nodeOf(inputs);
    if (node) result.problems.push(...clusterProblems(node.role, ours, result, kube, node.mark.ca));
    if (node?.pki) command.notes.clusters.set(node.mark.ca, { role: node.role, pki: node.pki });
    for (const { hardware, record, decision } of result.members) {
      const isContested = decision.action === "refuse" && formersOf(record, ours.owner, ours).length > 0;
      if (isContested && record.claims[ours.owner]?.status !== "heir")
        shared.notes.contested.set(keyOf(hardware), ours.owner);
    }
    return result;
  }

  /** Whether an `up` would change anything, on the cluster or in the state. */
  function hasChanges(planned: RolloutPlan, inputs: RolloutInputs, olds: RolloutOutputs | undefined): boolean {
    const { rollout: ours, kube } = planned.facts;
    const { members, problems, leaving, inUse } = planned;
    if (!kube.dialect || !olds || olds.refusal || problems.length + leaving.length + writesOf(planned).length > 0)
      return true;
    const { connection, deletion } = deletionOf(inputs, ours.settings);
    const known = ours.memory.inUse;
    const reports = Object.fromEntries(members.map((member) => [member.name, reportAtRest(member)]));
    return (
      connection !== olds.connection ||
      deletion !== olds.deletion ||
      members.some((member) => hasWork(member, ours)) ||
      Object.keys(inUse).some((mac) => !known[mac]) ||
      canonical(mapValues(withNodes(reports, ours, kube), essenceOf)) !== canonical(mapValues(ours.reports, essenceOf))
    );
  }

  /** Says what will happen, and whether anything will. */
  async function review(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<boolean> {
    const { owner } = inputs;
    const { preview } = command.program.contextOf("Rollout", owner);
    if (isUnknown(inputs.selection, inputs.settings, inputs.node)) {
      command.notes.planned.add(localNameOf(owner));
      command.notes.hasUnknownRollout = true;
      const message = "its machines may run or be released: some arguments are not known until the `up`";
      await command.say("Rollout", owner, "warning", message);
      return true;
    }
    const ours = rolloutOf(inputs, olds);
    const shared = command.shared(inputs.connection);
    const kube = await shared.view(PLANNING_KINDS, [ours.settings.namespace], preview);
    const planned = await plan({ shared, kube }, inputs, ours);
    const { notes, warnings } = previewMessages(ours, planned, kube.dialect !== undefined);
    if (preview && !kube.dialect) {
      warnings.push(
        `which machines will run cannot be told for certain: ${shared.unreachable ?? "some Hardware or Templates are not known yet"}`,
      );
    }
    if (preview && planned.problems.length > 0) {
      const refusal = listLines(planned.problems.map(describeProblem));
      const waiting = waitingRuns(planned).map(({ name }) => name);
      // A preview that fails would keep the `up` from starting, and leave those runs free to begin.
      if (waiting.length === 0) command.notes.refusals.push(`${describeOwner(owner)}: ${refusal}`);
      else {
        const message = `the \`up\` will call off the waiting run on ${someNames(waiting, 20)}, and then fail: ${refusal}`;
        await command.say("Rollout", owner, "warning", message);
      }
      return true;
    }
    if (planned.problems.length === 0) {
      await Promise.all([
        ...notes.map((note) => command.say("Rollout", owner, "info", note)),
        ...warnings.map((warning) => command.say("Rollout", owner, "warning", warning)),
      ]);
    }
    const changes = hasChanges(planned, inputs, olds);
    if (preview) expectOutcome(shared, planned);
    return changes;
  }

  async function apply(inputs: RolloutInputs, olds?: RolloutOutputs): Promise<RolloutOutputs> {
    const key = olds?.key ?? randomId(16);
    const ours = { ...rolloutOf(inputs, olds), key };
    const { env, track } = await openEnvironment(command, "Rollout", inputs, ours.settings);
    const node = nodeOf(inputs);
    if (node?.pki) command.keepSecret([node.pki.token]);
    const lifecycle = node?.pki
      ? nodeLifecycle(node.role, node.pki, env, ours.settings)
      : commandHooks(ours.settings.hooks, env);
    const planner = async (): Promise<RolloutPlan> => {
      const planned = await plan(env, inputs, ours);
      // A rollout that exists has said these in its `diff`.
      const early = olds ? [] : planned.members.flatMap(({ name, warning }) => (warning ? `${name}: ${warning}` : []));
      if (early.length > 0) await env.warn(listLines(early));
      return planned;
    };
    const { reports, memory, refusal } = await schedule(env, lifecycle, track, inputs.blockedBy, planner);
    return {
      ...deletionOf(inputs, ours.settings),
      reports: mapValues(withNodes(reports, ours, env.kube), (report) => encode(report)),
      memory: encode(memory),
      refusal,
      key,
    };
  }

  return {
    ...reviewed(command, "Rollout", review),
    create: async (inputs) => ({ id: randomId(), outs: await apply(command.identified(inputs)) }),
    update: async (_id, olds, news) => ({ outs: await apply(command.identified(news), olds) }),
    async delete(_id, olds) {
      // 0.2.0 stored too little for this. Its Lease checks what it can.
      if (olds.connection === undefined || olds.deletion === undefined) return;
      const deletion = readStored(olds.deletion, deletionSchema);
      if (command.program.declares(deletion.owner)) return;
      await beforeRelease(command, olds.connection, deletion, storedBy(deletion.owner, olds));
    },
  };
}
