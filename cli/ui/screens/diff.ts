import { isDeepStrictEqual } from "node:util";
import { type Client, objectName } from "../../../client/index.js";
import type { DiffGenerationsRequest } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { type JsonObject, stringifyJson } from "../../../shared/base/json.js";
import { hiddenValue } from "../../../shared/secrets/mask.js";
import { counted } from "../../output/cells.js";
import { yamlDiff } from "../../output/yaml-diff.js";
import { type Content, readContent } from "../actions/content.js";

interface ContentDiff {
  diffs: { title: string; change: string; hunks: string }[];
  notes: string[];
}

interface Pair {
  title: string;
  before?: JsonObject;
  after?: JsonObject;
}

const diffsShown = 200;
const linesShown = 20_000;

function pairsOf(from: Content, to: Content): Pair[] {
  const objects = [...new Map([...from.objects, ...to.objects])].map(([key, object]) => ({
    title: objectName(object),
    before: from.objects.get(key)?.manifest,
    after: to.objects.get(key)?.manifest,
  }));
  return [{ title: "options", before: from.options, after: to.options }, ...objects];
}

export function diffContents(from: Content, to: Content): ContentDiff {
  const pairs = pairsOf(from, to);
  const differing = pairs.filter(({ before, after }) => !isDeepStrictEqual(before, after));
  const diffs: ContentDiff["diffs"] = [];
  let lineCount = 0;
  for (const { title, before, after } of differing) {
    if (diffs.length === diffsShown || lineCount >= linesShown) break;
    const lines = yamlDiff(before, after);
    lineCount += lines.length;
    diffs.push({
      title,
      change: before ? (after ? "changed" : "removed") : "added",
      hunks: lines.join("\n"),
    });
  }
  const leftOut = differing.length - diffs.length;
  const masked = pairs.some((pair) =>
    stringifyJson([pair.before ?? null, pair.after ?? null]).includes(hiddenValue),
  );
  const notes = [
    masked && "Secret values are hidden, and are not compared.",
    (from.rendered || to.rendered) &&
      "Objects that are rendered for each cluster are not compared. Open the work on a cluster to compare them.",
    leftOut > 0 && `Not shown: ${counted(leftOut, "more object")} with a difference.`,
  ];
  return { diffs, notes: notes.flatMap((note) => note || []) };
}

export async function diffGenerations(
  { subject, from, to }: DiffGenerationsRequest,
  client: Client,
  signal: AbortSignal,
): Promise<ContentDiff> {
  if (!subject?.name || !from || !to) throw badInput("a diff needs a work or a WorkSet, and two generations");
  const read = (generation: number): Promise<Content> => readContent(client, subject, generation, signal);
  return diffContents(...(await Promise.all([read(from), read(to)])));
}
