import { create } from "@bufbuild/protobuf";
import { type Announced, type EventPart, EventPartSchema } from "../../../proto/gen/spokework/v1/event_pb.js";
import { type Changed, eventStep, keptLabels, type Source, type Step } from "../announced.js";

/** How a subject is on one cluster. `unknown` neither begins nor ends a failure, and `gone` ends it in silence. */
export interface Observation {
  is: "failed" | "healthy" | "unknown" | "gone";
  /** A failure at another revision is a new one. */
  revision?: bigint;
  reason?: string;
  message?: string;
  /** In milliseconds. */
  since?: number;
  labels?: Readonly<Record<string, string>>;
}

export interface EventTypes {
  failed: string;
  healthy: string;
}

type Observed = readonly [cluster: string, observation: Observation];

/** These two keep each record within one NATS message, also with the longest names. */
const maxAnnouncedClusters = 3000;
const maxEventBytes = 256 * 1024;
/** Messages often name a pod, and so differ on each cluster. The later ones are left out. */
const maxMessages = 10;

/** Groups the clusters by cause and labels. Those that do not fit are left for the next event. */
function partsOf(observed: readonly Observed[]): EventPart[] {
  const parts = new Map<string, EventPart>();
  const messages = new Set<string>();
  let bytes = 0;
  for (const [
    cluster,
    { revision = 0n, reason = "", message: own = "", since = 0, labels = {} },
  ] of observed) {
    if (bytes > maxEventBytes) break;
    if (messages.size < maxMessages) messages.add(own);
    const fields = { reason, message: messages.has(own) ? own : "", labels: keptLabels(labels) };
    const key = JSON.stringify(fields);
    const part = parts.get(key) ?? create(EventPartSchema, { ...fields, since: BigInt(since) });
    bytes += cluster.length + 16 + (parts.has(key) ? 0 : Buffer.byteLength(key));
    part.clusters[cluster] = revision;
    if (since < part.since) part.since = BigInt(since);
    parts.set(key, part);
  }
  return [...parts.values()];
}

/** One event for all the clusters that have newly failed, or for all that have recovered. */
export function nextAcrossClusters(
  types: EventTypes,
  name: string,
  announced: Announced,
  observations: ReadonlyMap<string, Observation>,
): Step | undefined {
  const known = new Map(Object.entries(announced.clusters));
  const kept = [...known].filter(([cluster]) => observations.get(cluster)?.is !== "gone");
  if (kept.length < known.size) return { announced: { ...announced, clusters: Object.fromEntries(kept) } };

  let room = maxAnnouncedClusters - known.size;
  const all = [...observations].sort(([a], [b]) => (a < b ? -1 : 1));
  const failed = all.filter(
    ([cluster, { is, revision = 0n }]) =>
      is === "failed" && known.get(cluster) !== revision && (known.has(cluster) || room-- > 0),
  );
  const recovered = all.filter(([cluster, { is }]) => is === "healthy" && known.has(cluster));
  // A second event of the same type has to wait, and must not hold up one of the other type.
  const recovers = recovered.length > 0 && (failed.length === 0 || announced.type === types.failed);
  const news = recovers ? recovered : failed;
  if (news.length === 0) return undefined;
  return eventStep({ type: recovers ? types.healthy : types.failed, name, parts: partsOf(news) });
}

export interface AcrossClusters extends Source {
  /** Whether the subject has failed on the cluster, or is announced to have. Others need not be noted. */
  isTracked(name: string, cluster: string): boolean;
  note(name: string, cluster: string): void;
}

/**
 * A source for subjects that fail on each cluster by itself. It holds only the failures, so it never scans.
 * `observe` gets the previous observation for as long as that has not been announced.
 */
export function trackAcrossClusters(
  types: EventTypes,
  observe: (name: string, cluster: string, unannounced?: Observation) => Observation,
  changed: Changed,
): AcrossClusters {
  const tracked = new Map<string, Map<string, Observation>>();
  const announcedClusters = new Map<string, Announced["clusters"]>();

  const isAnnounced = (name: string, cluster: string): boolean =>
    Object.hasOwn(announcedClusters.get(name) ?? {}, cluster);

  function note(name: string, cluster: string): void {
    const observations = tracked.get(name) ?? new Map<string, Observation>();
    const before = observations.get(cluster);
    const announced = isAnnounced(name, cluster);
    const after = observe(name, cluster, announced ? undefined : before);
    const matters = announced || after.is === "failed";
    if (matters) observations.set(cluster, after);
    else observations.delete(cluster);
    if (observations.size > 0) tracked.set(name, observations);
    else tracked.delete(name);
    if (matters && (before?.is !== after.is || before.revision !== after.revision)) changed(name);
  }

  return {
    note,
    isTracked: (name, cluster) => tracked.get(name)?.has(cluster) ?? false,
    next: (name, announced) => nextAcrossClusters(types, name, announced, tracked.get(name) ?? new Map()),
    onAnnounced(name, { clusters }) {
      const affected = Object.keys({ ...announcedClusters.get(name), ...clusters });
      if (Object.keys(clusters).length > 0) announcedClusters.set(name, clusters);
      else announcedClusters.delete(name);
      for (const cluster of affected) note(name, cluster);
    },
  };
}
