import { describeOwner, isNamesake, nameOf, Owner, sameStack } from "../common/owner";
import { asIfFinal, editClaim, handedOver, heirOf, withClaim } from "../record/claims";
import { howToName } from "../record/consent";
import { holdersOf, layerBy, layersInUse } from "../record/record";
import { Claim, Layer, MachineRecord } from "../record/schema";
import { hasSameActions, newRevision } from "../settings/install";
import { Neighbours, Situation } from "./situation";

/** The holders of this stack that have not been seen to be declared: a renamed resource's former names, perhaps. */
export function formersOf(record: MachineRecord, owner: Owner, { isDeclared }: Neighbours): [Owner, Claim][] {
  return holdersOf(record, owner).filter(([other]) => sameStack(owner, other) && !isDeclared(other));
}

/** Our claim under a state that was lost, or that is on another backend. */
export function namesakeOf({ claims }: MachineRecord, owner: Owner): [Owner, Claim] | undefined {
  if (claims[owner] && claims[owner].status !== "none") return undefined;
  return Object.entries(claims).find(
    ([other, { status }]) => isNamesake(other, owner) && (status === "held" || status === "released"),
  );
}

/** What keeps a layer from passing to another resource as it is. */
export function differenceFrom(layer: Layer, { install }: Situation): string | undefined {
  if (!hasSameActions(install, layer.install)) return "ran other actions";
  return newRevision(install, layer) && "had another `revision`";
}

export interface Claiming {
  /** With our claim, as far as we have one. */
  record: MachineRecord;
  /** Why the machine does not pass to us from what looks like our former self. */
  obstacle?: string;
  warning?: string;
}

function takenBack(situation: Situation, [former, claim]: [Owner, Claim], record: MachineRecord): Claiming {
  const { owner, protect } = situation;
  const layer = layerBy(record, former);
  const who = describeOwner(former, owner);
  const difference = claim.protect && !protect ? "is protected" : layer && differenceFrom(layer, situation);
  if (difference) return { record: situation.record, obstacle: `it is recorded for ${who}, which ${difference}` };
  const warning = `will be taken back from ${who}, as after a lost state. If that state is still in use, it loses the machine`;
  return { record: handedOver(record, former, owner), warning };
}

function inherited(situation: Situation, record: MachineRecord): Claiming | undefined {
  const { owner, after, isProtected } = situation;
  const candidates = formersOf(record, owner, situation).flatMap(([former, claim]) => {
    const layer = layerBy(record, former);
    if (!layer || after.includes(nameOf(former)) || ![undefined, owner].includes(heirOf(record, former))) return [];
    const difference = isProtected(former, claim) ? "is protected" : differenceFrom(layer, situation);
    return [{ former, difference, rank: difference ? 2 : Number(layer.install.digest !== situation.install.digest) }];
  });
  const [best] = candidates.sort((a, b) => a.rank - b.rank);
  if (!best) return undefined;
  const { former, difference } = best;
  if (!difference) return { record: editClaim(record, owner, { status: "heir", other: former }) };
  const obstacle = `this is no rename of ${describeOwner(former)}, which ${difference} (to run after that, add "${nameOf(former)}" to \`after\`)`;
  return { record: editClaim(record, owner, { status: "none", other: undefined }), obstacle };
}

/** Gives a resource the claim that it has by right: its own, that of a lost state, or a renamed resource's for now. */
export function claiming(situation: Situation): Claiming {
  const { owner, lease } = situation;
  const claim = situation.record.claims[owner];
  if (claim?.status === "displaced") return { record: situation.record };
  if (claim?.status === "held") {
    // A pool holds a machine while it finishes the run of its former name, whose layer only then appears.
    const late = layerBy(situation.record, owner) ? undefined : inherited(situation, situation.record);
    return late && !late.obstacle ? late : { record: situation.record };
  }
  if (claim && ["released", "deleted"].includes(claim.status) && layerBy(situation.record, owner)) {
    return { record: editClaim(situation.record, owner, { status: "held" }) };
  }
  const record = withClaim(situation.record, owner, { ...claim, lease, status: "none", other: undefined });
  const namesake = namesakeOf(record, owner);
  if (namesake) return takenBack(situation, namesake, record);
  return inherited(situation, record) ?? { record: claim ? record : situation.record };
}

/** A renamed resource has only been seen to be missing, so its heir leaves the machine as it is. */
export function heirMustWait({ record, owner, adopt, overwrite }: Situation, reason: string): string {
  const former = describeOwner(record.claims[owner]?.other ?? "");
  return (
    `seems to come from ${former}, which Pulumi has yet to delete, and until then nothing runs on it (${reason}). ` +
    `Put that right under the old name first; or ${howToName("adopt", adopt)} to keep it as it is, or ${howToName("overwrite", overwrite)} to install it`
  );
}

/** The layers of the resources that `after` names, and that are there to be built on. */
export function predecessorsOf({ record, owner, after }: Pick<Situation, "record" | "owner" | "after">): Layer[] {
  if (after.length === 0) return [];
  const heirs = Object.keys(record.claims).filter((name) => after.includes(nameOf(name)) && sameStack(owner, name));
  return layersInUse(heirs.reduce(asIfFinal, record), owner).filter(
    ({ by, state }) => state === "done" && sameStack(owner, by) && after.includes(nameOf(by)),
  );
}

export function afterOf(situation: Pick<Situation, "record" | "owner" | "after">): Layer["after"] {
  return Object.fromEntries(predecessorsOf(situation).map(({ id, change }) => [id, change]));
}
