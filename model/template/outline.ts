import { collect, Problem } from "../common/problems";
import { BROKEN_LIST } from "../common/yaml";
import { lineFinder, pairsNamed, YamlNode, yamlTree } from "../common/yaml-tree";
import { hasExpression, mask, Masked } from "./mask";

/** Where a task's `worker` comes from. */
export type Worker = { from: "hardwareMap"; key: string } | { from: "literal"; value: string } | { from: "expression" };

/** What can be known of a template without rendering it. */
export interface Outline {
  /** One for each task; empty if the template's structure only appears when it is rendered. */
  workers: Worker[];
  /** The names of its actions, if its structure can be seen. */
  actions?: string[];
  errors: Problem[];
  warnings: Problem[];
}

const MAX_JOINS = 10;

const isMap = (node: YamlNode): boolean => node.pairs !== undefined;
const valuesOf = (map: YamlNode, key: string): YamlNode[] => pairsNamed(map, key).map(([, value]) => value);
const textOf = (map: YamlNode, key: string): string | undefined => valuesOf(map, key)[0]?.text;
const entriesOf = (map: YamlNode, key: string): YamlNode[] => valuesOf(map, key).flatMap((list) => list.items ?? list);

/** Whether an expression may add keys that we cannot see. */
function isOpen(map: YamlNode): boolean {
  const merged = map.pairs?.filter(([key]) => key.text === "<<") ?? [];
  return (
    Boolean(map.pairs?.some(([key]) => hasExpression(key.text))) ||
    merged.some(([, value]) => hasExpression(value.text))
  );
}

function workerOf(task: YamlNode, { yaml, expressionOf, isConditional }: Masked): Worker {
  const [pair, another] = pairsNamed(task, "worker");
  const text = pair?.[1].text;
  if (!pair || !text || another) return { from: "expression" };
  // An `if` that starts inside the value chooses between its parts.
  const { offset } = pair[1];
  const line = /^.*/.exec(yaml.slice(offset, offset + 1000))?.[0] ?? "";
  if (!isConditional(pair[0].offset) && [...line].some((_, index) => isConditional(offset + index)))
    return { from: "expression" };
  if (!hasExpression(text)) return { from: "literal", value: text };
  const { body = "", isAtRoot } = expressionOf(text) ?? {};
  const [, field, indexed] = /^(?:\$?\.(\w+)|index [.$] "([^"\\]+)")(?: *\| *quote)?$/.exec(body) ?? [];
  const key = field ?? indexed;
  return key && (isAtRoot || /^(index )?\$/.test(body)) ? { from: "hardwareMap", key } : { from: "expression" };
}

function rebootsAtOnce(action: YamlNode): boolean {
  const image = textOf(action, "image") ?? "";
  const command = entriesOf(action, "command")
    .map(({ text }) => text)
    .join(" ");
  const reboots = /reboot|kexec/.test(image) || /(^|[\s;/])(reboot|kexec)(\s|$)|sysrq-trigger/.test(command);
  return reboots && !image.includes("waitdaemon");
}

/** Bad indentation can join the next line, perhaps a secret, to a name, so only its first word is shown. */
function called(map: YamlNode): string {
  const name = textOf(map, "name") ?? "";
  return /^[\w.-]{1,200}$/.test(name) && !hasExpression(name) ? ` "${name}"` : "";
}

