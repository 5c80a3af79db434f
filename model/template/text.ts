import * as z from "zod";
import { LINK_FOLDERS, partitionOf } from "../common/partitions";

export type Expression = z.output<typeof expressionSchema>;
export type Text = string | Expression;

/** Linux refuses a longer argument or environment variable. */
const MAX_BYTES = 127 * 1024;

export const literalText = z
  .string()
  .refine((text) => !text.includes("\0") && !/\p{Surrogate}/u.test(text), "must be valid text, with no NUL character")
  .refine((text) => Buffer.byteLength(text) <= MAX_BYTES, "is longer than the 127 KiB that an action can be given");

export const expressionSchema = z
  .strictObject({
    expression: z.string().regex(/^(?!.*(\{\{|\}\})).+$/, "must be one line of Go template, without its braces"),
  })
  .meta({
    title: "Expression",
    summary:
      'A Go template expression, such as `{ expression: ".image_url" }`, which Tinkerbell evaluates for each machine.',
  });
export const textSchema = z.union([literalText, expressionSchema], { error: "must be text or { expression }" });

/** One action, as Tinkerbell's template spells it. */
export interface Action {
  name: string;
  image: string;
  /** Seconds. */
  timeout: number;
  command?: Text[];
  environment?: Record<string, Text | undefined>;
  volumes?: string[];
  pid?: string;
}

/** A YAML scalar that reaches the action as it was written: Go sees no `{{` in it, and YAML nothing to fold. */
function scalar(text: Text): string {
  if (typeof text !== "string") return `{{ printf "%q" (print (${text.expression})) }}`;
  return JSON.stringify(text).replace(
    /\{(?=\{)|[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** A disk is a device, or an index into the Hardware's `disks`. */
export function diskText(disk: number | string): Text {
  return typeof disk === "string" ? disk : { expression: `index .Hardware.Disks ${disk}` };
}

/** Without a number, `disk` is the partition. */
export function partitionText(disk: number | string, partition: number | undefined): Text {
  if (partition === undefined) return diskText(disk);
  if (typeof disk === "string") return partitionOf(disk, partition);
  // `partitionOf` in Go's built-in functions. Tinkerbell's formatPartition is wrong for multipath, and before v0.22.1
  // returns the whole disk for most other devices.
  const device = `(index .Hardware.Disks ${disk})`;
  const isLink = LINK_FOLDERS.map((folder) => `(eq (printf "%.${folder.length}s" ${device}) "${folder}")`).join(" ");
  // There is no subtraction, and Sprig has a `slice` of its own that takes no text.
  const last = `(index (print " " ${device}) (len ${device}))`;
  const separator = `(or (and (or ${isLink}) "-part") (and (ge ${last} '0') (le ${last} '9') "p") "")`;
  return { expression: `print ${device} ${separator} "${partition}"` };
}

function actionLines({ name, image, timeout, command, environment = {}, volumes, pid }: Action): string[] {
  const list = (key: string, items: Text[] = []): string[] =>
    items.length > 0 ? [`  ${key}:`, ...items.map((item) => `    - ${scalar(item)}`)] : [];
  const variables = Object.entries(environment).flatMap(([key, value]) =>
    value === undefined ? [] : [`    ${scalar(key)}: ${scalar(value)}`],
  );
  return [
    `- name: ${scalar(name)}`,
    `  image: ${scalar(image)}`,
    `  timeout: ${timeout}`,
    ...(pid ? [`  pid: ${scalar(pid)}`] : []),
    ...list("command", command),
    ...list("volumes", volumes),
    ...(variables.length > 0 ? ["  environment:", ...variables] : []),
  ];
}

const IMAGE_PULL_SECONDS = 300;

/** A whole template of one task for the machine `device_1`. */
export function templateText(name: string, actions: Action[], globalTimeout?: number): string {
  const timeout = globalTimeout ?? actions.reduce((sum, action) => sum + action.timeout, IMAGE_PULL_SECONDS);
  return [
    'version: "0.1"',
    `name: ${scalar(name.slice(0, 199))}`,
    `global_timeout: ${timeout}`,
    "tasks:",
    "  - name: provision",
    '    worker: "{{.device_1}}"',
    "    volumes:",
    "      - /dev:/dev",
    "      - /dev/console:/dev/console",
    "      - /lib/firmware:/lib/firmware:ro",
    "    actions:",
    ...actions.flatMap(actionLines).map((line) => `      ${line}`),
    "",
  ].join("\n");
}
