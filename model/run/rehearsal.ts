import { createHash } from "node:crypto";
import { outlineOf, RunRequest } from "./request";

const PREFIX = "rehearsal-";
/** A `worker` key, with what may stand between it and its text: an anchor, a quote or a block's header. */
const WORKER = /\bworker["']?[ \t]*:\s*(&\S+\s+)?(["']|[|>][-+\d]*\s+)?/g;

/** How to have a template rendered with no chance that a machine runs it. */
export interface Rehearsal {
  hardwareMap: Record<string, string>;
  /** Where the workers are not plain keys of `hardwareMap`: a copy of the template in which each has a prefix. */
  copy?: string;
}

export function rehearsalOf({ template, hardwareMap }: RunRequest, runName: string): Rehearsal {
  const { workers = [] } = template ? outlineOf(template) : {};
  const keys = workers.flatMap((worker) => (worker.from === "hardwareMap" ? worker.key : []));
  if (keys.length === 0 || keys.length < workers.length) {
    return { hardwareMap, copy: (template?.spec?.data ?? "").replace(WORKER, `$&${PREFIX}`) };
  }
  // A multicast address, which no interface can have, in case the template takes it apart.
  const nobody = `03${createHash("sha256").update(runName).digest("hex").slice(0, 10).replace(/../g, ":$&")}`;
  const standIns = keys.filter((key) => hardwareMap[key]).map((key) => [key, nobody]);
  return { hardwareMap: { ...hardwareMap, ...Object.fromEntries(standIns) } };
}

/** The worker that the real template gives where its copy gave `rendered`. An alias repeats one that came before. */
export function workerBehind(rendered: string): string | undefined {
  const worker = rendered.replace(PREFIX, "").replace(/^["']|["']$/g, "");
  return worker.startsWith("*") ? undefined : worker;
}
