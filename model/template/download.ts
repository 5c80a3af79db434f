import * as z from "zod";
import * as values from "../common/values";
import { Text } from "./text";

/** Runs the scripts that download. Alpine's wget verifies certificates, which that of the busybox image does not. */
export const TOOLS_IMAGE = "docker.io/library/alpine:3.22";

export const UNPACKERS: Record<string, string> = {
  gz: "gzip",
  xz: "unxz",
  bz2: "bunzip2",
  bzip2: "bunzip2",
  zst: "zstd",
  zs: "zstd",
};
const DIGEST_LENGTHS = { md5: 32, sha256: 64, sha512: 128 };

/** A disk image on a web server. */
export interface Download {
  url: string;
  /** A digest, or the URL of a checksum file. */
  checksum?: string;
  checksumType?: keyof typeof DIGEST_LENGTHS | "auto";
  compressed?: boolean;
  /** The user's own in place of TOOLS_IMAGE. */
  image?: string;
}

export const checksumSchema = z.string().transform((text) => text.trim().replace(/^(md5|sha256|sha512):/i, ""));

const isUrl = (text: string): boolean => values.httpUrl.safeParse(text).success;

/** Empty if it is no URL. */
export function fileNameOf(url: string): string {
  if (!isUrl(url)) return "";
  const name = new URL(url).pathname.split("/").at(-1) ?? "";
  return new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get("name") ?? name;
}

/** `a.raw.xz` is of the kind `raw`, and needs unxz. */
export function fileTypeOf(url: string): { kind: string; unpacker?: string } {
  const [last = "", previous = ""] = fileNameOf(url).toLowerCase().split(".").reverse();
  return Object.hasOwn(UNPACKERS, last) ? { kind: previous, unpacker: UNPACKERS[last] } : { kind: last };
}

function digestLengths({ checksumType = "auto" }: Pick<Download, "checksumType">): number[] {
  return checksumType === "auto" ? Object.values(DIGEST_LENGTHS) : [DIGEST_LENGTHS[checksumType]];
}

/** Reports what the scripts could not verify or unpack. */
export function checkDownload(download: Download, context: z.RefinementCtx): void {
  const { url, checksum, compressed, image } = download;
  const lengths = digestLengths(download);
  const isDigest = (text: string): boolean => /^[0-9a-f]+$/i.test(text) && lengths.includes(text.length);
  if (checksum !== undefined && !isUrl(checksum) && !isDigest(checksum)) {
    values.fault(context, "checksum", `must be ${lengths.join(" or ")} hex digits, or the URL of a checksum file`);
  }
  if (fileTypeOf(url).unpacker === "zstd" && compressed !== false && !image) {
    values.fault(context, "url", "needs zstd, which Alpine lacks: set `image` to one that adds it, or use gzip or xz");
  }
}

/** What the scripts need to know of a download. An empty COMPRESSED leaves it to the suffix. */
export function downloadEnvironment(download: Omit<Download, "url"> & { url: Text }): Record<string, Text> {
  const { url, checksum = "", compressed } = download;
  if (typeof url !== "string") return { IMG_URL: url, COMPRESSED: String(compressed ?? ""), CHECKSUM: "" };
  return {
    IMG_URL: new URL(url).href,
    IMG_NAME: fileNameOf(url),
    COMPRESSED: String(compressed ?? fileTypeOf(url).unpacker !== undefined),
    CHECKSUM: isUrl(checksum) ? new URL(checksum).href : checksum.toLowerCase(),
    DIGEST_LENGTHS: digestLengths(download).join(" "),
  };
}
