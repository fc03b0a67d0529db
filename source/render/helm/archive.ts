import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { badInput, hasCode } from "../../../shared/base/errors.js";
import { shown } from "../../manifest/files.js";
import { type FileTree, type SizeLimit, treeTooLarge } from "../workspace/file-tree.js";

/** The files of a packaged chart, without the folder that holds them all. As in Helm, links are not followed. */
export async function unpackChart(archive: Buffer, name: string, limit: SizeLimit): Promise<FileTree> {
  const files: FileTree = new Map();
  try {
    const tar = await promisify(gunzip)(archive, { maxOutputLength: Math.max(limit.bytesLeft, 1) });
    const entries = (await import("tar-stream")).extract();
    entries.end(tar);
    for await (const entry of entries) {
      const content = await buffer(entry);
      limit.countFile(content.length);
      if (entry.header.type !== "file") continue;
      const path = posix.normalize(entry.header.name.split(/[/\\]/).slice(1).join("/"));
      if (/^(\.\.?(\/|$)|\/)/.test(path))
        throw badInput(`its file ${shown(entry.header.name)} is outside the chart`);
      files.set(path, content);
    }
  } catch (error) {
    if (hasCode(error, "InvalidArgument")) throw badInput(`${shown(name)}: ${error.message}`);
    const tooLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
    throw badInput(`${shown(name)}: ${tooLarge ? treeTooLarge : "it is not a chart's archive (.tgz)"}`);
  }
  return files;
}
