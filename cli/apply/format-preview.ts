import { isDeepStrictEqual } from "node:util";
import { structuredPatch } from "diff";
import { objectName } from "../../client/calls/errors.js";
import type { ObjectChange, Preview, ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { canonicalJson, decodeJson, type Json, parseJson } from "../../shared/base/json.js";
import { errorType } from "../../shared/work/resource-error.js";
import { color } from "../output/color.js";
import { formatYaml } from "../output/document.js";
import { plain } from "../output/plain.js";
import { someNames } from "../views/rollout.js";
import type { Difference } from "./batch.js";
import { withoutUnnamedSecrets } from "./unnamed-secrets.js";

/** The search for the shortest diff is quadratic in the number of changed lines. */
const maxEditLength = 3000;

function yamlOf(value: Json | undefined): string {
  // Sorted, so that the order of keys is no difference.
  return value === undefined ? "" : `${formatYaml(parseJson(canonicalJson(value)))}\n`;
}

function diffLines(before: string, after: string): string[] {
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
    color.cyan(`@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`),
    ...hunk.lines.map((line) =>
      line[0] === "+" ? color.green(line) : line[0] === "-" ? color.red(line) : line,
    ),
  ]);
}

/** A unified diff of two values as YAML; empty if they are the same. */
export function formatDiff(name: string, before: Json | undefined, after: Json | undefined): string {
  if (isDeepStrictEqual(before, after)) return "";
  const lines = diffLines(yamlOf(before), yamlOf(after));
  if (lines.length === 0) return "";
  return [color.bold(`--- live ${plain(name)}`), color.bold(`+++ planned ${plain(name)}`), ...lines].join(
    "\n",
  );
}

function errorLines(error: ResourceError | undefined): string[] {
  if (!error) return [];
  const conflicts = error.cause.case === "applyConflict" ? error.cause.value.conflicts : [];
  return [
    `${errorType(error)}: ${error.message}`,
    ...conflicts.map(({ field, manager }) => `  ${field} is held by ${manager}`),
  ].map((line) => color.red(`! ${plain(line)}`));
}

function differs({ action, error }: ObjectChange): boolean {
  return action !== "unchanged" || error !== undefined;
}

function changeLines(cluster: string, change: ObjectChange): string[] {
  const { resourceMeta, action, note, error } = change;
  const name = plain(`${resourceMeta ? objectName(resourceMeta) : "object"}${cluster && ` on ${cluster}`}`);
  const [before, after] = [change.before, change.after].map((json) =>
    json.length > 0 ? decodeJson(json) : undefined,
  );
  return [
    color.bold(`# ${name}: ${error && action === "unchanged" ? "cannot be applied" : plain(action)}`),
    ...(note ? [color.yellow(`# ${plain(note)}`)] : []),
    ...errorLines(error),
    formatDiff(name, before, after),
  ].filter(Boolean);
}

/** A unified diff of each object that would change, as YAML. Empty if none would. `cluster` may be empty. */
export function formatPreview(cluster: string, { changes, error }: Preview): string {
  const objects = changes.filter(differs).map((change) => changeLines(cluster, change).join("\n"));
  return [errorLines(error).join("\n"), ...objects].filter(Boolean).join("\n\n");
}

/** Such as "1 to create, 2 to update, 5 unchanged". */
function summarizePreview({ changes }: Preview): string {
  const counts = new Map<string, number>();
  for (const { action, error, valuesNotCompared } of changes) {
    const same = valuesNotCompared ? "whose values were not compared" : "unchanged";
    const label = error ? `with ${errorType(error)}` : action === "unchanged" ? same : `to ${action}`;
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  // "to …", then "unchanged", then "with …", whatever the order of the objects.
  const labels = [...counts.keys()].sort();
  return labels.map((label) => `${counts.get(label)} ${label}`).join(", ") || "no objects";
}

export function previewDifference(subject: string, clusters: readonly string[], answer: Preview): Difference {
  const preview = withoutUnnamedSecrets(answer);
  const where = someNames(clusters, clusters.length);
  return {
    text: formatPreview(where, preview),
    summary: `${subject} on ${where}: ${summarizePreview(preview)}`,
    errors: [preview, ...preview.changes].flatMap(({ error }) => (error ? [errorType(error)] : [])),
    answer: { subject, clusters, preview },
  };
}

export function failureDifference(subject: string, clusters: readonly string[], failure: string): Difference {
  const summary = `${subject} on ${someNames(clusters, clusters.length)}: ${failure}`;
  return { text: "", summary, errors: ["Unavailable"], answer: { subject, clusters, failure } };
}
