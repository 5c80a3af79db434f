import * as pulumi from "@pulumi/pulumi";

/** Everything that we need of Pulumi's SDK and that it does not publish. Each fails if the SDK no longer has it. */
function member<T>(object: object, name: string): T {
  if (name in object) return (object as Record<string, T>)[name] as T;
  throw new pulumi.RunError(
    `this version of @pulumi/pulumi has no \`${name}\`, which pulumi-tinkerbell needs. Upgrade pulumi-tinkerbell`,
  );
}

/** With what it inherits from its parents. */
export function isProtected(resource: pulumi.Resource): boolean {
  return member<boolean | undefined>(resource, "__protect") === true;
}

/** Resolves when `output` does, also in a preview that cannot know its value. */
export async function whenSettled(output: pulumi.Output<unknown>): Promise<void> {
  await member<Promise<boolean>>(output, "isKnown");
}

/** In a preview the SDK calls an input that was left out unknown. Only the raw value tells it from one that is. */
export function rawValueOf(output: pulumi.Output<unknown>): Promise<unknown> {
  return member<(withUnknowns: true) => Promise<unknown>>(output, "promise").call(output, true);
}

export function isConfigSecret(key: string): boolean {
  return member<(key: string) => boolean>(pulumi.runtime, "isConfigSecret")(key);
}
