import { isDeepStrictEqual } from "node:util";
import { structuredPatch } from "diff";
import { canonicalJson, type Json, parseJson } from "../../shared/base/json.js";
import { formatYaml } from "./document.js";

/** The search for the shortest diff is quadratic in the number of changed lines. */
const maxEditLength = 3000;

function yamlOf(value: Json | undefined): string {
  // Sorted, so that the order of keys is no difference.
  return value === undefined ? "" : `${formatYaml(parseJson(canonicalJson(value)))}\n`;
}

/** The hunks of a unified diff of two values as YAML, line by line; none if they are the same. */
export function yamlDiff(from: Json | undefined, to: Json | undefined): string[] {
  if (isDeepStrictEqual(from, to)) return [];
  const [before, after] = [yamlOf(from), yamlOf(to)];
  const marked = (mark: string, text: string): string[] =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => mark + line);
  const patch =
    before && after
      ? structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength })
      : undefined;
  const [removed, added] = patch ? [[], []] : [marked("-", before), marked("+", after)];
  const whole = {
    oldStart: before ? 1 : 0,
    oldLines: removed.length,
    newStart: after ? 1 : 0,
    newLines: added.length,
    lines: [...removed, ...added],
  };
  return (patch?.hunks ?? (before || after ? [whole] : [])).flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines,
  ]);
}
