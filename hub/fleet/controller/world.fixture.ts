import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type { RolloutSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import {
  type WorkSetRecord,
  WorkSetRecordSchema,
  WorkSetRevisionSchema,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import {
  ClusterRecordSchema,
  PresenceRecordSchema,
  type StatusRecord,
  StatusRecordSchema,
  type WorkRecord,
} from "../../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../../shared/work/condition.js";
import type { ClusterEntry, WorkEntry } from "../../index/entries.js";
import { desiredOf, reportedOf } from "../../index/summaries.js";
import { isListed } from "../../index/work-state.js";
import { entryOf, withRevision } from "../generations/history.js";
import { snapshotOf } from "../generations/snapshot.js";
import { actionStep } from "../placement/action-step.js";
import { nextAction } from "../placement/next-action.js";
import { type Observation, observe } from "../status/cluster-progress.js";
import { advance } from "./advance.js";

/** The store at one position, for the controller's pure parts. A replica is any earlier World. */
export interface World {
  record: WorkSetRecord;
  clusters: Readonly<Record<string, ClusterState>>;
}

export interface ClusterState {
  labels: Record<string, string>;
  /** Of the labels. */
  revision: bigint;
  offline?: boolean;
  paused?: boolean;
  /** When it last went offline or came back, was paused or resumed, or its work or status changed. */
  changedAt: number;
  work?: WorkRecord;
  reported?: StatusRecord;
}

export const epoch = 1n;
const name = "web";

export function withGeneration(
  record: WorkSetRecord | undefined,
  rollout: MessageInitShape<typeof RolloutSchema>,
  now: number,
): WorkSetRecord {
  const digest = `content-${record?.sequence}`;
  const clusterSelector = { matchLabels: { tier: "edge" } };
  const revision = create(WorkSetRevisionSchema, {
    generation: { digest },
    templateDigest: digest,
    clusterSelector,
    rollout,
  });
  return withRevision(record ?? create(WorkSetRecordSchema, { name, uid: "u" }), revision, {
    author: "ci",
    epoch,
    now,
  });
}

function entryFor(
  cluster: string,
  { labels, revision, offline, paused, work, reported }: ClusterState,
): ClusterEntry {
  const works = new Map<string, WorkEntry>();
  const policy = { labels, specStamp: { epoch, revision }, pause: paused ? {} : undefined };
  const presence = create(PresenceRecordSchema, { outOfTouch: offline });
  const entry = {
    name: cluster,
    record: create(ClusterRecordSchema, { policy }),
    presence,
    works,
    revision: 0,
  };
  if (work)
    works.set(name, {
      cluster: entry,
      name,
      desired: desiredOf(work),
      reported: reported && reportedOf(reported),
      revision: 0,
    });
  return entry;
}

/** The record that a replica which sees this World would swap in. */
export function decided({ record, clusters }: World, now: number): WorkSetRecord | undefined {
  const snapshot = snapshotOf(record, epoch);
  const observed = new Map<string, Observation>();
  for (const [cluster, state] of Object.entries(clusters)) {
    observed.set(cluster, observe(snapshot, entryFor(cluster, state), [], state.changedAt));
  }
  return (
    advance(snapshot, observed, { now, listeningSince: 0, informedAt: 0, heardAt: () => now }).next ??
    undefined
  );
}

/** The work that it would swap in on one cluster. */
export function placed(
  record: WorkSetRecord,
  cluster: string,
  state: ClusterState,
  now: number,
): WorkRecord | undefined {
  const snapshot = snapshotOf(record, epoch);
  const entry = entryFor(cluster, state);
  const observed = observe(snapshot, entry, [], now);
  const action = nextAction(snapshot, {
    cluster: entry,
    observed,
    faults: [],
    workUid: () => state.work?.head?.uid,
  });
  if (!action) return undefined;
  const digest = action.kind === "apply" ? entryOf(action.revision).digest : "";
  const work = entry.works.get(name);
  const listed = work !== undefined && isListed(work, epoch);
  const input = { name, author: "hub", epoch, now, record: state.work, reported: state.reported, listed };
  return actionStep(snapshot, entry, action, input, {
    content: { digest, bundle: new Uint8Array(), objects: 1 },
    signature: undefined,
    capabilitiesDigest: "",
  });
}

/** What the agent reports after it has tried to apply the work. */
export function reportOn({ head }: WorkRecord, outcome: "Ready" | "Failed"): StatusRecord {
  const good = outcome === "Ready";
  const conditions = ["Applied", "Ready"].map((type) =>
    condition(type, good ? "True" : "False", good ? type : "Invalid"),
  );
  return create(StatusRecordSchema, {
    specStamp: head?.specStamp,
    errorTypes: good ? [] : ["Invalid"],
    status: { conditions, settled: true },
  });
}