/** The template's first document, which is all that Tinkerbell reads. Its syntax errors go to `problems`. */
function rootOf(yaml: string, problems: Problem[]): YamlNode | undefined {
  const content = yaml.search(/^(?![%#]|---[ \t]*(#.*)?$)[ \t]*[^\s#]/m);
  const end = yaml.slice(content + 1).search(/\n(---|\.\.\.)(\s|$)/);
  const first = end < 0 ? yaml : yaml.slice(0, content + end + 2);
  // Go also takes \' inside double quotes.
  let usual = first.replace(/\\[\\']/g, (escape) => (escape === "\\'" ? "_'" : escape));
  // Go lets unquoted text inside brackets continue at any indentation, so such lines are joined.
  for (let joins = 0; joins <= MAX_JOINS; joins++) {
    const faults: Problem[] = [];
    const root = collect(faults, {}, () => yamlTree(usual, {})[0]);
    const { line = 0, message } = faults[0] ?? {};
    if (joins === 0) problems.push(...faults);
    if (message !== BROKEN_LIST || line < 2) return root;
    const lineEnd = usual.split("\n", line - 1).join("\n").length;
    usual = `${usual.slice(0, lineEnd)} ${usual.slice(lineEnd + 1)}`;
  }
  return undefined;
}

/** Whether a character is in a value of the template, or may be, rather than in a comment. */
export function hasInValues(text: string, character: string): boolean {
  const holds = (node: YamlNode): boolean =>
    Boolean(node.text?.includes(character) || (node.items ?? node.pairs?.flat())?.some(holds));
  const { yaml } = mask(text);
  const root = rootOf(yaml, []);
  return !root || holds(root) || yaml.split(character).length < text.split(character).length;
}

/** Reads a template's structure. No finding quotes its values, which may be secret. */
export function outlineTemplate(text: string): Outline {
  const masked = mask(text.replace(/\r\n?/g, "\n"));
  const { yaml, isConditional, unclosed } = masked;
  const lineOf = lineFinder(yaml);
  const outline: Outline = { workers: [], errors: [], warnings: [] };
  const at = (line: number, message: string): Problem => ({ message: `line ${line} of the template: ${message}` });
  const fault = (node: YamlNode, message: string): number => outline.errors.push(at(lineOf(node.offset), message));
  const unchecked = (line: number, what: string): number =>
    outline.warnings.push(
      at(line, `${what} could not be checked, so a mistake will show only once Tinkerbell renders it`),
    );
  const need = (map: YamlNode, what: string, keys: string[]): void => {
    for (const key of keys) {
      const isTimeout = key.endsWith("timeout");
      const given = pairsNamed(map, key);
      const [, again] = given.filter(([name]) => !isConditional(name.offset));
      if (again) fault(again[0], `${what} has ${key} twice`);
      if (isOpen(map) || (given.length > 0 && !(isTimeout && /^(0+|)$/.test(textOf(map, key) ?? "")))) continue;
      fault(map, `${what} has no ${key}${isTimeout ? ", so it would time out as soon as it starts" : ""}`);
    }
  };
  /** The entries of a list that are mappings. An entry that is an expression cannot be checked. */
  const mapsIn = (map: YamlNode, key: string, what: string): YamlNode[] => {
    const entries = entriesOf(map, key);
    const hidden = entries.find((entry) => hasExpression(entry.text)) ?? (isOpen(map) ? map : undefined);
    const stray = entries.find((entry) => (entry.items ?? entry.text) && !hasExpression(entry.text));
    const isEmpty = pairsNamed(map, key).length > 0 && !hidden && !entries.some(isMap);
    if (hidden) unchecked(lineOf(hidden.offset), `${key} that an expression writes`);
    if (stray ?? isEmpty) fault(stray ?? map, stray ? `${key} must be a list of mappings` : `no ${key}`);
    const seen = new Set<string | undefined>();
    for (const one of entries.filter((entry) => textOf(entry, "name") && !isConditional(entry.offset))) {
      if (seen.has(textOf(one, "name"))) fault(one, `the ${what} name${called(one)} is used twice`);
      seen.add(textOf(one, "name"));
    }
    return entries.filter(isMap);
  };

  if (unclosed !== undefined) return (fault({ offset: unclosed }, "a {{ is never closed"), outline);
  const syntax: Problem[] = [];
  const root = rootOf(yaml, syntax);
  if (!root || !isMap(root)) {
    const { line = 1, message = "must have name, global_timeout and tasks" } = syntax[0] ?? {};
    if (text.includes("{{")) unchecked(line, `without its expressions, this ${message}. The template`);
    else outline.errors.push(at(line, `this ${message}`));
    return outline;
  }
  need(root, "the template", ["name", "global_timeout", "tasks"]);
  const tasks = mapsIn(root, "tasks", "task");
  for (const task of tasks) {
    need(task, "a task", ["name", "worker", "actions"]);
    const actions = mapsIn(task, "actions", "action");
    for (const action of actions)
      need(action, called(action) ? `action${called(action)}` : "an action", ["name", "image", "timeout"]);
    const last = actions.at(-1);
    if (last && task === tasks.at(-1) && rebootsAtOnce(last)) {
      const advice = "Use the reboot or kexec builder, or remove it and set bootOptions.bootFromDisk";
      const message = `the last action seems to reboot before it reports, so the run would never end. ${advice}`;
      outline.warnings.push(at(lineOf(last.offset), message));
    }
  }
  // A task that an expression writes has a worker too.
  outline.workers = entriesOf(root, "tasks")
    .filter((entry) => isMap(entry) || hasExpression(entry.text))
    .map((task) => workerOf(task, masked));
  const actions = tasks.flatMap((task) => entriesOf(task, "actions").filter(isMap));
  if (actions.length > 0) outline.actions = actions.map((action) => textOf(action, "name") ?? "");
  return outline;
}
