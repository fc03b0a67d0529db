import { basename, dirname, join } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import { textAt } from "../../shared/base/json.js";
import { decodeText, isManifestFile, shown, toolOfFile } from "../manifest/files.js";
import { parseDocuments } from "../manifest/read.js";
import { type Entry, type EntryContext, type EntryResult, openInput } from "./entry.js";
import { fillPath } from "./placeholders.js";
import { decryptTree } from "./sops/decrypt.js";
import { digestOfTree, type FileTree, SizeLimit } from "./workspace/file-tree.js";
import { nameOf } from "./workspace/root.js";
import type { Workspace } from "./workspace/workspace.js";

interface ManifestFiles {
  path: string;
  /** What the paths of `files` are relative to. */
  folder: string;
  files: FileTree;
  digest: string;
}

/** Picks the same files as `-f`. */
async function readManifestFiles({ root }: Workspace, path: string): Promise<ManifestFiles> {
  const limit = new SizeLimit();
  if (!(await root.get(path)).stats.isDirectory()) {
    const files = new Map([[basename(path), await root.readFile(path, limit)]]);
    return { path, folder: dirname(path), files, digest: digestOfTree(files) };
  }
  const files = await root.readTree(path, limit, (inner, isFolder) => {
    const name = basename(inner);
    const tool = toolOfFile(name);
    if (tool) {
      const folder = shown(nameOf(join(path, dirname(inner))));
      throw badInput(`${folder} has a ${name}; name it with "${tool}", and not with "path"`);
    }
    return !name.startsWith(".") && (isFolder || isManifestFile(name));
  });
  return { path, folder: path, files, digest: digestOfTree(files) };
}

async function parseManifestFiles(workspace: Workspace, source: ManifestFiles): Promise<EntryResult> {
  const { files, plaintext } = await decryptTree(workspace, source.files, nameOf(source.folder));
  const documents = [...files].flatMap(([path, content]) => {
    const name = shown(nameOf(join(source.folder, path)));
    return parseDocuments(decodeText(content, name), name).documents;
  });
  // Leaving an emptied folder out would prune its objects.
  if (documents.length === 0) throw badInput(`${shown(nameOf(source.path))}: no manifests found`);
  const own = documents.find(({ value }) => textAt(value, "apiVersion").startsWith("spokework.dev/"));
  if (own) throw badInput(`${own.place}: this is a Spokework document, and "path" takes only manifests`);
  return { documents, plaintext };
}

/** `path:` names a file of manifests, or a folder of them. */
export async function openPathEntry(written: string, { workspace, base }: EntryContext): Promise<Entry> {
  const input = await openInput(written, (cluster) => {
    const path = fillPath(base, written, cluster);
    return workspace.once(["manifest files", path], () => readManifestFiles(workspace, path));
  });
  return {
    description: `path ${written}`,
    inputs: [input],
    async render({ cluster }) {
      const source = await input.forCluster(cluster);
      return workspace.once(["manifests", source.path], () => parseManifestFiles(workspace, source));
    },
  };
}
