// By the package's own name, so that Pulumi loads the compiled code and transpiles only this file.
import { declareStack } from "pulumi-tinkerbell/stacks";

export = declareStack();
