import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, start } from "./cli";

/** Type-checks the files, and every declaration that they import, in a project that has this package. */
export async function assertCompiles(files: string[][], options: object) {
  const dir = mkdtempSync(join(tmpdir(), "consumer-"));
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "node_modules/pulumi-tinkerbell"));
  for (const scope of ["@pulumi", "@types"])
    symlinkSync(join(ROOT, "node_modules", scope), join(dir, "node_modules", scope));
  for (const [file, code] of files) writeFileSync(join(dir, file!), code!);
  const compilerOptions = { strict: true, noEmit: true, types: ["node"], ...options };
  writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const { code, output } = await start([join(ROOT, "node_modules/.bin/tsc")], dir, {}).ended;
  rmSync(dir, { recursive: true });
  assert.equal(code, 0, output);
}
