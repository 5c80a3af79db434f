import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describeProblem, InputError } from "../../model/common/problems";

const folder = mkdtempSync(join(tmpdir(), "tinkerbell-test-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

/** Writes a file that lasts as long as the test run, and returns its path. */
export function scratchFile(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** The problems that `work` is refused with, a line each, without the scratch folder's path. */
export function problemsOf(work: () => unknown) {
  try {
    work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error.problems.map((problem) => describeProblem(problem).replaceAll(`${folder}/`, ""));
  }
  return assert.fail("the input was accepted");
}

export function assertRefused(work: () => unknown, ...expected: RegExp[]) {
  const problems = problemsOf(work);
  assert.equal(problems.length, expected.length, problems.join("\n"));
  expected.forEach((pattern, index) => assert.match(problems[index], pattern));
}
