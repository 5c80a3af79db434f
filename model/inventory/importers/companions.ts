import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { refuse } from "../../common/problems";
import * as values from "../../common/values";
import { subjectOf } from "../../formats/entry";
import { skipped, text, withoutEffect } from "../../formats/fields";
import { metadataOf } from "../../formats/manifests";
import { parseDocument, parseDocuments, placeIn, valueAt, YamlDocument } from "../../formats/yaml-documents";

const base64Text = values.scalarText
  .transform((given) => given.replace(/\s/g, ""))
  .pipe(z.base64("is not base64"))
  .transform((given) => Buffer.from(given, "base64"))
  .refine(isUtf8, "is not UTF-8 text once it is decoded")
  .transform(String);

const secretSchemas = new Map<
  string,
  z.ZodType<Partial<Record<"data" | "stringData", Record<string, string | undefined>>>>
>();

/** A Secret of which only one key is used. */
function secretSchema(key: string): NonNullable<ReturnType<typeof secretSchemas.get>> {
  const schema =
    secretSchemas.get(key) ??
    z.strictObject({
      data: z.object({ [key]: base64Text.optional() }).optional(),
      stringData: z.object({ [key]: text }).optional(),
      metadata: skipped,
      ...withoutEffect("apiVersion kind type immutable"),
    });
  secretSchemas.set(key, schema);
  return schema;
}

export interface SecretValue {
  key: string;
  text: string;
  /** The text read as YAML, with the lines of the Secret's file. */
  asDocument: () => YamlDocument;
}

/** In `{ password: a,b }`, YAML takes the end of the password for a key with no value. */
function refuseSplitPassword(document: YamlDocument, subject: string | undefined): void {
  const entries = Object.entries(Object(document.value.stringData));
  const after = entries[entries.findIndex(([key]) => key === "password") + 1];
  if (!after || after[1] !== undefined || after[0] === "username") return;
  const message = "is followed by a key with no value. If that is part of the password, put it in quotes";
  refuse({ ...placeIn(document)("stringData.password"), subject, message });
}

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
      refuse({ file: rival.file, line: rival.lineOf(""), subject: subjectOf(name), message });
    }
    if (found) for (const document of [found, ...others]) this.usedFiles.add(document.file);
    return found;
  }

  /** The first of `keys` that a Secret has. Nothing, if the Secret is not in the files. */
  secretValue(name: string, namespace: string | undefined, keys: string[]): SecretValue | undefined {
    const document = this.find("Secret", name, namespace);
    if (!document) return undefined;
    const subject = subjectOf(name);
    for (const key of keys) {
      const { data, stringData } = parseDocument(secretSchema(key), document, subject);
      const found = stringData?.[key] ?? data?.[key];
      if (!found) continue;
      const isPlain = valueAt(document.value, `stringData.${key}`) !== undefined;
      if (isPlain && key === "password") refuseSplitPassword(document, subject);
      const lineAt = (line: number): number =>
        isPlain ? document.lineOf(`stringData.${key}`) + line : document.lineOf(`data.${key}`);
      const asDocument = (): YamlDocument =>
        parseDocuments(document.file, found, lineAt)[0] ?? { ...document, value: {} };
      return { key, text: found, asDocument };
    }
    return refuse({ ...placeIn(document)("data"), subject, message: `has no ${keys.join(" or ")}` });
  }
}
