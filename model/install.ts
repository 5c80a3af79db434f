import { Install, Layer, REVISIONS } from "./record-schema";

/** Says which revision is new, if one is. */
export function newRevision(
  install: Install,
  { install: recorded, earlier }: Pick<Layer, "install" | "earlier">,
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

/** Whether the member has only lost its own template or inputs, and the pool's are as they were. */
export function onlyLostOverride(install: Install, { poolDigest }: Install): boolean {
  return install.poolDigest === undefined && poolDigest !== undefined && !isOutdated(install, { digest: poolDigest });
}

/** Whether two installs are the same job, as a rename needs: the same actions by name. */
export function hasSameActions(install: Install, recorded: Install): boolean {
  if (install.digest === undefined) return true;
  if (!install.actions || !recorded.actions) return !isOutdated({ digest: install.digest }, recorded);
  return install.wipes === recorded.wipes && install.actions.join("\n") === recorded.actions.join("\n");
}
