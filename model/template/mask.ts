const MARK = "GOTEMPLATE";

/** One `{{ }}`. A comment, a string or the action itself that is never closed runs to the end, so nothing is scanned twice. */
const GO_ACTION =
  /\{\{(?:(?:- )?\/\*[^]*?(?:\*\/|$))?(?:"(?:\\[^]?|[^"\\])*(?:"|$)|`[^`]*(?:`|$)|'(?:\\.|[^'\\])'|[^"`])*?(\}\}|$)/g;
const OPENS = /^(if|range|with|block|define)\b/;
const PRINTS_NOTHING = /^(if|range|with|block|define|else|end|break|continue)\b|^\/\*|^\$\w* *:?=/;

export interface Masked {
  /** The template with a plain word in the place of each Go expression, line for line. */
  yaml: string;
  /** The expression that a text consists of, if it is one, and whether `.` there is still the template's data. */
  expressionOf: (text: string) => { body: string; isAtRoot: boolean } | undefined;
  /** Whether the text at this offset of `yaml` is inside an `if` or a loop. */
  isConditional: (offset: number) => boolean;
  /** The offset in `yaml` of a `{{` that is never closed. */
  unclosed: number | undefined;
}

export const hasExpression = (text: string = ""): boolean => text.includes(MARK);

export function mask(text: string): Masked {
  const expressions: NonNullable<ReturnType<Masked["expressionOf"]>>[] = [];
  /** For each open block, whether it, or one around it, gives `.` another meaning. */
  const blocks: boolean[] = [];
  const conditional = new Uint8Array(text.length * 5);
  let [shift, opened] = [0, 0];
  let unclosed: number | undefined;
  const yaml = text.replace(GO_ACTION, (action: string, closing: string, offset: number) => {
    const body = action
      .slice(2, -2)
      .replace(/^-\s|\s-$/g, "")
      .trim();
    if (!closing) unclosed = offset + shift;
    if (OPENS.test(body) && blocks.push(blocks.at(-1) || !body.startsWith("if")) === 1) opened = offset + shift;
    if (/^else with\b/.test(body)) blocks.fill(true, -1);
    if (body === "end" && blocks.pop() !== undefined && blocks.length === 0)
      conditional.fill(1, opened, offset + shift);
    const word = PRINTS_NOTHING.test(body) ? "" : `${MARK}${expressions.push({ body, isAtRoot: !blocks.at(-1) }) - 1}X`;
    const replacement = word + action.replace(/[^\n]/g, "");
    shift += replacement.length - action.length;
    return replacement;
  });
  return {
    yaml,
    expressionOf: (word) => expressions[Number(new RegExp(`^${MARK}(\\d+)X$`).exec(word)?.[1])],
    isConditional: (offset) => conditional[offset] === 1,
    unclosed,
  };
}
