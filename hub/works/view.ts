import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Condition, WorkStatusSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { type Work, WorkSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { extended } from "../../shared/base/extended.js";
import { stampTime } from "../../shared/work/stamp.js";
import { requireCluster } from "../clusters/register.js";
import { shownConditions } from "../index/conditions.js";
import { type WorkEntry, workKey } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { isListed, isOutOfTouch, ownerOf, reportStateOf, teamOf } from "../index/work-state.js";
import { memberOf } from "../model/membership.js";
import { readDetails } from "../reports/details.js";
import { workMember } from "./member.js";

export function noSuchWork(cluster: string, name: string): SpokeworkError {
  return new SpokeworkError("NotFound", `there is no work ${name} on cluster ${cluster}`);
}

export function requireWork(state: HubState, cluster: string, name: string): WorkEntry {
  const work = requireCluster(state, cluster).works.get(name);
  if (!work || !isListed(work, state.store.epoch)) throw noSuchWork(cluster, name);
  return work;
}

/** A work as the API shows it, but for its spec and the status of each object. */
export function workSummary(state: HubState, work: WorkEntry): Work {
  const { epoch } = state.store;
  const key = workKey(work.cluster.name, work.name);
  const record = state.works.get(key);
  const reported = state.statuses.get(key);
  const head = record?.head;
  const reportState = reportStateOf(work, epoch);
  const outOfTouch = isOutOfTouch(work.cluster);
  const lastSeen = outOfTouch ? work.cluster.presence?.lastSeen : undefined;
  // The last report of a deleted namesake may name another team's objects.
  const ofNamesake = reported?.gone && head?.team && reported.uid !== head.uid;
  const fromAgent = (ofNamesake ? undefined : reported?.status) ?? create(WorkStatusSchema);
  const generation = head?.specStamp ? head.generation : fromAgent.observedGeneration;

  // The hub's own conditions date from their cause, so that every replica shows the same.
  const dated = (condition: Condition): Condition => {
    if (condition.lastTransitionTime) return condition;
    const stamps =
      condition.type === "Paused" ? [head?.pauseStamp, work.cluster.record?.policy?.pauseStamp] : [];
    const since = Math.max(...[head?.specStamp ?? reported?.specStamp, ...stamps].map(stampTime));
    return extended(condition, {
      observedGeneration: generation,
      lastTransitionTime: lastSeen ?? timestampFromMs(since),
    });
  };

  return create(WorkSchema, {
    cluster: work.cluster.name,
    name: work.name,
    uid: head?.uid ?? reported?.uid,
    generation,
    labels: record?.labels,
    annotations: record?.annotations,
    createdAt: head?.createdAt,
    digest: head?.digest,
    pause: head?.pause,
    tombstone: head?.tombstone,
    sync: head?.sync,
    workSet: ownerOf(work),
    team: teamOf(work),
    memberOf: memberOf(workMember(record)),
    unclaimed: reportState === "Unclaimed",
    source: record?.source,
    status: extended(fromAgent, {
      ...(reportState === "Pending" && { error: undefined, blockedUntil: undefined }),
      conditions: shownConditions(work, epoch, fromAgent.conditions).map(dated),
      settled: fromAgent.settled && reportState === "Current" && !outOfTouch,
      outOfTouch,
      lastSeen,
    }),
  });
}

/** With the status of each object. All of it is as of the call. */
export async function workView(state: HubState, work: WorkEntry): Promise<Work> {
  const view = workSummary(state, work);
  const reported = state.statuses.get(workKey(work.cluster.name, work.name));
  if (reported && view.status) {
    view.status.resourceStatus = (await readDetails(state.store.blobs, reported)).status?.resourceStatus;
  }
  return view;
}
