import { existsSync } from "node:fs";
import { mkdir, realpath, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import { shown } from "../manifest/files.js";
import { isWithin, nameOf } from "../render/workspace/root.js";
import { type GitOptions, gitMessage, gitOutput, runGit } from "./git.js";
import { TooLargeError } from "./size-limit.js";

/** For the repository's info/attributes, which wins over .gitattributes: files are written as they were committed. */
export const plainAttributes = "* -text -eol -filter -ident -working-tree-encoding\n";

const maxEntries = 100_000;
const tooManyEntries = "the commit is too large: the limit is 100,000 files and folders";
const [linkMode, submoduleMode] = ["120000", "160000"];

interface TreeEntry {
  mode: string;
  path: string;
}

/** The commit's links and submodules. Throws if it is too large, before any file is written. */
async function linksAndSubmodules(commit: string, maxBytes: number, git: GitOptions): Promise<TreeEntry[]> {
  // A few small trees that name each other many times can hold billions of entries.
  const outputLimit = { bytes: maxEntries * 256, message: tooManyEntries };
  const listing = await gitOutput(["ls-tree", "-r", "-t", "-l", "-z", commit], { ...git, outputLimit });
  const found: TreeEntry[] = [];
  let [entries, bytes] = [0, 0];
  for (const [, mode = "", size, path = ""] of listing.matchAll(/(\d+) \w+ \w+ +(\S+)\t([^\0]*)\0/g)) {
    bytes += Number(size) || 0;
    if (bytes > maxBytes) throw new TooLargeError(maxBytes);
    if (++entries > maxEntries) throw badInput(tooManyEntries);
    if (mode === linkMode || mode === submoduleMode) found.push({ mode, path });
  }
  return found;
}

/**
 * A folder with the files of one commit, from which nothing else can be read. A submodule, and a symbolic link that does
 * not lead to something in the folder, become links to themselves, so that any use of them fails. Leaving them out would
 * make their documents look deleted.
 */
export class SafeCheckout {
  readonly #git: GitOptions;
  readonly #index: string;
  #disabled: string[] = [];

  /** `folder` must be absolute and free of symbolic links. */
  constructor(
    readonly folder: string,
    readonly maxBytes: number,
    git: GitOptions,
  ) {
    this.#index = `${folder}.index`;
    const env = { ...git.env, GIT_WORK_TREE: folder, GIT_INDEX_FILE: this.#index };
    this.#git = { ...git, env, config: [["core.symlinks", "true"]] };
  }

  /** Writes only the files that differ, which include any that a cleaner of temporary files has removed. */
  async switchTo(commit: string): Promise<void> {
    const special = await linksAndSubmodules(commit, this.maxBytes, this.#git);
    try {
      if (!existsSync(this.#index)) await this.#clear();
      for (const path of this.#disabled.splice(0)) await rm(path, { force: true });
      await mkdir(this.folder, { recursive: true });
      const { succeeded, stderr } = await runGit(["read-tree", "--reset", "-u", commit], this.#git);
      if (!succeeded) throw badInput(`the commit cannot be checked out: ${gitMessage(stderr)}`);
      for (const entry of special) await this.#confine(entry);
    } catch (error) {
      await this.#clear();
      throw error;
    }
  }

  /** A message about the folder's files, as someone who knows only the repository should read it. */
  explain(message: string): string {
    return message
      .replaceAll(`${this.folder}/`, "")
      .replaceAll(`${nameOf(this.folder)}/`, "")
      .replaceAll(` the root ${shown(this.folder)}`, " the repository")
      .replaceAll("; rendering reads only under the root, which --root sets", "")
      .replaceAll(this.folder, ".")
      .replaceAll(dirname(this.folder), "..")
      .replaceAll(
        "too many symbolic links encountered",
        "submodules are not fetched, and a symbolic link must lead to something in the repository",
      );
  }

  /** Git never removes a file that its index lacks, such as one that it wrote before it failed. */
  async #clear(): Promise<void> {
    this.#disabled = [];
    for (const path of [this.folder, this.#index, `${this.#index}.lock`])
      await rm(path, { recursive: true, force: true });
  }

  async #confine({ mode, path: name }: TreeEntry): Promise<void> {
    const path = join(this.folder, name);
    // Where letter case does not count, one entry can be written through another that is a link.
    const parent = await realpath(dirname(path)).catch(() => undefined);
    if (parent !== dirname(path) || name.includes("\ufffd"))
      throw badInput(`${shown(name)}: the name of a link or a submodule must be unambiguous, and in UTF-8`);
    if (mode === linkMode) {
      const target = await realpath(path).catch(() => undefined);
      if (target !== undefined && isWithin(this.folder, target)) return;
    }
    await (mode === linkMode ? unlink(path) : rmdir(path));
    await symlink(basename(path), path);
    this.#disabled.push(path);
  }
}
