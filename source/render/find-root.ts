import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { FromEntry } from "./from.js";
import { isRemote } from "./helm/helm-entry.js";
import { fixedPartOf } from "./placeholders.js";
import { checkoutOf, commonFolder, isWithin } from "./workspace/root.js";

/** The paths on this machine that an entry names, as they are written. */
export function pathsIn(entry: FromEntry): string[] {
  if ("path" in entry) return [entry.path];
  if ("kustomize" in entry) return [entry.kustomize];
  const { chart, valuesFiles = [] } = entry.helm;
  const files = valuesFiles.map((file) => (typeof file === "string" ? file : file.path));
  return isRemote(entry.helm) ? files : [chart, ...files];
}

/** The path itself if it is a folder, and otherwise the nearest one above it. */
function folderOf(path: string): string {
  try {
    if (statSync(path).isDirectory()) return path;
  } catch {
    // Whoever reads it says why it cannot be read.
  }
  return folderOf(dirname(path));
}

/** Resolves the links in as much of the path as exists. */
function realPathOf(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return join(realPathOf(dirname(path)), basename(path));
  }
}

/**
 * The absolute form of a path that the user typed. Links above the root or the checkout are resolved. Those under it
 * are left for rendering to check, as they come with the repository.
 */
export function locate(path: string, root?: string): string {
  const absolute = resolve(path);
  const top = root === undefined ? checkoutOf(absolute) : resolve(root);
  return top && isWithin(top, absolute)
    ? join(realPathOf(top), relative(top, absolute))
    : realPathOf(absolute);
}

/**
 * The root for a `from` list whose paths are relative to `base`: the git checkout, or else the folder that holds all
 * that the list and the command line name. `base` and `named` must come from `locate`.
 */
export function findRoot(base: string, from: readonly FromEntry[], named: readonly string[]): string {
  const paths = [...named, ...from.flatMap(pathsIn).map((written) => fixedPartOf(base, written))];
  const [first = base, ...others] = paths.map(folderOf);
  return checkoutOf(base) ?? commonFolder(first, others);
}
