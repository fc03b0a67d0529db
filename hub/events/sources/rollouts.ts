import { timestampMs } from "@bufbuild/protobuf/wkt";
import type { Announced } from "../../../proto/gen/spokework/v1/event_pb.js";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Generation } from "../../../proto/gen/spokework/v1/work_pb.js";
import { generationsOf, newestOf, rolloutOf } from "../../fleet/generations/history.js";
import type { Table } from "../../store/table.js";
import { type Changed, eventStep, keptLabels, type Source, type Step } from "../announced.js";

const types = new Map([
  ["Halted", "RolloutHalted"],
  ["AwaitingPromotion", "RolloutAwaitingPromotion"],
  ["Complete", "RolloutCompleted"],
]);

/** Differs for each halt, each stage that waits and each round, and stays the same across a pause. */
function occurrenceOf(record: WorkSetRecord): string {
  const { phase, round, stage, since } = rolloutOf(record);
  return `${round} ${phase === "Halted" ? since : stage}`;
}

function messageOf(
  record: WorkSetRecord,
  index: number,
  { outcome, haltCause, failures }: Generation,
): string {
  if (outcome === "AwaitingPromotion")
    return `stage ${newestOf(record).rollout?.stages[rolloutOf(record).stage]?.name} is Ready`;
  const next = record.revisions[index + 1];
  const rollback = next?.rollbackCause && `rolled back to generation ${next.generation?.rollbackOf}`;
  return [haltCause, failures[0]?.message, rollback].filter(Boolean).join("; ");
}

/**
 * Reads the history as well as the running rollout, because an automatic rollback replaces a halted generation
 * in the same write.
 */
export function nextOfRollout(record: WorkSetRecord | undefined, announced: Announced): Step | undefined {
  if (!record) return announced.state ? { announced: { ...announced, state: "" } } : undefined;
  const { name, uid, team, labels } = record;
  const last = announced.state.startsWith(`${uid} `) ? announced.generation : 0;
  const generations = generationsOf(record);
  for (const [index, each] of generations.entries()) {
    const { generation, outcome, failures } = each;
    const type = types.get(outcome);
    const successor = generations[index + 1];
    // Of an earlier generation, only the outcome is known.
    const state = `${uid} ${outcome} ${successor ? "" : occurrenceOf(record)}`;
    const isKnown = successor ? announced.state.startsWith(state) : announced.state === state;
    if (!type || generation < last || (generation === last && isKnown)) continue;
    const part = {
      reason: failures[0]?.reason,
      message: messageOf(record, index, each),
      since: successor?.createdAt ? BigInt(timestampMs(successor.createdAt)) : rolloutOf(record).since,
      labels: keptLabels(labels),
    };
    return eventStep({ type, name, team, generation, state, parts: [part] });
  }
  return undefined;
}

export function rolloutSource(workSets: Table<WorkSetRecord>, changed: Changed): Source {
  for (const name of workSets.keys()) changed(name);
  workSets.onChange(changed);
  // A script may promote or resume at once, and the phase would be missed.
  return { immediate: true, next: (name, announced) => nextOfRollout(workSets.get(name), announced) };
}
