import { readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { packageRoot } from "../../../shared/process/version.js";

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string | Buffer;
}

const folder = join(packageRoot, "dist", "ui");

const contentTypes: Record<string, string | undefined> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** A path is never decoded, and these names have no separator, so none leads out of the folder. */
const builtFile = /^\/(assets\/)?[\w-][\w.-]*\.\w+$/;

export function textReply(status: number, text: string): Reply {
  return { status, headers: { "content-type": "text/plain; charset=utf-8" }, body: `${text}\n` };
}

async function read(path: string): Promise<Reply | undefined> {
  const type = contentTypes[extname(path)];
  if (!type || !builtFile.test(path)) return undefined;
  const body = await readFile(join(folder, path)).catch(() => undefined);
  // The build puts a hash of the content in the name of each asset.
  const caching = path.startsWith("/assets/") && { "cache-control": "max-age=31536000, immutable" };
  return body && { status: 200, headers: { "content-type": type, ...caching }, body };
}

/** A built file. Any other path outside /assets/ is a screen, such as /works/edge-1/app.js, and gets the page. */
export async function fileReply(path: string): Promise<Reply> {
  const file = await read(path);
  if (file) return file;
  if (path.startsWith("/assets/")) return textReply(404, "There is no such file.");
  return (
    (await read("/index.html")) ?? textReply(500, "The page is not built. In a clone, run: npm run build")
  );
}

/** Compresses a reply if the browser accepts that, which matters through an SSH tunnel. */
export async function compressed(reply: Reply, acceptEncoding = ""): Promise<Reply> {
  const headers = { ...reply.headers, vary: "accept-encoding" };
  if (!/\bgzip\s*(,|$)/.test(acceptEncoding)) return { ...reply, headers };
  const body = await promisify(gzip)(reply.body);
  return { ...reply, headers: { ...headers, "content-encoding": "gzip" }, body };
}
