import { objectName } from "../../client/calls/errors.js";
import type { ObjectChange, Preview, ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { decodeJson, type Json } from "../../shared/base/json.js";
import { nameSome } from "../../shared/base/name-some.js";
import { errorType } from "../../shared/work/resource-error.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { yamlDiff } from "../output/yaml-diff.js";
import type { Difference } from "./batch.js";
import { withoutUnnamedSecrets } from "./unnamed-secrets.js";

function colored(line: string): string {
  if (line[0] === "@") return color.cyan(line);
  return line[0] === "+" ? color.green(line) : line[0] === "-" ? color.red(line) : line;
}

/** A unified diff of two values as YAML; empty if they are the same. */
export function formatDiff(name: string, before: Json | undefined, after: Json | undefined): string {
  const lines = yamlDiff(before, after).map(colored);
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
  const where = nameSome(clusters);
  return {
    text: formatPreview(where, preview),
    summary: `${subject} on ${where}: ${summarizePreview(preview)}`,
    errors: [preview, ...preview.changes].flatMap(({ error }) => (error ? [errorType(error)] : [])),
    answer: { subject, clusters, preview },
  };
}

export function failureDifference(subject: string, clusters: readonly string[], failure: string): Difference {
  const summary = `${subject} on ${nameSome(clusters)}: ${failure}`;
  return { text: "", summary, errors: ["Unavailable"], answer: { subject, clusters, failure } };
}
