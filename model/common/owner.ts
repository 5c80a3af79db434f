/**
 * A resource of a stack: `project/stack/Kind/name` in a program, and `project/stack#id/Kind/name` on cluster objects.
 * The id tells apart two states that have one name. What 0.2.0 stored has none.
 */
export type Owner = string;

export function ownerOf(project: string, stack: string, kind: string, name: string): Owner {
  return `${project}/${stack}/${kind}/${name}`;
}

function stackOf(owner: Owner): { name: string; id?: string } {
  const [name = "", id] = owner.split("/", 2).join("/").split("#");
  return { name, id };
}

export function stackIdOf(owner: Owner): string | undefined {
  return stackOf(owner).id;
}

export function withStackId(owner: Owner, id: string | undefined): Owner {
  return id ? `${stackOf(owner).name}#${id}/${localNameOf(owner)}` : owner;
}

export function sameStackName(a: Owner, b: Owner): boolean {
  return stackOf(a).name === stackOf(b).name;
}

/** Compares ids if both have one, so that a renamed stack is still the same stack. */
export function sameStack(a: Owner, b: Owner): boolean {
  const [one, other] = [stackOf(a), stackOf(b)];
  return one.id && other.id ? one.id === other.id : one.name === other.name;
}

/** `Kind/name`, which is unique within a stack. */
export function localNameOf(owner: Owner): string {
  return owner.slice(owner.indexOf("/", owner.indexOf("/") + 1) + 1);
}

export function sameResource(a: Owner, b: Owner): boolean {
  return a === b || (localNameOf(a) === localNameOf(b) && sameStack(a, b));
}

/** Whether both have the same name but belong to different Pulumi states, such as a lost one and its successor. */
export function isNamesake(a: Owner, b: Owner): boolean {
  return a !== b && localNameOf(a) === localNameOf(b) && sameStackName(a, b);
}

export function kindOf(owner: Owner): string {
  return owner.split("/")[2] ?? "";
}

export function nameOf(owner: Owner): string {
  return owner.split("/").slice(3).join("/");
}

/** Names an owner for a message, and points out a different stack that has the same name as `reader`'s. */
export function describeOwner(owner: Owner, reader?: Owner): string {
  const namesake = reader && sameStackName(owner, reader) && !sameStack(owner, reader);
  return `${kindOf(owner)} "${nameOf(owner)}" of stack ${stackOf(owner).name}${namesake ? " (another state of that name)" : ""}`;
}
