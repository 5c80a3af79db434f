import { isMap, isScalar, isSeq, LineCounter, parseDocument, YAMLMap } from "yaml";
import { Problem } from "./problems";

/** Where a task's `worker` comes from. */
export type Worker = { from: "hardwareMap"; key: string } | { from: "literal"; value: string } | { from: "expression" };

/** What can be known of a template without rendering it. */
export interface Outline {
  /** One for each task; empty if the template's structure only appears when it is rendered. */
  workers: Worker[];
  errors: Problem[];
  warnings: Problem[];
}

const GO_ACTION = /\{\{(?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`])*?\}\}/g;
const OPENS = /^(if|range|with|block|define)\b/;
const PRINTS_NOTHING = /^(if|range|with|block|define|else|end)\b|^\/\*|^\$\w* *:?=/;
const MARK = "GOTEMPLATE";

interface Masked {
  yaml: string;
  expressions: string[];
  /** Whether the text at this offset is inside an `if` or a loop. */
  conditional: (offset: number) => boolean;
}

/** Puts a plain word in the place of each Go expression, keeping line numbers, so that the rest reads as YAML. */
function mask(text: string): Masked {
  const expressions: string[] = [];
  const blocks: number[] = [];
  let depth = 0;
  let shift = 0;
  const yaml = text.replace(GO_ACTION, (action: string, offset: number) => {
    const body = action.replace(/^\{\{-?\s*|\s*-?\}\}$/g, "");
    if (OPENS.test(body) && depth++ === 0) blocks.push(offset + shift);
    if (body === "end" && --depth === 0) blocks.push(offset + shift);
    const word = PRINTS_NOTHING.test(body) ? "" : `${MARK}${expressions.push(body) - 1}X`;
    const replacement = word + action.replace(/[^\n]/g, "");
    shift += replacement.length - action.length;
    return replacement;
  });
  return { yaml, expressions, conditional: (offset) => blocks.filter((edge) => edge <= offset).length % 2 === 1 };
}

function valuesOf(map: YAMLMap, key: string): unknown[] {
  return map.items.filter((pair) => isScalar(pair.key) && pair.key.value === key).map((pair) => pair.value);
}

function textOf(map: YAMLMap, key: string): string | undefined {
  const [value] = valuesOf(map, key);
  return isScalar(value) ? String(value.value) : undefined;
}

function entriesOf(map: YAMLMap, key: string): unknown[] {
  return valuesOf(map, key).flatMap((list) => (isSeq(list) ? list.items : [list]));
}

/** Whether an expression or a YAML merge may add keys that we cannot see. */
function isOpen(map: YAMLMap): boolean {
  return map.items.some(({ key }) => String(key).includes(MARK) || String(key) === "<<");
}

function workerOf(task: YAMLMap, expressions: string[]): Worker {
  const text = valuesOf(task, "worker").length === 1 ? textOf(task, "worker") : undefined;
  if (text && !text.includes(MARK)) return { from: "literal", value: text };
  const expression = expressions[Number(new RegExp(`^${MARK}(\\d+)X$`).exec(text ?? "")?.[1])] ?? "";
  const [, field, indexed] = /^(?:\$?\.(\w+)|index [.$] "([^"\\]+)")(?: *\| *quote)?$/.exec(expression) ?? [];
  const key = field ?? indexed;
  return key ? { from: "hardwareMap", key } : { from: "expression" };
}

function rebootsAtOnce(action: YAMLMap): boolean {
  const image = textOf(action, "image") ?? "";
  const command = entriesOf(action, "command").map(String).join(" ");
  const reboots = /reboot|kexec/.test(image) || /(^|[\s;/])(reboot|kexec)(\s|$)|sysrq-trigger/.test(command);
  return reboots && !image.includes("waitdaemon");
}

/** Reads a template's structure. No finding quotes its values, which may be secret. */
export function outlineTemplate(text: string): Outline {
  const { yaml, expressions, conditional } = mask(text);
  const lineCounter = new LineCounter();
  const document = parseDocument(yaml, { schema: "failsafe", uniqueKeys: false, prettyErrors: false, lineCounter });
  const outline: Outline = { workers: [], errors: [], warnings: [] };
  const at = (offset: number, message: string): Problem => ({
    message: `line ${lineCounter.linePos(offset).line} of the template: ${message}`,
  });
  const fault = (map: YAMLMap, message: string): number => outline.errors.push(at(map.range?.[0] ?? 0, message));
  const need = (map: YAMLMap, what: string, keys: string[]): void => {
    for (const key of isOpen(map) ? [] : keys) {
      const isTimeout = key.endsWith("timeout");
      if (valuesOf(map, key).length > 0 && !(isTimeout && textOf(map, key) === "0")) continue;
      fault(map, `${what} has no ${key}${isTimeout ? ", so it would time out as soon as it starts" : ""}`);
    }
  };
  const namedOnce = (maps: YAMLMap[], what: string): void => {
    const seen = new Set<string>();
    for (const map of maps.filter((item) => !conditional(item.range?.[0] ?? 0))) {
      const name = textOf(map, "name");
      if (name && seen.has(name)) fault(map, `the ${what} name ${JSON.stringify(name)} is used twice`);
      if (name) seen.add(name);
    }
  };

  const root = document.contents;
  const [syntax] = document.errors;
  if (syntax || !isMap(root)) {
    const reason = syntax ? `this is not valid YAML (${syntax.code})` : "expected name, global_timeout and tasks";
    if (yaml === text) outline.errors.push(at(syntax?.pos[0] ?? 0, reason));
    return outline;
  }
  need(root, "the template", ["name", "global_timeout", "tasks"]);
  const entries = entriesOf(root, "tasks");
  const tasks = entries.filter(isMap);
  namedOnce(tasks, "task");
  for (const task of tasks) {
    need(task, "a task", ["name", "worker", "actions"]);
    const actions = entriesOf(task, "actions").filter(isMap);
    if (valuesOf(task, "actions").some((list) => isSeq(list) && list.items.length === 0)) fault(task, "no actions");
    namedOnce(actions, "action");
    for (const action of actions)
      need(action, `action "${textOf(action, "name") ?? ""}"`, ["name", "image", "timeout"]);
    const last = actions.at(-1);
    if (last && task === tasks.at(-1) && rebootsAtOnce(last)) {
      const advice = "Use the reboot or kexec builder, or remove it and set bootOptions.bootFromDisk";
      const message = `the last action seems to reboot before it reports, so the run would never end. ${advice}`;
      outline.warnings.push(at(last.range?.[0] ?? 0, message));
    }
  }
  if (tasks.length === entries.length) outline.workers = tasks.map((task) => workerOf(task, expressions));
  return outline;
}
