export const FAULTS = [
  "none",
  "bmc-down",
  "bmc-flaky",
  "slow-power-off",
  "ignores-shutdown",
  "never-boots",
  "boots-old-disk",
  "action-fails",
  "action-hangs",
  "last-action-silent",
  "no-ssh",
  "in-installer",
  "serving",
] as const;
export type Fault = (typeof FAULTS)[number];

/** The faults that take an amount: milliseconds in `PoweringOff`, and a number of boots. */
const DEFAULT_AMOUNTS: Partial<Record<Fault, number>> = { "slow-power-off": 5000, "boots-old-disk": 1 };

/** The amount that a fault is set with. Throws for an unknown fault, or an amount that it cannot take. */
export function amountOf(kind: Fault, amount?: number): number {
  if (!FAULTS.includes(kind)) throw new Error(`There is no fault "${kind}". Choose from: ${FAULTS.join(", ")}`);
  const byDefault = DEFAULT_AMOUNTS[kind];
  if (amount === undefined) return byDefault ?? 0;
  if (byDefault === undefined) throw new Error(`The fault ${kind} takes no amount`);
  if (!Number.isInteger(amount) || amount < 1 || amount >= 2 ** 31) {
    throw new Error(`The amount of ${kind} must be a whole number from 1 to ${2 ** 31 - 1}`);
  }
  return amount;
}
