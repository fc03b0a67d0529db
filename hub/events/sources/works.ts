import type { WorkEntry } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { statusSummaryOf } from "../../index/status-summary.js";
import { hasFailed, problemSince, teamOf } from "../../index/work-state.js";
import type { Changed, Source } from "../announced.js";
import { type Observation, trackAcrossClusters } from "./across-clusters.js";

const reasonCharacters = 100;

/** A work has failed when `spokework status` counts it so, and has recovered only once it is Ready. */
export function observeWork(
  work: WorkEntry | undefined,
  epoch: bigint,
  unannounced?: Observation,
): Observation {
  // A short TTL removes a failed Job before the event is due.
  if (unannounced && work?.desired?.expired) return unannounced;
  const category = work && statusSummaryOf(work, epoch)?.category;
  if (!work || !category) return { is: "gone" };
  const { desired, reported } = work;
  const owner = { team: teamOf(work), labels: desired?.labels };
  if (category === "ready") return { is: "healthy", since: Date.now(), ...owner };
  if (category !== "failed") return { is: "unknown" };
  const reason = reported?.problem?.reason ?? reported?.errorTypes[0];
  return {
    is: "failed",
    revision: desired?.specStamp?.revision,
    reason: reason?.slice(0, reasonCharacters).toWellFormed(),
    message: reported?.problem?.message,
    since: problemSince(work),
    ...owner,
  };
}

/** The subject is a work's name, on all clusters together. */
export function workSource({ store, index }: HubState, changed: Changed): Source {
  const source = trackAcrossClusters(
    { failed: "WorkFailed", healthy: "WorkRecovered" },
    (name, cluster, unannounced) => observeWork(index.work(cluster, name), store.epoch, unannounced),
    changed,
  );
  // This runs for every status. For a healthy work it reads a few fields, and looks one name up.
  index.followWorks((work) => {
    const { name, cluster, reported } = work;
    if (reported?.errorTypes.length || hasFailed(work) || source.isTracked(name, cluster.name))
      source.note(name, cluster.name);
  });
  return source;
}
