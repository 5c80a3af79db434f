import * as pulumi from "@pulumi/pulumi";
import { waitForRPCs } from "@pulumi/pulumi/runtime/settings";

// The SDK has this for inline programs, and leaves it out of its types.
const { withLocalStorage } = module.require("@pulumi/pulumi/runtime/state");

export interface MockSettings {
  stack: string;
  preview?: boolean;
  config?: Record<string, string>;
}

/** Runs a program apart from any other in this process, and gives its outputs' values. A resource's error ends it. */
export function underMocks<T>(
  { stack, preview = false, config = {} }: MockSettings,
  program: () => Promise<T> | T,
  newResource: (args: pulumi.runtime.MockResourceArgs) => Promise<{ id?: string; state: any }>,
): Promise<any> {
  return new Promise((resolve, reject) =>
    withLocalStorage(async () => {
      const stopping = (error: unknown) => (reject(error), new Promise<never>(() => undefined));
      const mocks = { newResource: (args: any): any => newResource(args).catch(stopping), call: () => ({}) };
      await pulumi.runtime.setMocks(mocks, "test", stack, preview);
      pulumi.runtime.setAllConfig(config);
      let outputs: unknown;
      await pulumi.runtime.runInPulumiStack(async () => void (outputs = await program()));
      const value = await (pulumi.output(outputs) as any).promise(true);
      await waitForRPCs();
      return value;
    }).then(resolve, reject),
  );
}
