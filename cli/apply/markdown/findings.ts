import { objectName } from "../../../client/calls/errors.js";
import type { Preview, ResourceError } from "../../../proto/gen/spokework/v1/status_pb.js";
import { errorType } from "../../../shared/work/resource-error.js";
import { counted } from "../../output/cells.js";
import type { Difference } from "../batch.js";
import { formatPreview } from "../format-preview.js";
import { code } from "./syntax.js";

/** A comment's lists, with the most pressing first. */
const headings = [
  "Held removals",
  "Conflicts",
  "Errors",
  "Could not be asked",
  "Removals",
  "Prunes",
  "Hooks",
  "Encrypted files",
  "Notes",
] as const;
type Heading = (typeof headings)[number];

/** What a comment says. All but the `text` of a diff is Markdown. */
export interface Findings {
  /** How many objects each action, or `fail`, applies to. An object counts once for each cluster. */
  totals: Map<string, number>;
  changedClusters: Set<string>;
  unaskedClusters: Set<string>;
  lists: Map<Heading, string[]>;
  diffs: { title: string; text: string }[];
}

function some(names: readonly string[], most: number, count = names.length): string {
  const more = count > most ? ` and ${count - most} more` : "";
  return names.slice(0, most).map(code).join(", ") + more;
}

function where(clusters: readonly string[], most = 3): string {
  return clusters.length > 1
    ? `${counted(clusters.length, "cluster")}: ${some(clusters, most)}`
    : some(clusters, 1);
}

/** Collects clusters under texts, in the order in which those first come. */
class ClustersByText {
  readonly #clusters = new Map<string, Set<string>>();

  add(text: string, clusters: readonly string[]): void {
    const known = this.#clusters.get(text) ?? new Set();
    for (const cluster of clusters) known.add(cluster);
    this.#clusters.set(text, known);
  }

  entries(): [string, string[]][] {
    return Array.from(this.#clusters, ([text, clusters]) => [text, [...clusters].sort()]);
  }
}

function errorItems(object: string, error: ResourceError | undefined): [Heading, string][] {
  if (!error) return [];
  const { cause, message } = error;
  if (cause.case === "applyConflict" && cause.value.conflicts.length > 0) {
    return cause.value.conflicts.map(({ field, manager }) => [
      "Conflicts",
      `${object}: ${code(field)} is held by ${code(manager)}`,
    ]);
  }
  const isConflict = cause.case === "applyConflict" || cause.case === "ownedByOtherWork";
  return [[isConflict ? "Conflicts" : "Errors", `${object}: ${code(`${errorType(error)}: ${message}`)}`]];
}

function itemsOf(subject: string, { changes, error }: Preview): [Heading, string][] {
  const ofObjects = changes.flatMap(({ resourceMeta, action, note, error }): [Heading, string][] => {
    const object = `${code(resourceMeta ? objectName(resourceMeta) : "object")} of ${code(subject)}`;
    if (error) return errorItems(object, error);
    if (action === "recreate") return [["Prunes", `${object} is deleted and created again`]];
    if (action === "run") return [["Hooks", `${object}, ${code(note)}`]];
    return action === "prune" ? [["Prunes", object]] : [];
  });
  return [...errorItems(code(subject), error), ...ofObjects];
}

/** The hub's message names the cluster, which would make a group of each. */
function causeOf(failure: string, [cluster]: readonly string[]): string {
  return failure.replace(` of cluster ${cluster}`, "");
}

export function findingsOf(differences: readonly Difference[]): Findings {
  const findings: Findings = {
    totals: new Map(),
    changedClusters: new Set(),
    unaskedClusters: new Set(),
    lists: new Map(),
    diffs: [],
  };
  const lists = new Map(headings.map((heading) => [heading, new ClustersByText()]));
  const list = (heading: Heading, text: string, clusters: readonly string[] = []): void =>
    lists.get(heading)?.add(text, clusters);
  const diffs = new Map<string, ClustersByText>();

  function addPreview(subject: string, clusters: readonly string[], preview: Preview): void {
    const text = formatPreview("", preview);
    if (!text) return;
    for (const cluster of clusters) findings.changedClusters.add(cluster);
    for (const { action, error } of preview.changes) {
      const outcome = error ? "fail" : action;
      if (outcome !== "unchanged")
        findings.totals.set(outcome, (findings.totals.get(outcome) ?? 0) + clusters.length);
    }
    for (const [heading, item] of itemsOf(subject, preview)) list(heading, item, clusters);
    const groups = diffs.get(subject) ?? new ClustersByText();
    groups.add(text, clusters);
    diffs.set(subject, groups);
  }

  function addFailure(subject: string, clusters: readonly string[], cause: string): void {
    for (const cluster of clusters) findings.unaskedClusters.add(cluster);
    list("Could not be asked", `${code(subject)}: ${code(cause)}`, clusters);
  }

  for (const { text, summary, answer, removal, encrypted, isNote } of differences) {
    if (removal) {
      const { subject, items, itemCount, heldBecause } = removal;
      const what = `${code(subject)}${items.length > 0 ? `: ${some(items, 10, itemCount)}` : ""}`;
      if (heldBecause) list("Held removals", `${what} (${code(heldBecause)})`);
      else list("Removals", what);
    } else if (encrypted) {
      const state = encrypted.changed
        ? "has changed"
        : "may have changed: git does not have what was last applied";
      list("Encrypted files", `${code(encrypted.file)} ${state}`);
    } else if (!answer) {
      if (isNote) list("Notes", code(summary));
      if (text) findings.diffs.push({ title: code(summary), text });
    } else if ("failure" in answer)
      addFailure(answer.subject, answer.clusters, causeOf(answer.failure, answer.clusters));
    // The agent was reached, but its API server was not.
    else if (answer.preview.error?.cause.case === "unavailable")
      addFailure(answer.subject, answer.clusters, answer.preview.error.message);
    else addPreview(answer.subject, answer.clusters, answer.preview);
  }

  for (const [heading, items] of lists) {
    const lines = items
      .entries()
      .map(([text, clusters]) => (clusters.length > 0 ? `${text}, on ${where(clusters)}` : text));
    if (lines.length > 0) findings.lists.set(heading, lines);
  }
  for (const [subject, groups] of diffs) {
    for (const [text, clusters] of groups.entries().sort(([, a], [, b]) => b.length - a.length))
      findings.diffs.push({ title: `${code(subject)} on ${where(clusters, 5)}`, text });
  }
  return findings;
}
