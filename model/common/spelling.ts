import { distance } from "fastest-levenshtein";

/** A name without its case and punctuation. */
export const squeeze = (name: string): string => name.toLowerCase().replace(/[^a-z0-9]/g, "");

export interface Nearest {
  name: string;
  /** Whether the given word is probably a misspelling of this name. */
  isClose: boolean;
}

export function nearestTo(word: string, names: readonly string[]): Nearest | undefined {
  const letters = squeeze(word.slice(0, 100));
  const ranked = names.map((name) => {
    const other = squeeze(name);
    const edits = distance(letters, other);
    const shorter = Math.min(letters.length, other.length);
    const isPart = shorter >= 3 && other.includes(letters);
    // `serial` is nearer to `serialNumber` than to `model`, though more edits away.
    return { name, rank: isPart ? Math.min(edits, 2) : edits, isClose: edits <= Math.min(2, Math.floor(shorter / 3)) };
  });
  return ranked.sort((a, b) => Number(b.isClose) - Number(a.isClose) || a.rank - b.rank)[0];
}
