import * as z from "zod";

const flag = z.literal(true).optional();
const text = z.string().optional();

/** Each revision is recorded separately, so that removing one does not make another look new. */
export const revisionsSchema = z.object({ revision: text, memberRevision: text, clusterRevision: text });
export const REVISIONS = revisionsSchema.keyof().options;

/** What a run is to put on a machine. */
export const installSchema = revisionsSchema.extend({
  template: text,
  /** The names of the template's actions, if they can be known. */
  actions: z.array(z.string()).optional(),
  /** The disks that it is known to replace, with an image or by a wipe. */
  replaces: z.array(z.string()).optional(),
  /** The template leaves the first disk empty. */
  wipes: flag,
  /** `<which parts are secret>:<digest>` of the template and the user's inputs, without the secret parts. */
  digest: text,
  /** `<key id>:<HMAC>` of the same with the secret parts, under a key that only the Pulumi state has. */
  secretDigest: text,
  /** Set if the member overrides the pool's template or inputs: the digest without that override. */
  poolDigest: text,
  /** A host's image, for its outputs. */
  image: z.object({ url: z.string(), checksum: z.string() }).optional(),
  /** A cluster's node. */
  node: z
    .object({
      /** The fingerprint of the CA that it trusts. */
      ca: z.string(),
      /** It has the CA's key and runs etcd. */
      controls: z.boolean(),
      version: z.string(),
      /** Digests of the settings that take effect only at `kubeadm init`. */
      founding: z.record(z.string(), z.string()),
    })
    .optional(),
});
export type Install = z.output<typeof installSchema>;

/** Says which revision is new, if one is. */
export function newRevision(
  install: Install,
  { install: recorded, earlier }: { install: Install; earlier?: Install },
): string | undefined {
  const key = REVISIONS.find((each) => ![undefined, recorded[each], earlier?.[each]].includes(install[each]));
  const member = install.memberRevision?.startsWith("image:") ? "its image URL" : "its own `revision`";
  return key && `${key === "memberRevision" ? member : "`revision`"} is new`;
}

/** Digests of different schemes count as unchanged. */
export function isOutdated(install: Install, recorded: Install): boolean {
  const comparable = (["secretDigest", "digest"] as const).find(
    (key) => install[key] && install[key].split(":")[0] === recorded[key]?.split(":")[0],
  );
  return comparable !== undefined && install[comparable] !== recorded[comparable];
}

/** Whether the only change is that the member's override was removed. */
export function onlyLostOverride(install: Install, { poolDigest }: Install): boolean {
  return install.poolDigest === undefined && poolDigest !== undefined && !isOutdated(install, { digest: poolDigest });
}

/** Whether two installs run actions of the same names, which a rename requires. */
export function hasSameActions(install: Install, recorded: Install): boolean {
  // With no template to read there is only its name, and an external host has none.
  if (install.digest === undefined) return [undefined, recorded.template].includes(install.template);
  if (!install.actions || !recorded.actions) return !isOutdated({ digest: install.digest }, recorded);
  return install.wipes === recorded.wipes && install.actions.join("\n") === recorded.actions.join("\n");
}
