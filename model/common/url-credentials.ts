const PASSWORD = /:\/\/[^\s/:"]*:([^\s/"]+)@/g;
const TOKEN = /https?:\/\/([^\s/:@"]+)@(?![^\s/"]*@)/gi;
const SIGNATURE = /[?&][\w-]*(?:sig|signature|token|password|secret|key)=([^\s&"'#]+)/gi;

/** The passwords, tokens and signatures of the URLs anywhere in `value`, each with the path to the text that has it. */
export function credentialsIn(value: unknown, path: string[] = []): { path: string[]; text: string }[] {
  if (typeof value === "object" && value !== null)
    return Object.entries(value).flatMap(([key, inner]) => credentialsIn(inner, [...path, key]));
  if (typeof value !== "string" || !value.includes("://")) return [];
  return [PASSWORD, TOKEN, SIGNATURE]
    .flatMap((pattern) => [...value.matchAll(pattern)])
    .map(([, text = ""]) => ({ path, text }));
}
