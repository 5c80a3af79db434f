import { NOT_UTF8, ReadText, UNREADABLE } from "../common/encoding";
import { refuse } from "../common/problems";
import { lineFinder } from "../common/yaml-tree";
import { objectsIn } from "../formats/manifests";
import { parseDocuments, placeIn, valueAt } from "../formats/yaml-documents";
import { hasInValues } from "./outline";

const MANIFEST = /^["']?kind["']?[ \t]*:/m;
const JSON_MANIFEST = /^\s*\{[^]*"(kind|apiVersion)"\s*:/;

function fromManifest(file: string, text: string): { data: string; garbledLine: () => number } {
  const templates = parseDocuments(file, text)
    .flatMap(objectsIn)
    .filter(({ value }) => value.kind === "Template");
  const [template, another] = templates;
  if (!template || another) refuse({ file, message: `must hold one Template, and holds ${templates.length}` });
  const data = valueAt(template.value, "spec.data");
  if (typeof data !== "string") refuse({ ...placeIn(template)("spec.data"), message: "must be the template's text" });
  return { data, garbledLine: () => template.lineOf("spec.data", UNREADABLE) };
}

/** The template in a file, which holds either its bare text or a Template manifest. */
export function readTemplateFile(readText: ReadText, file: string): string {
  const text = readText(file).replace(/\r{1,2}\n/g, "\n");
  const bare = { data: text, garbledLine: (): number => lineFinder(text)(text.indexOf(UNREADABLE)) };
  const { data, garbledLine } = MANIFEST.test(text) || JSON_MANIFEST.test(text) ? fromManifest(file, text) : bare;
  if (data.includes(UNREADABLE) && hasInValues(data, UNREADABLE))
    refuse({ file, line: garbledLine(), message: NOT_UTF8 });
  return data;
}
