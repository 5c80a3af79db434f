import { JsonObject, plain } from "../common/json";

export interface Flatcar {
  osChannel: string;
  osVersion: string;
  /** A mirror of one channel and architecture. */
  baseUrl?: string;
  architecture: string;
}

const OEM_PARTITION = 6;

/** The arguments of a pool's Template. It holds no secret: each machine's Ignition comes through its `hardwareMap`. */
export function flatcarTemplate(
  { osChannel, osVersion, baseUrl, architecture }: Flatcar,
  registry?: string,
): JsonObject {
  const base = baseUrl?.replace(/\/+$/, "") ?? `https://${osChannel}.release.flatcar-linux.net/${architecture}-usr`;
  const url = `${base}/${osVersion}/flatcar_production_image.bin.bz2`;
  const image2disk = { name: "write-image", url, checksum: `${url}.DIGESTS` };
  const contents = { expression: ".ignition" };
  const config = {
    name: "write-ignition",
    partition: OEM_PARTITION,
    fsType: "btrfs",
    path: "/config.ign",
    mode: "0600",
    contents,
  };
  return plain({ registry, actions: [{ image2disk }, { writefile: config }] });
}
