import type { ReactNode } from "react";
import {
  type RolloutPart,
  rolloutCountsText,
  rolloutParts,
  workStateNames,
  workStateWords,
} from "../../client/words/counts.js";
import type { ClusterCounts, FleetWorks } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { Mark } from "./mark.js";

const partTones: Record<RolloutPart, string> = {
  ready: "tone-good",
  failed: "tone-bad",
  updating: "tone-waiting",
  paused: "tone-held",
  offline: "tone-plain",
  waiting: "unfilled",
};

/** The words carry the counts, and the bar repeats them. */
export function RolloutProgress({ counts }: { counts: ClusterCounts | undefined }): ReactNode {
  return (
    <span className="progress">
      <span className="bar" aria-hidden="true">
        {rolloutParts.map(
          (part) =>
            !!counts?.[part] && (
              <span key={part} className={partTones[part]} style={{ flexGrow: counts[part] }} />
            ),
        )}
      </span>
      <span>{rolloutCountsText(counts)}</span>
    </span>
  );
}

export function WorkCounts({ works }: { works: FleetWorks | undefined }): ReactNode {
  if (!works?.total) return <span className="muted">no work</span>;
  return (
    <span className="inline-list">
      {workStateNames
        .filter((state) => works[state] > 0)
        .map((state) => (
          <span key={state} className="marked">
            <Mark name={state} />
            {works[state].toLocaleString()} {workStateWords[state]}
          </span>
        ))}
    </span>
  );
}
