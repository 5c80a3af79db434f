/** A resource of a stack, as stored on cluster objects: `project/stack/Kind/name`. */
export type Owner = string;

export function ownerOf(project: string, stack: string, kind: string, name: string): Owner {
  return `${project}/${stack}/${kind}/${name}`;
}

function stackOf(owner: Owner): string {
  return owner.split("/", 2).join("/");
}

export function sameStack(a: Owner, b: Owner): boolean {
  return stackOf(a) === stackOf(b);
}

export function kindOf(owner: Owner): string {
  return owner.split("/")[2] ?? "";
}

export function nameOf(owner: Owner): string {
  return owner.split("/").slice(3).join("/");
}

export function describeOwner(owner: Owner): string {
  return `${kindOf(owner)} "${nameOf(owner)}" of stack ${stackOf(owner)}`;
}
