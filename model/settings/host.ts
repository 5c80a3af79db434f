import * as z from "zod";
import { digest } from "../common/json";
import * as values from "../common/values";
import { RolloutSpec, rolloutSpecOf, runFields } from "./rollout-spec";

/** A host's arguments that are not its Hardware's. Its Template checks the rest of `image`. */
export const hostSchema = runFields.omit({ rerunOnChange: true }).extend({
  hardware: values.objectName,
  template: values.objectName.optional(),
  online: z
    .boolean()
    .default(true)
    .describe("The power state to hold. An offline host is neither provisioned nor deprovisioned by it."),
  externallyProvisioned: z
    .boolean()
    .default(false)
    .describe("Manages power only. Clearing it takes `image` as installed."),
  image: z.looseObject({ url: z.string(), checksum: z.string() }).optional(),
});

/** Strips the login and query, which may hold credentials and can change while the image stays the same. */
function shownUrl(url: string): string {
  return url.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "");
}

const revisionOf = (url: string): string => `image:${digest(url)}`;

export function hostSpecOf(
  { hardware, online, externallyProvisioned, image, ...run }: z.output<typeof hostSchema>,
  imageIsSecret: boolean,
): RolloutSpec {
  const members = image || externallyProvisioned ? [hardware] : [];
  const overrides = image ? { [hardware]: { revision: revisionOf(shownUrl(image.url)) } } : {};
  const spec = rolloutSpecOf("host", { ...run, rerunOnChange: false, members, overrides });
  const shown = image && !imageIsSecret ? { url: shownUrl(image.url), checksum: shownUrl(image.checksum) } : undefined;
  Object.assign(spec.settings, {
    image: shown,
    external: externallyProvisioned || undefined,
    paused: online ? undefined : "the host is offline",
  });
  return spec;
}
