import type {} from "zod/v4/core";

/**
 * What an argument's schema says, through `.describe()` and `.meta()`, beyond how it is checked. The public types are
 * generated from both. A description ends with `@default …` only where the schema has no default of its own to show.
 */
export interface ArgumentMeta {
  description?: string;
  /** The name of its public type. */
  title?: string;
  /** The description of that type. */
  summary?: string;
  /** The schema of what users write, where this one also tolerates other forms, or leaves the checking for later. */
  shownAs?: { _zod: unknown }; // As a ZodType, it overflows the compiler's stack.
  /** Public types, such as components, that users give here. The schema sees only a name. */
  references?: string[];
  /** Users may give that name too. */
  byName?: true;
  /** The schema requires it, but the component can fill it in. */
  filledIn?: true;
  /** The constructor reads it, so it cannot be an Output. */
  plain?: true;
  /** Its type serves for results too, so nothing inside it is an Output. */
  data?: true;
  /** Any of its fields may be left out. */
  partial?: true;
  /** An object with exactly one of its keys. */
  oneKey?: true;
}

declare module "zod/v4/core" {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- it types the argument of `.meta()`
  interface GlobalMeta extends ArgumentMeta {}
}
