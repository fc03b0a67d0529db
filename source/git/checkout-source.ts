import { realpath, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { withoutCredentials } from "../../shared/work/source-uri.js";
import { gitOutput } from "./git.js";

/** What git prints, or "" where there is no git, no checkout or no answer: a source is optional. */
function git(cwd: string, ...args: string[]): Promise<string> {
  const options = { cwd, env: { GIT_LITERAL_PATHSPECS: "1" }, signal: AbortSignal.timeout(10_000) };
  return gitOutput(args, options).catch(() => "");
}

/** The path itself if it is a folder, and otherwise the folder that holds it. */
export async function folderAt(path: string): Promise<string> {
  return (await stat(path)).isDirectory() ? path : dirname(path);
}

/**
 * The remote and the commit of the one checkout that tracks these files. The revision ends in -dirty
 * where they differ from that commit. If they refer to other files, pass `wholeCheckout`: any change then counts.
 */
export async function gitSource(
  paths: readonly string[],
  wholeCheckout = false,
): Promise<{ uri: string; revision: string } | undefined> {
  if (paths.includes("-")) return undefined;
  // A pipe, as in -f <(…), has no real path.
  const files = await Promise.all(paths.map((path) => realpath(path))).catch(() => []);
  const [first] = files;
  if (!first) return undefined;
  const folder = await folderAt(first);
  // This fails too if some path is outside the checkout.
  if (!(await git(folder, "ls-files", "--", ...files))) return undefined;
  const [commit, remotes, changes] = await Promise.all([
    git(folder, "rev-parse", "--verify", "HEAD"),
    git(folder, "config", "--get-regexp", "^remote\\..*\\.url$"),
    git(folder, "status", "--porcelain", "--untracked-files=normal", "--", ...(wholeCheckout ? [] : files)),
  ]);
  if (!commit) return undefined;
  const [, url = ""] = /^remote\.origin\.url (.*)/m.exec(remotes) ?? / (.*)/.exec(remotes) ?? [];
  return { uri: withoutCredentials(url), revision: changes ? `${commit}-dirty` : commit };
}

/** Whether the file's bytes differ from those in that commit of its checkout. Undefined where git cannot tell. */
export async function changedSince(file: string, commit: string): Promise<boolean | undefined> {
  const path = await realpath(file).catch(() => undefined);
  // A revision comes from the hub, and one that ends in -dirty names no content.
  if (!path || !/^[\da-f]{7,64}$/.test(commit)) return undefined;
  const folder = dirname(path);
  const [known, then, now] = await Promise.all([
    git(folder, "rev-parse", "--verify", `${commit}^{commit}`),
    git(folder, "rev-parse", "--verify", `${commit}:./${basename(path)}`),
    git(folder, "hash-object", "--no-filters", "--", path),
  ]);
  return known && now ? then !== now : undefined;
}
