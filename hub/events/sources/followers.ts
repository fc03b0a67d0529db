import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import type { ApplySetRecord } from "../../../proto/gen/spokework/v1/apply_set_pb.js";
import type { Announced } from "../../../proto/gen/spokework/v1/event_pb.js";
import type { Table } from "../../store/table.js";
import { type Changed, eventStep, type Source, type Step } from "../announced.js";

const millisecondsOf = (time: Timestamp | undefined): bigint => BigInt(time ? timestampMs(time) : 0);

/** One event for each revision that fails. The error's text does not count, as git's can differ at each poll. */
export function nextOfApplySet(record: ApplySetRecord | undefined, announced: Announced): Step | undefined {
  if (!record) return announced.state ? { announced: { ...announced, state: "" } } : undefined;
  const { name, team, lastError, unrelated, appliedRevision, appliedAt } = record;
  if (lastError) {
    const { revision, message, since } = lastError;
    const state = `failed ${revision}`;
    const part = { message: revision ? `at ${revision}: ${message}` : message, since: millisecondsOf(since) };
    if (state === announced.state) return undefined;
    return eventStep({ type: "FollowerFailed", name, team, state, parts: [part] });
  }
  // A revision that waits for approval clears the error too, although none of it was applied.
  if (!announced.state || unrelated) return undefined;
  const part = { message: `applied ${appliedRevision}`.trim(), since: millisecondsOf(appliedAt) };
  return eventStep({ type: "FollowerRecovered", name, team, parts: [part] });
}

export function followerSource(applySets: Table<ApplySetRecord>, changed: Changed): Source {
  for (const name of applySets.keys()) changed(name);
  applySets.onChange(changed);
  return { next: (name, announced) => nextOfApplySet(applySets.get(name), announced) };
}
