import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { badInput } from "../../../shared/base/errors.js";

/** Files in memory, by relative path. Programs read a private copy of one, so what is digested is what is rendered. */
export type FileTree = Map<string, Buffer>;

/** What one chart, overlay or folder may hold, with all that it includes. */
export const treeLimits = { bytes: 96 * 1024 * 1024, files: 20_000 } as const;

export const treeTooLarge =
  "it is too large: the limit is 96 MiB in 20,000 files, once archives are unpacked";

/** Counts what is read for one tree. */
export class SizeLimit {
  bytesLeft: number = treeLimits.bytes;
  #filesLeft: number = treeLimits.files;

  countFile(bytes: number): void {
    this.bytesLeft -= bytes;
    if (this.bytesLeft < 0 || --this.#filesLeft < 0) throw badInput(treeTooLarge);
  }
}

/** Each part is preceded by its length, so that two different lists never give the same bytes. */
export function digestOf(parts: readonly (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${Buffer.byteLength(part)}:`).update(part);
  return hash.digest("hex");
}

export function digestOfTree(tree: FileTree): string {
  return digestOf([...tree].sort(([a], [b]) => (a < b ? -1 : 1)).flat());
}

export async function writeTree(folder: string, tree: FileTree): Promise<void> {
  const folders = new Set([...tree.keys()].map((path) => dirname(join(folder, path))));
  for (const path of folders) await mkdir(path, { recursive: true, mode: 0o700 });
  for (const [path, content] of tree) await writeFile(join(folder, path), content, { mode: 0o600 });
}
