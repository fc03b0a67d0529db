import type { ClusterPolicy, Pause, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import type { SyncWindow } from "../../proto/gen/spokework/v1/spec_pb.js";
import { windowState, windowsFor } from "../../shared/sync-windows/window-state.js";
import { optionAnnotations } from "../../shared/work/annotations.js";
import type { Item } from "../model/item.js";
import type { Hold, Next } from "./decision.js";

interface HoldInput {
  head: WorkHead;
  policy: ClusterPolicy | undefined;
  windows: readonly SyncWindow[];
  /** The namespaces that the work touches; only asked for where the cluster has windows. */
  namespaces(): string[];
  /** A sync request is being carried out. */
  manual: boolean;
}

function describePause(what: string, { by, reason }: Pause): string {
  return `${what} was paused by ${by}${reason ? `: ${reason}` : ""}`;
}

/** A pause as the condition `Paused` shows it. */
export interface PauseNotice {
  reason: string;
  message: string;
}

/** Why the object itself is paused, if it is. */
export function objectPause({ entry, live, desired }: Item): PauseNotice | undefined {
  const key = optionAnnotations.actuationMode;
  if (entry?.paused) {
    const remedy = desired?.options.paused
      ? "remove it from the manifest"
      : "apply a generation that lists the object without it";
    return { reason: "ManifestPaused", message: `its manifest has the annotation ${key}: ${remedy}` };
  }
  if (live?.paused)
    return { reason: "ObjectPaused", message: `the live object has the annotation ${key}: remove it there` };
  return undefined;
}

/** The wait of an object's write, if the whole work is held or the object is paused. */
export function holdOfObject(item: Item, hold: Hold | undefined): Next | undefined {
  if (hold) return { is: "waiting", ...hold, busy: hold.reason === "Starting" };
  const pause = objectPause(item);
  return pause && { is: "waiting", reason: "Paused", message: pause.message };
}

/** Why the whole work is paused, if it or its cluster is. */
export function pauseOf(
  head: WorkHead | undefined,
  policy: ClusterPolicy | undefined,
): PauseNotice | undefined {
  if (policy?.pause) return { reason: "ClusterPaused", message: describePause("the cluster", policy.pause) };
  return head?.pause && { reason: "WorkPaused", message: describePause("the work", head.pause) };
}

/** What keeps the whole work from writing now, and when a window may next change that. */
export function holdOf(
  { head, policy, windows, namespaces, manual }: HoldInput,
  now: number,
): { hold?: Hold; changesAt?: number } {
  const pause = pauseOf(head, policy);
  if (pause) return { hold: { reason: "Paused", message: pause.message } };
  const ofCluster = policy?.syncWindows.length ? windowsFor(policy.syncWindows, head.name, namespaces()) : [];
  // Judged apart, so that a work's own allow window cannot open what the cluster's keeps shut.
  const statesAt = (time: number): ReturnType<typeof windowState>[] =>
    [[...windows], ofCluster].filter((set) => set.length > 0).map((set) => windowState(set, time));
  const states = statesAt(now);
  const shut = states.filter(({ open }) => !open);
  const changes = states.flatMap(({ changesAt }) => changesAt ?? []);
  const changesAt = changes.length > 0 ? Math.min(...changes) : undefined;
  if (shut.every(({ manualSync }) => manual && manualSync)) return { changesAt };

  let opens: number | undefined = now;
  for (let tries = 0, blocking = shut; opens !== undefined && blocking.length > 0; tries++) {
    const latest = Math.max(...blocking.map((state) => state.changesAt ?? Number.POSITIVE_INFINITY));
    opens = Number.isFinite(latest) && tries < 50 ? latest : undefined;
    blocking = opens === undefined ? [] : statesAt(opens).filter(({ open }) => !open);
  }
  const when =
    opens === undefined
      ? "and no opening is in sight"
      : `until ${new Date(opens).toISOString().replace(".000", "")}`;
  return {
    hold: { reason: "BlockedBySyncWindow", message: `a sync window blocks writes ${when}`, until: opens },
    changesAt,
  };
}
