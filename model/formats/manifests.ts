import * as z from "zod";
import { isObject, plain } from "../common/json";
import { refuse } from "../common/problems";
import * as values from "../common/values";
import { ANNOTATIONS } from "../tinkerbell/kubernetes";
import { subjectOf } from "./entry";
import { text, withoutEffect } from "./fields";
import { parseDocument, partOf, placeIn, YamlDocument } from "./yaml-documents";

const textMap = z
  .record(z.string(), text)
  .transform((map) => plain(map) as Record<string, string>)
  .optional();
const NOT_THE_USERS = /^(kubectl\.kubernetes\.io\/last-applied-configuration$|pulumi-tinkerbell\/)/;

/** The metadata that an object's author wrote, without what the API server adds. */
export const metadataSchema = z.strictObject({
  name: values.scalarText.default(""),
  namespace: text,
  labels: textMap,
  annotations: textMap,
  ...withoutEffect(`generateName uid resourceVersion generation selfLink creationTimestamp deletionTimestamp
    deletionGracePeriodSeconds ownerReferences finalizers managedFields clusterName`),
});
export type Metadata = z.output<typeof metadataSchema>;

/** The annotations that the object's author wrote, and those of our `marks` that are set. */
export function usersAnnotations(
  { annotations = {} }: Metadata,
  marks: { installed?: boolean | "record"; unread?: string } = {},
): Record<string, string> | undefined {
  const kept = Object.entries(annotations).filter(([key]) => !NOT_THE_USERS.test(key));
  if (marks.installed) kept.push([ANNOTATIONS.installed, String(marks.installed)]);
  if (marks.unread) kept.push([ANNOTATIONS.unread, marks.unread]);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function jsonAnnotation(document: YamlDocument, metadata: Metadata, key: string): unknown {
  const json = metadata.annotations?.[key];
  try {
    return json ? JSON.parse(json, (_key, value: unknown) => value ?? undefined) : undefined;
  } catch {
    const place = placeIn(document)(`metadata.annotations["${key}"]`);
    refuse({ ...place, subject: subjectOf(metadata.name), message: "is not JSON" });
  }
}

export function metadataOf(document: YamlDocument): { name?: string; namespace?: string } {
  const { name, namespace } = isObject(document.value.metadata) ? document.value.metadata : {};
  return { name: text.safeParse(name).data, namespace: text.safeParse(namespace).data };
}

const listSchema = z.strictObject(withoutEffect("apiVersion kind metadata items") as z.ZodRawShape);

/** The objects of a document: itself, or the items of a list as `kubectl get` prints it. */
export function objectsIn(document: YamlDocument): YamlDocument[] {
  const { apiVersion, kind, items } = document.value;
  if (typeof kind !== "string" || !(kind === "List" || (kind.endsWith("List") && items))) return [document];
  parseDocument(listSchema, document);
  if (!Array.isArray(items)) return items ? refuse({ ...placeIn(document)("items"), message: "must be a list" }) : [];
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.map((item, index) => partOf(document, `items[${index}]`, isObject(item) && { ...implied, ...item }));
}
