import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { findOnPath } from "../child";
import { shellQuote } from "../environment";
import { LOOPBACK } from "../ports";
import { InstallContext } from "./context";

export function findIpmitool(): string {
  const ipmitool = findOnPath("ipmitool");
  if (ipmitool) return ipmitool;
  throw new Error("Slow IPMI needs ipmitool on PATH. On Debian, run: sudo apt-get install ipmitool");
}

/**
 * Rufio's environment. With `slowIpmi` it is that of a site that has turned IPMI off: Rufio finds the real ipmitool, as
 * in its own image, and nothing answers that. Otherwise Rufio has no PATH, and so leaves IPMI out.
 */
export async function rufioEnvironment({ folder, slowIpmi, onStop }: InstallContext): Promise<Record<string, string>> {
  if (!slowIpmi) return {};
  const silent = createSocket("udp4");
  await once(silent.bind(0, LOOPBACK), "listening");
  onStop(() => silent.close());
  // Only root could listen on IPMI's port, and only for one sandbox. So calls to that port go to the silent one.
  const launcher = `#!/bin/sh
for argument; do
  shift
  [ "$previous $argument" = "-p 623" ] && argument=${silent.address().port}
  set -- "$@" "$argument"
  previous=$argument
done
exec ${shellQuote(findIpmitool())} "$@"
`;
  writeFileSync(folder.path("rufio-path", "ipmitool"), launcher, { mode: 0o755 });
  return { PATH: folder.path("rufio-path") };
}
