import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer, IncomingMessage, Server, ServerResponse } from "node:http";
import { join, posix } from "node:path";
import { pipeline } from "node:stream/promises";

/** Returns the text to answer with, or undefined to leave the request to the files. */
export type Route = (path: string, response: ServerResponse) => Promise<string | undefined>;

/** A web server for a folder's files. */
export function fileServer(folder: string, route?: Route): Server {
  async function serve({ url = "", method }: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = posix.resolve("/", decodeURIComponent(url.replace(/\?.*/, "")));
    const text = await route?.(path, response);
    if (text !== undefined) return void response.end(text);
    const file = await stat(join(folder, path)).catch(() => undefined);
    if (!file?.isFile()) return void response.writeHead(404).end();
    response.setHeader("content-length", file.size);
    if (method === "HEAD") response.end();
    else await pipeline(createReadStream(join(folder, path), { highWaterMark: 2 ** 20 }), response);
  }
  return createServer((request, response) => serve(request, response).catch(() => response.destroy()));
}
