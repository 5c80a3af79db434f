declare const content: unique symbol;

/**
 * A `T`, as JSON. Values cross between program and provider as text: the engine charges for each property, and would
 * drop `undefined` and reorder keys.
 */
export type Json<T> = string & { readonly [content]: T };

export const encode = <T>(value: T): Json<T> => JSON.stringify(value) as Json<T>;

/** For what this same version has just encoded. What comes out of the Pulumi state needs `readStored` and a schema. */
export const decode = <T>(text: Json<T>): T => JSON.parse(text) as T;
