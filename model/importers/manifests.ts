import * as z from "zod";
import { isObject } from "../json";
import { ANNOTATIONS } from "../kubernetes";
import { refuse } from "../problems";
import * as values from "../values";
import { parseDocument, partOf, placeIn, YamlDocument } from "./yaml-documents";

const textMap = z.record(z.string(), values.scalarText).optional();
const NOT_THE_USERS = /^(kubectl\.kubernetes\.io\/last-applied-configuration$|pulumi-tinkerbell\/)/;

/** Of an object's metadata, only what its author wrote. */
export const metadataSchema = z.object({
  name: values.scalarText.default(""),
  namespace: values.scalarText.optional(),
  labels: textMap,
  annotations: textMap,
});
export type Metadata = z.output<typeof metadataSchema>;

/** The annotations that the object's author wrote, and those of our `marks` that are set. */
export function usersAnnotations(
  { annotations = {} }: Metadata,
  marks: { installed?: boolean; unread?: string } = {},
): Record<string, string> | undefined {
  const kept = Object.entries(annotations).filter(([key]) => !NOT_THE_USERS.test(key));
  if (marks.installed) kept.push([ANNOTATIONS.installed, "true"]);
  if (marks.unread) kept.push([ANNOTATIONS.unread, marks.unread]);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function jsonAnnotation(document: YamlDocument, metadata: Metadata, key: string): unknown {
  const text = metadata.annotations?.[key];
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    refuse({ ...placeIn(document)(`metadata.annotations["${key}"]`), subject: metadata.name, message: "is not JSON" });
  }
}

export function metadataOf(document: YamlDocument): { name?: string; namespace?: string } {
  const { name, namespace } = isObject(document.value.metadata) ? document.value.metadata : {};
  return { name: name?.toString(), namespace: namespace?.toString() };
}

/** The objects of a document: itself, or the items of a list as `kubectl get` prints it. */
export function objectsIn(document: YamlDocument): YamlDocument[] {
  const { apiVersion, kind, items } = document.value;
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [document];
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.map((item, index) => partOf(document, `items[${index}]`, isObject(item) && { ...implied, ...item }));
}

const secretSchema = z.object({
  data: z
    .record(z.string(), values.scalarText.transform((text) => text.replace(/\s/g, "")).pipe(z.base64("is not base64")))
    .optional(),
  stringData: textMap,
});

/** The objects that machines refer to, from all files. */
export class Companions {
  private readonly byName = new Map<string, YamlDocument[]>();
  /** The files in which something was found. */
  readonly usedFiles = new Set<string>();

  add(kind: string, document: YamlDocument): void {
    const key = `${kind}/${metadataOf(document).name}`;
    const known = this.byName.get(key);
    if (known) known.push(document);
    else this.byName.set(key, [document]);
  }

  /** An object without a namespace goes wherever it is applied, so it can be in any. */
  find(kind: string, name: string, namespace: string | undefined): YamlDocument | undefined {
    const named = this.byName.get(`${kind}/${name}`) ?? [];
    const exact = named.filter((document) => metadataOf(document).namespace === namespace);
    const [found, ...others] =
      exact.length > 0 ? exact : named.filter((one) => !namespace || !metadataOf(one).namespace);
    const rival = others.find((other) => JSON.stringify(other.value) !== JSON.stringify(found?.value));
    if (found && rival) {
      const message = `this ${kind} is declared differently at ${found.file}:${found.lineOf("")}`;
      refuse({ file: rival.file, line: rival.lineOf(""), subject: name, message });
    }
    if (found) for (const document of [found, ...others]) this.usedFiles.add(document.file);
    return found;
  }

  /** The text under the first of `keys` that a Secret has. Nothing, if the Secret is not in the files. */
  secretText(name: string, namespace: string | undefined, keys: string[]): string | undefined {
    const document = this.find("Secret", name, namespace);
    if (!document) return undefined;
    const { data = {}, stringData = {} } = parseDocument(secretSchema, document, name);
    const text = keys.map((key) => stringData[key] ?? Buffer.from(data[key] ?? "", "base64").toString()).find(Boolean);
    return text ?? refuse({ ...placeIn(document)("data"), subject: name, message: `has no ${keys.join(" or ")}` });
  }
}
