import { resolve, sep } from "node:path";
import { matchesGlob } from "../../shared/base/glob.js";
import { substitute } from "../../shared/workset/substitution.js";
import { pathsIn } from "./find-root.js";
import type { FromEntry } from "./from.js";

/** Whether a file is, or is under, a path that one of these `from` lists names for any cluster. */
export function namedBy(
  lists: readonly { entries: readonly FromEntry[]; base?: string }[],
): (file: string) => boolean {
  const paths = lists.flatMap(({ entries, base = "." }) =>
    entries.flatMap(pathsIn).map((written) => resolve(base, substitute(written, () => "*") as string)),
  );
  const patterns = [...new Set(paths)].map((path) => path.split(sep));
  return (file) => {
    const names = resolve(file).split(sep);
    return patterns.some(
      (pattern) =>
        pattern.length <= names.length &&
        pattern.every((part, index) => matchesGlob(part, names[index] ?? "")),
    );
  };
}
