import type { Client } from "../../client/index.js";
import { workStateNames, workStateWords } from "../../client/words/counts.js";
import { GetFleetStatusResponseSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { nameSome } from "../../shared/base/name-some.js";
import { statusDocument } from "../../source/document/write.js";
import { selectorFlag } from "../flags/selector.js";
import type { Flags } from "../flags/verb-flags.js";
import { color } from "../output/color.js";
import { isDocumentFormat, printDocument } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print } from "../output/print.js";
import { formatTable } from "../output/table.js";
import { groupLines } from "../views/rollout.js";
import { workSetView } from "../views/workset.js";

/** So that a hundred WorkSets still fit one screen. */
const shownWorkSets = 15;

function tally(total = 0, counts: Record<string, number | undefined>): string {
  const parts = Object.entries(counts).flatMap(([what, count]) => (count ? [`${count} ${what}`] : []));
  return parts.length > 0 ? `${total}: ${parts.join(", ")}` : String(total);
}

export async function showFleetStatus(client: Client, flags: Flags): Promise<void> {
  const status = await client.status(selectorFlag(flags.selector));
  if (isDocumentFormat(flags.output)) {
    return printDocument(statusDocument(GetFleetStatusResponseSchema, status), flags.output);
  }
  const { clusters, works, workSets, failures } = status;
  const { total = 0, connected = 0, paused, offline = [] } = clusters ?? {};
  const away = `offline (${nameSome(offline, 3, total - connected)})`;
  const complete = (phase?: string): number => Number(phase === "Complete");
  const shown = workSets
    .toSorted((a, b) => complete(a.status?.phase) - complete(b.status?.phase))
    .slice(0, shownWorkSets);
  const workCounts = Object.fromEntries(
    workStateNames.map((state) => [workStateWords[state], works?.[state]]),
  );
  const lines = [
    `${color.bold("Clusters")}  ${plain(tally(total, { connected, [away]: total - connected, paused }))}`,
    `${color.bold("Works")}     ${tally(works?.total, workCounts)}`,
  ];
  if (shown.length > 0) {
    const [, ...header] = workSetView.header(false);
    lines.push(
      "",
      formatTable(
        ["WORKSET", ...header],
        shown.flatMap((one) => workSetView.rows(one, false)),
      ),
    );
  }
  if (workSets.length > shown.length)
    lines.push(`and ${workSets.length - shown.length} more: spokework get worksets`);
  print([...lines, ...groupLines("Failures", failures, "red")].join("\n"));
}
