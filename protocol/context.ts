import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { Owner } from "../model/common/owner";
import type { Chooser } from "../model/rollout/members";
import type { Sources } from "../model/rollout/staleness";
import { decode, encode, Json } from "./json";

/** What holds for this one run of the program. `check` takes it out of the inputs, so it is never stored. */
export interface Context {
  urn: string;
  preview: boolean;
  protect: boolean;
  /** For Objects and Rollouts: every resource of ours that the program declares, from `packDeclared`. */
  declared?: string;
  /** For a pool: the other rollouts' selections. */
  siblings?: Chooser[];
  /** For a Rollout: what the program declares for the Hardware and Templates that it uses. */
  sources?: Sources[];
  /** For a Lease: the machines that its resource names. */
  machines?: string[];
  /** Texts that no message may contain. */
  secrets?: string[];
}

/** One of our components in the program. */
export interface Declared {
  owner: Owner;
  protect?: boolean;
}

/** Any resource may be the only one that the engine checks, so each carries the whole list, and that must be small. */
export function packDeclared(declared: Declared[]): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5 };
  return brotliCompressSync(encode(declared), { params }).toString("base64");
}

export function unpackDeclared(packed: string): Declared[] {
  return decode(brotliDecompressSync(Buffer.from(packed, "base64")).toString() as Json<Declared[]>);
}
