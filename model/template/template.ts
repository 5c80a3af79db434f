import * as z from "zod";
import { ReadText } from "../common/encoding";
import { digest } from "../common/json";
import { Problem, refuse, refuseAny } from "../common/problems";
import * as values from "../common/values";
import { TemplateEffect } from "../settings/template-effect";
import { actionSchema, ActionSpec, buildActions, imageSchema, seconds } from "./actions";
import { cloudImageActions, cloudImageSchema } from "./cloud-image";
import { readTemplateFile } from "./file";
import { outlineTemplate } from "./outline";
import { templateText } from "./text";

const SOURCES = ["data", "file", "actions", "cloudImage"] as const;
const MAX_BYTES = 512 * 1024;

export const templateSchema = z
  .strictObject({
    name: values.objectName.optional().describe("The object's name. @default the component's"),
    namespace: values.namespaceName.optional().describe("@default config `tinkerbell:namespace`, else `tink-system`"),
    data: z.string().optional().describe("A template's text."),
    file: z.string().optional().describe("A file with a template's text, or with a Template manifest."),
    actions: z
      .array(actionSchema)
      .min(1, "needs at least one action")
      .max(200)
      .optional()
      .describe("From `tink.actions`."),
    cloudImage: cloudImageSchema.optional().describe("From `tink.templates.cloudImage`."),
    registry: imageSchema
      .optional()
      .describe("Where the built actions' images are mirrored. @default their own registries"),
    timeout: seconds
      .optional()
      .describe("The `global_timeout` of built actions. @default the sum of theirs, and five minutes"),
  })
  .superRefine((args, context) => {
    if (SOURCES.filter((source) => args[source] !== undefined).length !== 1) {
      values.fault(context, [], `needs exactly one of ${SOURCES.join(", ")}`);
    }
    for (const key of ["registry", "timeout"] as const) {
      if (args[key] && (args.data ?? args.file)) values.fault(context, key, "does not apply to `data` or `file`");
    }
  })
  .meta({ summary: "Give exactly one of `data`, `file`, `actions` and `cloudImage`." });

export interface CompiledTemplate {
  name: string;
  namespace?: string;
  data: string;
  /** A digest of the user's input, so that it is not a change when a later release generates different text. */
  source: string;
  effect?: TemplateEffect;
  warnings: Problem[];
}

function effectOf({ cloudImage }: z.output<typeof templateSchema>, actions: ActionSpec[]): TemplateEffect | undefined {
  const images = [cloudImage, ...actions.flatMap(({ image2disk, oci2disk }) => [image2disk, oci2disk])];
  const replaces = [
    ...images.flatMap((image) => image?.disk ?? []),
    ...actions.flatMap(({ wipe }) => wipe?.disks ?? []),
  ];
  return replaces.length > 0 ? { replaces, wipes: actions.every(({ wipe, reboot }) => wipe ?? reboot) } : undefined;
}

export function compileTemplate(readText: ReadText, defaultName: string, input: unknown): CompiledTemplate {
  const args = values.parse(templateSchema, input);
  const name = args.name ?? values.parse(values.objectName, defaultName, { field: "name" });
  const written = args.file === undefined ? args.data : readTemplateFile(readText, args.file);
  const actions = args.cloudImage ? cloudImageActions(args.cloudImage, args.registry) : (args.actions ?? []);
  const data = written ?? templateText(name, buildActions(actions, args.registry), args.timeout);
  const { file } = args;
  if (Buffer.byteLength(data) > MAX_BYTES) refuse({ file, message: "is longer than the limit of 512 KiB" });
  const { errors, warnings } = outlineTemplate(data);
  refuseAny(errors.map((error) => ({ file, ...error })));
  const { name: _name, namespace: _namespace, ...recipe } = input as typeof args;
  return {
    name,
    namespace: args.namespace,
    data,
    source: digest(written ?? recipe),
    effect: effectOf(args, actions),
    warnings,
  };
}
