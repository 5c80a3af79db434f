import { parseDocument } from "yaml";
import * as z from "zod";
import { isObject, JsonObject, plain } from "../common/json";
import { refuse } from "../common/problems";
import * as values from "../common/values";
import { dataUrl, file, IgnitionPart } from "./ignition";

const text = z.string().optional();
const flag = z.boolean().optional();
const count = z.int().min(0).optional();
const words = z.array(z.string()).optional();
const list = <S extends z.ZodType>(item: S): z.ZodOptional<z.ZodArray<S>> => z.array(item).optional();

const path = z.string().regex(/^(\/(?!\.\.?(\/|$))[^/\0]+)+$/, "must be a plain absolute path");
const mode = z
  .int()
  .min(0)
  .max(0o7777)
  .refine(
    (bits) => bits <= 0o777 || !/^[0-7]{3}$/.test(String(bits)),
    "is decimal; write it with a leading 0, such as 0644",
  )
  .optional();
const who = z.strictObject({ id: count, name: text }).optional();
const node = { path, overwrite: flag, user: who, group: who };
const unitName = z.string().regex(/^[\w:.@\\-]+\.[a-z]+$/, "must be a unit's name, with its suffix");
const dropins = list(
  z.strictObject({ name: z.string().regex(/^[\w.@-]+\.conf$/, "must end in .conf"), contents: text }),
);
const unit = { name: unitName, enabled: flag, mask: flag, contents: text, dropins };
const passwd = z
  .strictObject({
    users: list(
      z.strictObject({
        name: z.string(),
        password_hash: text,
        ssh_authorized_keys: words,
        uid: count,
        gecos: text,
        home_dir: text,
        no_create_home: flag,
        primary_group: text,
        groups: words,
        no_user_group: flag,
        no_log_init: flag,
        shell: text,
        system: flag,
      }),
    ),
    groups: list(z.strictObject({ name: z.string(), gid: count, password_hash: text, system: flag })),
  })
  .optional();
const remoteUrl = z.url({ protocol: /^(https?|tftp|s3|gs|data)$/ });
const compression = z.literal("gzip").optional();

const butaneContents = z
  .strictObject({
    inline: text,
    source: remoteUrl.optional(),
    compression,
    http_headers: list(z.strictObject({ name: z.string(), value: text })),
    verification: z
      .strictObject({ hash: z.string().regex(/^(sha256-[0-9a-f]{64}|sha512-[0-9a-f]{128})$/, "must be sha512-<hex>") })
      .optional(),
  })
  .refine(({ inline, source }) => (inline === undefined) !== (source === undefined), "needs one of inline and source")
  .transform(({ inline, ...rest }) => (inline === undefined ? rest : { ...rest, source: dataUrl(inline) }));

const butaneSchema = z.strictObject({
  variant: z.literal("flatcar"),
  version: z.enum(["1.0.0", "1.1.0"]),
  passwd,
  systemd: z.strictObject({ units: list(z.strictObject(unit)) }).optional(),
  kernel_arguments: z.strictObject({ should_exist: words, should_not_exist: words }).optional(),
  storage: z
    .strictObject({
      files: list(
        z
          .strictObject({ ...node, mode, contents: butaneContents.optional(), append: list(butaneContents) })
          .refine(({ overwrite, contents }) => !overwrite || contents, "has overwrite without contents"),
      ),
      directories: list(z.strictObject({ ...node, mode })),
      links: list(z.strictObject({ ...node, target: z.string(), hard: flag })),
    })
    .optional(),
});

const onRoot = { ...node, filesystem: z.literal("root", { error: 'must be "root"' }).optional() };
const clcContents = z.strictObject({
  inline: text,
  remote: z
    .strictObject({
      url: remoteUrl,
      compression,
      verification: z
        .strictObject({
          hash: z.strictObject({ function: z.literal("sha512"), sum: z.string().regex(/^[0-9a-f]{128}$/) }),
        })
        .optional(),
    })
    .optional(),
});

const clcSchema = z.strictObject({
  passwd,
  systemd: z.strictObject({ units: list(z.strictObject({ ...unit, enable: flag })) }).optional(),
  networkd: z.strictObject({ units: list(z.strictObject({ name: unitName, contents: text, dropins })) }).optional(),
  storage: z
    .strictObject({
      files: list(z.strictObject({ ...onRoot, mode, append: flag, contents: clcContents.optional() })),
      directories: list(z.strictObject({ ...onRoot, mode })),
      links: list(z.strictObject({ ...onRoot, target: z.string(), hard: flag })),
    })
    .optional(),
});

function camelCased(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(camelCased);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [
      key.replace(/_(.)/g, (_, next: string) => next.toUpperCase()),
      camelCased(inner),
    ]),
  );
}

function clcSource({ inline = "", remote }: z.output<typeof clcContents> = {}): JsonObject {
  const hash = remote?.verification?.hash;
  return remote
    ? {
        source: remote.url,
        compression: remote.compression,
        verification: hash && { hash: `${hash.function}-${hash.sum}` },
      }
    : { source: dataUrl(inline) };
}

function fromClc({ passwd: accounts, systemd, networkd, storage }: z.output<typeof clcSchema>): object {
  const onlyNode = <T extends { filesystem?: string }>({ filesystem: _root, ...rest }: T): Omit<T, "filesystem"> =>
    rest;
  const files = (storage?.files ?? [])
    .map(onlyNode)
    .map(({ append, contents, overwrite = true, ...rest }) =>
      append ? { ...rest, append: [clcSource(contents)] } : { ...rest, overwrite, contents: clcSource(contents) },
    );
  const networkFiles = (networkd?.units ?? []).flatMap(({ name, contents, dropins: extras = [] }) => [
    ...(contents === undefined ? [] : [file(`/etc/systemd/network/${name}`, contents)]),
    ...extras.map((extra) => file(`/etc/systemd/network/${name}.d/${extra.name}`, extra.contents ?? "")),
  ]);
  return {
    passwd: accounts,
    systemd: { units: systemd?.units?.map(({ enable, ...rest }) => ({ enabled: enable, ...rest })) },
    storage: {
      files: [...files, ...networkFiles],
      directories: storage?.directories?.map(onlyNode),
      links: storage?.links?.map(onlyNode),
    },
  };
}

/** A Container Linux Config or Butane snippet as Ignition. A key that is not translated is an error, never dropped. */
export function translateSnippet(snippet: string): IgnitionPart {
  // Both are YAML 1.1, where 0644 is octal.
  const document = parseDocument(snippet, { version: "1.1" });
  const [syntax] = document.errors;
  if (syntax) refuse({ message: `is not valid YAML at line ${syntax.linePos?.[0].line} (${syntax.code})` });
  const value: unknown = document.toJS();
  if (!isObject(value))
    refuse({ message: "must be the text of a Container Linux Config or Butane file, not its name" });
  if (!("variant" in value)) return plain(camelCased(fromClc(values.parse(clcSchema, value)))) as IgnitionPart;
  const { variant: _variant, version: _version, ...config } = values.parse(butaneSchema, value);
  return plain(camelCased(config)) as IgnitionPart;
}
