import { age } from "../../client/words/age.js";
import type { WorkSet } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { nameSome } from "../../shared/base/name-some.js";
import { formatSelector } from "../../shared/work/selector.js";
import { workSetDocument } from "../../source/document/write.js";
import type { View } from "../output/listing.js";
import { printNote } from "../output/print.js";
import { pausedWorkSetNote } from "./outcomes.js";
import { phaseCell } from "./rollout.js";

export function selectorText({ spec }: WorkSet): string {
  return formatSelector(spec?.clusterSelector) || "(every cluster)";
}

export const workSetView: View<WorkSet> = {
  header: (wide) => [
    ...["NAME", "GENERATION", "PHASE", "STAGE", "READY", "UPDATING", "FAILED", "OFFLINE", "AGE"],
    ...(wide ? ["SELECTOR", "MESSAGE"] : []),
  ],
  rows(workSet, wide) {
    const { phase, stage, message, counts } = workSet.status ?? {};
    const { total = 0, ready = 0, updating = 0, failed = 0, offline = 0 } = counts ?? {};
    return [
      [
        ...[
          workSet.name,
          String(workSet.generation),
          phaseCell(phase),
          stage || "-",
          `${ready}/${total}`,
          String(updating),
        ],
        { text: String(failed), tone: failed > 0 ? "red" : undefined },
        ...[String(offline), age(workSet.createdAt)],
        ...(wide ? [selectorText(workSet), message || "-"] : []),
      ],
    ];
  },
  document: workSetDocument,
  name: ({ name }) => `workset/${name}`,
  title: ({ name }) => `workset ${name}`,
};

/** Lists the offline and paused clusters, which a wait does not wait for. */
export function noteLagging(workSet: WorkSet): void {
  const { name, status } = workSet;
  const paused = pausedWorkSetNote(workSet);
  if (paused) printNote(paused);
  for (const { reason, message, clusters, count } of status?.lagging ?? []) {
    printNote(`workset/${name} on ${nameSome(clusters, 3, count)}: ${reason}: ${message}`);
  }
}
