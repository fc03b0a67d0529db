import { type RolloutPart, rolloutCountsText, rolloutParts } from "../../client/words/counts.js";
import type { CauseGroup } from "../../proto/gen/spokework/v1/cause_pb.js";
import type { ClusterCounts, WorkSet } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { nameSome } from "../../shared/base/name-some.js";
import { counted } from "../output/cells.js";
import { color, type Tone } from "../output/color.js";
import { plain } from "../output/plain.js";
import { type Cell, columnLayout } from "../output/table.js";
import { isoTime } from "../output/time.js";

const barWidth = 24;

/** Each part has its own character, so the bar can be read without colour. */
const fillings: Record<RolloutPart, [character: string, tone: Tone]> = {
  ready: ["█", "green"],
  failed: ["x", "red"],
  updating: ["▒", "cyan"],
  offline: ["?", "yellow"],
  paused: ["=", "yellow"],
  waiting: ["·", "dim"],
};

export function phaseCell(phase = "-"): Cell {
  const tones: Record<string, Tone> = { Complete: "green", Passed: "green", Halted: "red", Pending: "dim" };
  return { text: phase, tone: tones[phase] ?? "yellow" };
}

/** One failure among a thousand clusters still gets a character. */
export function progressBar(counts: ClusterCounts | undefined): string {
  if (!counts?.total) return " ".repeat(barWidth);
  const widths = rolloutParts.map((part) => Math.ceil((counts[part] * barWidth) / counts.total));
  const widest = widths.indexOf(Math.max(...widths));
  const surplus = widths.reduce((sum, width) => sum + width) - barWidth;
  return rolloutParts
    .map((part) => fillings[part])
    .map(([character, tone], index) =>
      color[tone](character.repeat((widths[index] ?? 0) - (index === widest ? surplus : 0))),
    )
    .join("");
}

/** A heading and one line for each group, or nothing. */
export function groupLines(heading: string, groups: readonly CauseGroup[], tone: Tone): string[] {
  const rows = groups.map(({ reason, work, count, clusters, message, since }): Cell[] => [
    { text: reason, tone },
    `${work ? `${work} on ` : ""}${counted(count, "cluster")}: ${nameSome(clusters, 3, count)}`,
    since ? `since ${isoTime(since)}` : "",
    message,
  ]);
  return rows.length === 0
    ? []
    : ["", color.bold(heading), ...columnLayout()(rows).map((line) => `  ${line}`)];
}

/** The clusters that fail or lag, under their headings. A list may be empty. */
export function causeLists({
  generation,
  status,
}: WorkSet): { title: string; failed: boolean; groups: CauseGroup[] }[] {
  return [
    {
      title: `Failures of generation ${generation - 1}`,
      failed: true,
      groups: status?.rollbackFailures ?? [],
    },
    { title: "Failures", failed: true, groups: status?.failures ?? [] },
    { title: "Not on this generation", failed: false, groups: status?.lagging ?? [] },
  ];
}

export function rollbackCauseText({ status }: WorkSet): string | undefined {
  return status?.rollbackCause ? `rolled back because ${status.rollbackCause}` : undefined;
}

export function rolloutLines(workSet: WorkSet): string[] {
  const { name, generation, status } = workSet;
  const { stages = [], rollbackOf } = status ?? {};
  const cause = rollbackCauseText(workSet);
  const title = `workset ${name}, generation ${generation}${rollbackOf ? ` (back to ${rollbackOf})` : ""}:`;
  const names = stages.map((stage) => plain(stage.name));
  const width = Math.max(...names.map(({ length }) => length));
  const tails = columnLayout()(
    stages.map(({ phase, counts }) => [phaseCell(phase), rolloutCountsText(counts)]),
  );
  const [phase] = columnLayout()([[phaseCell(status?.phase)]]);
  return [
    `${color.bold(plain(title))} ${phase}${status?.message ? `: ${plain(status.message)}` : ""}`,
    ...(cause ? [plain(cause)] : []),
    ...stages.map(
      ({ counts }, index) => `  ${names[index]?.padEnd(width)}  [${progressBar(counts)}]  ${tails[index]}`,
    ),
    ...causeLists(workSet).flatMap(({ title, failed, groups }) =>
      groupLines(title, groups, failed ? "red" : "yellow"),
    ),
  ];
}
