import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { stringify } from "yaml";
import { Sandbox } from "../sandbox";

export const ROOT = dirname(require.resolve("pulumi-tinkerbell/package.json"));

/** Makes `dir` a Pulumi project that has this checkout installed. */
export function linkProject(dir: string, project: { name: string; runtime: unknown }): void {
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "node_modules/pulumi-tinkerbell"));
  symlinkSync(join(ROOT, "node_modules/@pulumi"), join(dir, "node_modules/@pulumi"));
  writeFileSync(join(dir, "package.json"), JSON.stringify({ name: project.name, main: "index.js" }));
  writeFileSync(join(dir, "Pulumi.yaml"), stringify(project));
}

/** The sandbox's variables. PULUMI_BIN puts another CLI's folder first. */
export function environmentOf({ env }: Sandbox): NodeJS.ProcessEnv {
  return { ...env, PATH: [process.env.PULUMI_BIN, env.PATH].filter(Boolean).join(delimiter) };
}

export const STACK_PROGRAM = 'module.exports = require("pulumi-tinkerbell/stacks").declareStack();';

/** A stack file with these `tinkerbell:` keys. */
export function stackFile(sections: object): string {
  const config = Object.fromEntries(Object.entries(sections).map(([key, value]) => [`tinkerbell:${key}`, value]));
  return stringify({ config }, { aliasDuplicateObjects: false });
}
