import { digest } from "../common/json";
import { Owner, sameStackName } from "../common/owner";
import { withClaim } from "./claims";
import { Claimant } from "./record";
import { Claim, MachineRecord, SPENT } from "./schema";
import { Signs } from "./signs";

export type List = "adopt" | "overwrite";

/** `adopt` and `overwrite` act once, on the disk as it was when the name appeared. After that they are `spent`. */
export type Consent = "absent" | "given" | "spent";

const stateOf = ({ disk }: MachineRecord, { unanswered }: Signs): string =>
  `${disk.trail.at(-1) ?? "new"}${unanswered.length > 0 ? `-${digest(unanswered).slice(0, 8)}` : ""}`;

export function consentOf(record: MachineRecord, owner: Owner, list: List, signs: Signs): Consent {
  const noted = record.claims[owner]?.[list];
  return noted === undefined ? "absent" : noted === stateOf(record, signs) ? "given" : "spent";
}

export interface Naming extends Claimant {
  /** Whether each list names the machine. */
  listed: Record<List, boolean>;
  /** Whether another resource of this stack's name may be this one under its former name or state. */
  mayBeFormer: (owner: Owner) => boolean;
}

/** Notes which lists name the machine, and for a name that is new, what the disk holds now. */
export function withNames(record: MachineRecord, naming: Naming, signs: Signs): MachineRecord {
  const { owner, lease, listed, mayBeFormer } = naming;
  const claim = record.claims[owner];
  // A list that came along in a rename has had its effect already.
  const formers = Object.entries(claim ? {} : record.claims)
    .filter(([other]) => sameStackName(other, owner) && mayBeFormer(other))
    .map(([, former]) => former);
  const note = (list: List): string | undefined =>
    listed[list]
      ? (claim?.[list] ?? (formers.some((former) => former[list]) ? SPENT : stateOf(record, signs)))
      : undefined;
  const next: Claim = { status: "none", ...claim, lease, adopt: note("adopt"), overwrite: note("overwrite") };
  // With no claim, a name that is taken out and put back would again pass for a former's.
  const isWorthKeeping = claim ?? next.adopt ?? next.overwrite ?? formers.find((each) => each.adopt ?? each.overwrite);
  return isWorthKeeping ? withClaim(record, owner, next) : record;
}

/** How to give consent by a list, which may name the machine already. */
export function howToName(list: List, consent: Consent): string {
  const anew = " anew (take it out for one `up --skip-preview`, as a name acts once)";
  return `name it in \`${list}\`${consent === "spent" ? anew : ""}`;
}
