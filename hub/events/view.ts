import { create } from "@bufbuild/protobuf";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import {
  type Event,
  type EventFilter,
  type EventRecord,
  EventSchema,
} from "../../proto/gen/spokework/v1/event_pb.js";
import { nameSome } from "../../shared/base/name-some.js";
import { matchesSelector } from "../../shared/work/selector.js";
import { labelsOf } from "../index/entries.js";
import type { WorkIndex } from "../index/work-index.js";
import { type CallContext, maySeeTeam } from "../model/call-context.js";

/** Who reads an event. A notifier has none, and may be sent everything. */
export type Reader = Pick<CallContext, "caller" | "mayAccess">;

const namesInSummary = 3;

function listed(clusters: readonly string[]): string {
  const shown = nameSome(clusters, namesInSummary);
  return clusters.length > namesInSummary ? `${clusters.length} clusters (${shown})` : shown;
}

function summaryOf({ type, name, generation }: EventRecord, clusters: readonly string[]): string {
  const rollout = `the rollout of workset ${name}, generation ${generation},`;
  const summaries: Record<string, string> = {
    WorkFailed: `work ${name} failed on ${listed(clusters)}`,
    WorkRecovered: `work ${name} recovered on ${listed(clusters)}`,
    RolloutHalted: `${rollout} halted`,
    RolloutAwaitingPromotion: `${rollout} waits for promotion`,
    RolloutCompleted: `${rollout} completed`,
    ClusterOutOfTouch: `${listed(clusters)} went out of touch`,
    ClusterInTouch: `${listed(clusters)} came back in touch`,
    FollowerFailed: `applyset ${name} cannot be applied`,
    FollowerRecovered: `applyset ${name} was applied again`,
  };
  return summaries[type] ?? type;
}

function matches({ type, name, team, time }: EventRecord, filter: Partial<EventFilter>): boolean {
  if (filter.types?.length && !filter.types.includes(type)) return false;
  if (filter.since && time < timestampMs(filter.since)) return false;
  return (!filter.name || filter.name === name) && (!filter.team || filter.team === team);
}

/** The event, with only the clusters that the filter and the reader leave; undefined if nothing is left. */
export function eventView(
  index: Pick<WorkIndex, "clusters">,
  record: EventRecord,
  filter: Partial<EventFilter> = {},
  reader?: Reader,
): Event | undefined {
  const { id, type, name, team, generation, time } = record;
  if (!matches(record, filter)) return undefined;
  // Clusters belong to no team, and their events have no name.
  if (reader && name && !maySeeTeam(reader.caller, team)) return undefined;

  function isShown(cluster: string): boolean {
    if ((filter.cluster && filter.cluster !== cluster) || reader?.mayAccess(cluster) === false) return false;
    const entry = index.clusters.get(cluster);
    return matchesSelector(filter.clusterSelector, entry ? labelsOf(entry) : {});
  }

  // Like WorkSets and apply sets themselves, their events are only for readers of all clusters.
  const showsFleet = !filter.cluster && !reader?.caller.claims?.clusters;
  const parts = record.parts
    .filter(({ labels }) => matchesSelector(filter.selector, labels))
    .flatMap((part) => {
      const all = Object.keys(part.clusters);
      const clusters = all.filter(isShown);
      return clusters.length > 0 || (all.length === 0 && showsFleet) ? [{ ...part, clusters }] : [];
    })
    .sort((a, b) => b.clusters.length - a.clusters.length);
  const [largest] = parts;
  if (!largest) return undefined;
  const { reason } = largest;
  const clusters = parts.flatMap((part) => part.clusters).sort();
  return create(EventSchema, {
    ...{ id, type, name, team, generation, clusters, reason },
    message: parts.find((part) => part.reason === reason && part.message)?.message,
    summary: summaryOf(record, clusters),
    time: timestampFromMs(Number(time)),
    since: timestampFromMs(Math.min(...parts.map(({ since }) => Number(since || time)))),
  });
}
