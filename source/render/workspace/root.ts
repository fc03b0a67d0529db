import { existsSync, type Stats } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { badInput } from "../../../shared/base/errors.js";
import { shown, unreadable } from "../../manifest/files.js";
import type { FileTree, SizeLimit } from "./file-tree.js";

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** The git checkout that holds this folder, if there is one. */
export function checkoutOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : checkoutOf(dirname(folder));
}

/** The deepest folder that holds all of these folders. */
export function commonFolder(first: string, others: readonly string[]): string {
  return others.every((other) => isWithin(first, other)) ? first : commonFolder(dirname(first), others);
}

/** An absolute path as a message shows it: from the current folder, if it is under that. */
export function nameOf(path: string): string {
  return isWithin(process.cwd(), path) ? relative(process.cwd(), path) || "." : path;
}

export interface Entry {
  /** The path without symbolic links. */
  real: string;
  stats: Stats;
}

/** The folder under which rendering may read. Every path that a document or a chart names goes through it. */
export class Root {
  /** `path` must be absolute and free of symbolic links. */
  constructor(readonly path: string) {}

  /** Undefined where nothing is there. Throws on a path or a link that leads out. */
  async find(path: string): Promise<Entry | undefined> {
    this.confine(path, `${shown(nameOf(path))} is`);
    const real = await realpath(path).catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" || error.code === "ENOTDIR" ? undefined : unreadable(nameOf(path))(error),
    );
    if (real === undefined) return undefined;
    this.confine(real, `${shown(nameOf(path))} is a symbolic link that leads`);
    return { real, stats: await stat(real) };
  }

  async get(path: string): Promise<Entry> {
    const entry = await this.find(path);
    if (!entry) throw badInput(`${shown(nameOf(path))}: cannot be read: no such file or directory`);
    return entry;
  }

  async readFile(path: string, limit: SizeLimit): Promise<Buffer> {
    const { real, stats } = await this.get(path);
    // Reading a pipe or a device might never end.
    if (!stats.isFile()) throw badInput(`${shown(nameOf(path))} is not a regular file`);
    limit.countFile(stats.size);
    return readFile(real).catch(unreadable(nameOf(path)));
  }

  /** The files at any depth under a folder, in name order. `wanted` is asked before a link is followed. */
  async readTree(
    folder: string,
    limit: SizeLimit,
    wanted: (path: string, isFolder: boolean) => boolean,
  ): Promise<FileTree> {
    const tree: FileTree = new Map();
    const walk = async (inner: string, ancestors: readonly string[]): Promise<void> => {
      const { real } = await this.get(join(folder, inner));
      if (ancestors.includes(real))
        throw badInput(`${shown(nameOf(join(folder, inner)))} is a symbolic link to a folder that holds it`);
      limit.countFile(0);
      const entries = await readdir(real, { withFileTypes: true }).catch(unreadable(nameOf(real)));
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        const path = join(inner, entry.name);
        const target = entry.isSymbolicLink() ? await stat(join(folder, path)).catch(() => entry) : entry;
        if (entry.name === ".git" || !wanted(path, target.isDirectory())) continue;
        if (target.isDirectory()) await walk(path, [...ancestors, real]);
        else tree.set(path, await this.readFile(join(folder, path), limit));
      }
    };
    await walk("", []);
    return tree;
  }

  private confine(path: string, subject: string): void {
    if (!isWithin(this.path, path)) {
      throw badInput(
        `${subject} outside the root ${shown(this.path)}; rendering reads only under the root, which --root sets`,
      );
    }
    // A CI job's token is often stored there.
    if (relative(this.path, path).toLowerCase().split(sep).includes(".git"))
      throw badInput(`${subject} inside .git, which rendering never reads`);
  }
}
