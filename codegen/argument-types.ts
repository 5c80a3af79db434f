// Writes the components' argument types from the schemas that check them. The build runs it before tsc.
import { writeFileSync } from "node:fs";
import * as z from "zod";
import { publicTypes } from "../model/arguments/public-types";
import { ArgumentMeta } from "../model/common/argument-meta";

const HEADER = `// Generated from the schemas in model/ by codegen/argument-types.ts. Do not edit.
import type { Input, Resource } from "@pulumi/pulumi";
import type { Hardware, HardwareClassification, Inventory, Template } from "./index";`;

type Schema = z.core.$ZodType;

interface Unwrapped extends ArgumentMeta {
  def: z.core.$ZodTypes["_zod"]["def"];
  fallback?: unknown;
}

/** The schema that sees the user's value first, with the metadata and default of everything around it. */
function unwrap(schema: Schema): Unwrapped {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const meta: ArgumentMeta = z.globalRegistry.get(schema) ?? {};
  const piped = def.type === "pipe" && (def.in._zod.def.type === "transform" ? def.out : def.in);
  const inner = (meta.shownAs as Schema | undefined) ?? ("innerType" in def ? def.innerType : piped);
  return {
    ...(inner ? unwrap(inner) : { def }),
    ...("defaultValue" in def && { fallback: def.defaultValue }),
    ...meta,
  };
}

/** A component inside an Output would not be seen when the constructor runs. */
function holdsReference(schema: Schema): boolean {
  const { def, references } = unwrap(schema);
  if (def.type === "object") return Object.values(def.shape).some(holdsReference);
  if (def.type === "record") return holdsReference(def.valueType);
  return def.type === "array" ? holdsReference(def.element) : references !== undefined;
}

const comment = (text?: string): string => (text ? `/** ${text} */\n` : "");

function descriptionOf({ description = "", fallback, def }: Unwrapped): string {
  if (fallback === undefined || def.type === "object" || description.includes("@default")) return description;
  return `${description} @default ${JSON.stringify(fallback).replace(/^(\[\]|\{\}|"")$/, "none")}`.trim();
}

function objectType({ shape, catchall }: z.core.$ZodObjectDef, inputs: boolean, oneKey?: boolean): string {
  if (catchall?._zod.def.type === "unknown") return "Record<string, unknown>";
  const fields = Object.entries(shape).map(([key, schema]) => {
    const field = unwrap(schema);
    const isOptional = !oneKey && (field.filledIn || z.safeParse(schema, undefined).success);
    const text = `${comment(descriptionOf(field))}${key}${isOptional ? "?" : ""}: ${valueType(schema, inputs)};`;
    return text.replace(/^/gm, "  ");
  });
  if (fields.length === 0) return "object";
  return (oneKey ? fields : [fields.join("\n")]).map((body) => `{\n${body}\n}`).join(" | ");
}

function structureOf({ def, data, oneKey }: Unwrapped, mayHaveInputs: boolean): string {
  const inputs = mayHaveInputs && !data;
  const union = (types: string[]): string => [...new Set(types)].join(" | ");
  if (def.type === "object") return objectType(def, inputs, oneKey);
  if (def.type === "array") return `Array<${valueType(def.element, inputs)}>`;
  if (def.type === "record") return `Record<string, ${valueType(def.valueType, inputs)}>`;
  if (def.type === "union") return union(def.options.map((option) => typeOf(option, inputs)));
  if (def.type === "enum" || def.type === "literal")
    return union(Object.values(def.type === "enum" ? def.entries : def.values).map((value) => JSON.stringify(value)));
  if (["string", "number", "boolean", "unknown"].includes(def.type)) return def.type;
  throw new Error(`A zod ${def.type} has no public type: give it \`shownAs\``);
}

const declarations = new Map<string, string>();

function declare(name: string, type: Unwrapped): string {
  const body = structureOf(type, true);
  const isInterface = type.def.type === "object" && !type.oneKey;
  const text = `${comment(type.summary)}export ${isInterface ? `interface ${name} ${body}` : `type ${name} = ${body};`}`;
  if ((declarations.get(name) ?? text) !== text) throw new Error(`Two schemas have the title ${name}`);
  declarations.set(name, text);
  return name;
}

function typeOf(schema: Schema, inputs: boolean): string {
  const type = unwrap(schema);
  const text = type.title && (inputs || type.data) ? declare(type.title, type) : structureOf(type, inputs);
  return type.partial ? `Partial<${text}>` : text;
}

/** The type of a field or an item. It takes an Input wherever one can be resolved. */
function valueType(schema: Schema, inputs: boolean): string {
  const { references, byName, plain } = unwrap(schema);
  const type = typeOf(schema, inputs);
  const takesInput = inputs && !plain && type !== "unknown" && (references || !holdsReference(schema));
  const own = takesInput ? `Input<${type}>` : type;
  return references ? [...references, ...(byName ? [own] : [])].join(" | ") : own;
}

for (const [name, schema] of Object.entries(publicTypes)) declare(name, unwrap(schema));
writeFileSync("components/args.generated.ts", `${[HEADER, ...declarations.values()].join("\n\n")}\n`);
