/** One mistake in the user's input, with its location as far as that is known. */
export interface Problem {
  file?: string;
  line?: number;
  /** The machine or component, such as `node-1`. */
  subject?: string;
  field?: string;
  message: string;
}

const MAX_SHOWN = 200;

export function describeProblem({ file, line, subject, field, message }: Problem): string {
  const place = file !== undefined && line !== undefined ? `${file}:${line}` : file;
  return [place, subject, field, message].filter(Boolean).join(": ");
}

export function listLines(lines: string[]): string {
  if (lines.length === 1) return lines.join("");
  const rest = lines.length > MAX_SHOWN ? [`and ${lines.length - MAX_SHOWN} more`] : [];
  return [`${lines.length} problems:`, ...lines.slice(0, MAX_SHOWN), ...rest].join("\n  - ");
}

/** The error for all invalid input. It lists every problem. */
export class InputError extends Error {
  constructor(readonly problems: Problem[]) {
    super(listLines(problems.map(describeProblem)));
    // A stack trace would only bury the message in Pulumi's output.
    this.stack = this.message;
  }
}

export function refuse(problem: Problem): never {
  throw new InputError([problem]);
}

export function refuseAny(problems: Problem[]): void {
  if (problems.length > 0) throw new InputError(problems);
}

/** Runs `work`. If that throws an InputError, adds its problems, located by `place`, and returns undefined. */
export function collect<T>(problems: Problem[], place: Partial<Problem>, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    for (const problem of error.problems) problems.push({ ...place, ...problem });
    return undefined;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Names for a sentence, cut short when there are many. */
export function someNames(names: string[], most: number = 8): string {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

export function redact(text: string, secrets: string[]): string {
  const longestFirst = secrets.filter((secret) => secret.length >= 4).sort((a, b) => b.length - a.length);
  return longestFirst.reduce((result, secret) => result.replaceAll(secret, "[secret]"), text);
}
