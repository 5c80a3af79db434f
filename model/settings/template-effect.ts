import * as z from "zod";
import { parseJson } from "../common/json";
import { annotationOf, HardwareObject, TemplateObject } from "../tinkerbell/kubernetes";
import { Install } from "./install";

const effectSchema = z.object({
  /** Indexes into the Hardware's `disks`, or devices. */
  replaces: z.array(z.union([z.number(), z.string()])),
  /** The template leaves those disks empty. */
  wipes: z.boolean(),
});

/** What a template that we built does to whole disks. Of any other template, nothing is known. */
export type TemplateEffect = z.output<typeof effectSchema>;

export function effectOfTemplate(
  template: TemplateObject | undefined,
  hardware: HardwareObject,
): Pick<Install, "replaces" | "wipes"> {
  const text = annotationOf(template, "effect");
  const effect = text === undefined ? undefined : parseJson(text, effectSchema);
  if (!effect) return {};
  const deviceOf = (disk: number | string): string =>
    typeof disk === "string" ? disk : (hardware.spec?.disks?.[disk]?.device ?? `disk ${disk}`);
  const replaces = effect.replaces.map(deviceOf);
  return { replaces, wipes: (effect.wipes && replaces.includes(deviceOf(0))) || undefined };
}
