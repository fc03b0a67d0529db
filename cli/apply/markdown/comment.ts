import { counted } from "../../output/cells.js";
import type { Difference } from "../batch.js";
import { type Findings, findingsOf } from "./findings.js";
import { bytesOf, diffBlock, fitting } from "./syntax.js";

/** GitHub takes 65,536 characters. This counts bytes, which are never fewer, and leaves room for a workflow's own line. */
const commentBytes = 64_000;
/** For all lists together. What they leave goes to the diffs. */
const listBytes = 32_000;
/** A diff that would be cut to less than this is left out instead. */
const leastDiffBytes = 1000;
/** A longer diff starts folded. */
const unfoldedLines = 40;

/** The actions that the totals count, with how each is put. */
const totalLabels = {
  create: "to create",
  update: "to update",
  recreate: "to re-create",
  prune: "to prune",
  release: "to release",
  keep: "whose prune waits",
  fail: "that would fail",
};

const redactedNote =
  "Secret values were not compared, nor fields that a chart generates or derives from them.";

function totalsOf({ totals, changedClusters, unaskedClusters, lists, diffs }: Findings): string {
  const objects = Object.entries(totalLabels).flatMap(([action, label]) =>
    totals.has(action) ? `${totals.get(action)} ${label}` : [],
  );
  const count = (number: number | undefined, thing: string, rest = ""): string[] =>
    number ? [`**${counted(number, thing)}${rest}.**`] : [];
  const sentences = [
    ...count(changedClusters.size, "cluster", " would change"),
    ...(objects.length > 0 ? [`Objects: ${objects.join(", ")}.`] : []),
    ...(totals.has("run") ? [`Hooks: ${totals.get("run")} to run.`] : []),
    ...count(lists.get("Removals")?.length, "removal"),
    ...count(lists.get("Held removals")?.length, "held removal"),
    ...count(unaskedClusters.size, "cluster", " could not be asked"),
  ];
  if (sentences.length > 0) return sentences.join(" ");
  return diffs.length + lists.size > 0 ? "No object is known to change." : "No changes.";
}

/** The most that each part may take, so that all fit: the small ones stay whole, and the large ones share the rest. */
function fairShare(sizes: readonly number[], bytes: number): number {
  let room = bytes;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(room / (sizes.length - index));
    if (size > share) return share;
    room -= size;
  }
  return bytes;
}

function listSection(heading: string, items: readonly string[], bytes = Number.POSITIVE_INFINITY): string {
  const section = (lines: string[]): string => `### ${heading}\n\n${lines.join("\n")}`;
  const lines = items.map((item) => `- ${item}`);
  if (bytesOf(section(lines)) <= bytes) return section(lines);
  const rest = (count: number): string => `- … and ${count} more`;
  const shown = fitting(lines, bytes - bytesOf(section([rest(lines.length)])));
  return section([...shown, rest(lines.length - shown.length)]);
}

function diffSection({ title, text }: Findings["diffs"][number], bytes = Number.POSITIVE_INFINITY): string {
  const open = text.split("\n").length > unfoldedLines ? "" : " open";
  const section = (block: string): string =>
    `#### ${title}\n\n<details${open}><summary>Diff</summary>\n\n${block}\n\n</details>`;
  return section(diffBlock(text, bytes - bytesOf(section(""))));
}

function diffSections(diffs: Findings["diffs"], bytes: number): string[] {
  if (diffs.length === 0) return [];
  const leftOut = (count: number): string =>
    `Left out for lack of room: ${counted(count, "more diff")}. \`spokework diff\` without \`-o markdown\` prints them all.`;
  const heading = "### Diffs";
  const room = bytes - bytesOf(`${heading}\n\n${leftOut(diffs.length)}`);
  const candidates = diffs.slice(0, room / 100);
  const sizes = candidates.map((diff) => bytesOf(diffSection(diff)) + 2);
  const share = Math.max(leastDiffBytes, fairShare(sizes, room));
  const shown = fitting(
    candidates.map((diff) => `${diffSection(diff, share - 2)}\n`),
    room,
  ).map((section) => section.trimEnd());
  return [heading, ...shown, ...(shown.length < diffs.length ? [leftOut(diffs.length - shown.length)] : [])];
}

/** A pull request's comment, in GitHub's Markdown. `redacted` says that a previewer asked. */
export function formatComment(differences: readonly Difference[], redacted: boolean): string {
  const findings = findingsOf(differences);
  const lists = [...findings.lists];
  const share = fairShare(
    lists.map(([heading, items]) => bytesOf(listSection(heading, items))),
    listBytes,
  );
  const top = [
    "## Spokework preview",
    totalsOf(findings),
    ...(redacted ? [redactedNote] : []),
    ...lists.map(([heading, items]) => listSection(heading, items, share)),
  ].join("\n\n");
  return [top, ...diffSections(findings.diffs, commentBytes - bytesOf(top) - 4)].join("\n\n");
}
