import type { WorkEntry } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { statusSummaryOf } from "../../index/status-summary.js";
import { hasFailed, problemSince, teamOf } from "../../index/work-state.js";
import type { Changed, Source } from "../announced.js";
import { type AcrossClusters, type Observation, trackAcrossClusters } from "./across-clusters.js";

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
  const labels = desired?.labels;
  if (category === "ready") return { is: "healthy", since: Date.now(), labels };
  if (category !== "failed") return { is: "unknown" };
  const reason = reported?.problem?.reason ?? reported?.errorTypes[0];
  return {
    is: "failed",
    revision: desired?.specStamp?.revision,
    reason: reason?.slice(0, reasonCharacters).toWellFormed(),
    message: reported?.problem?.message,
    since: problemSince(work),
    labels,
  };
}

const types = { failed: "WorkFailed", healthy: "WorkRecovered" };

/** A subject is `<team>/<name>`: one team's works of that name, on all clusters together. */
export function workSource({ store, index }: HubState, changed: Changed): Source {
  /** Of the teams that have had a failure. */
  const trackers = new Map<string, AcrossClusters>();

  function trackerOf(team: string): AcrossClusters {
    function observe(name: string, cluster: string, unannounced?: Observation): Observation {
      const work = index.work(cluster, name);
      return observeWork(work && teamOf(work) === team ? work : undefined, store.epoch, unannounced);
    }
    const tracker =
      trackers.get(team) ?? trackAcrossClusters(types, observe, (name) => changed(`${team}/${name}`));
    trackers.set(team, tracker);
    return tracker;
  }

  // This runs for every status. For a healthy work it reads a few fields, and looks its name up in each tracker.
  index.followWorks((work) => {
    const { name, cluster, reported } = work;
    // Not only in its own team's, since the work may have changed hands.
    for (const tracker of trackers.values())
      if (tracker.isTracked(name, cluster.name)) tracker.note(name, cluster.name);
    if (reported?.errorTypes.length || hasFailed(work)) trackerOf(teamOf(work)).note(name, cluster.name);
  });

  return {
    next(subject, announced) {
      const [team = "", name = ""] = subject.split("/");
      const step = trackerOf(team).next(name, announced);
      return step && "event" in step ? { event: { ...step.event, team } } : step;
    },
    onAnnounced(subject, announced) {
      const [team = "", name = ""] = subject.split("/");
      trackerOf(team).onAnnounced?.(name, announced);
    },
  };
}
