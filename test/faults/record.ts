import type { Objects } from "./manifests.js";

/** What the client asked a work to be. */
export interface Intent {
  /** When it was first sent. */
  at: number;
  /** None for a delete. */
  objects: Objects;
  /** It is a `delete --orphan`. */
  orphans?: boolean;
  /** The store was lost around it, so perhaps no agent can ever learn of it. */
  mayBeLost?: boolean;
  /** When the cluster was seen to have converged on it. */
  settledAt?: number;
}

export interface WorkRecord {
  cluster: string;
  name: string;
  /** Its manifests ask to take fields from other managers. */
  forced: boolean;
  intents: Intent[];
  paused: boolean;
  /** The generations that a rollback may name. */
  generations: Map<number, Objects>;
  /** What the harness, as the node, has made healthy. */
  healthy: { object: string; version: number; at: number }[];
}

/** The clusters' etcd was replaced by an earlier copy. */
export interface Restore {
  copiedAt: number;
  at: number;
  /** No leader ran through it, so only the hub knows what happened after the copy. */
  agentsForgot: boolean;
}

/** A time in which something holds for a cluster, one of its works, or one object. */
export interface Span {
  cluster: string;
  work?: string;
  object?: string;
  from: number;
  to: number;
}

export const checks = [
  "converged",
  "in time",
  "delete has a cause",
  "kept stays",
  "pause holds",
  "once only",
  "hook runs once",
  "hooks keep order",
  "never backwards",
  "no takeover",
  "status is true",
  "ready means working",
  "can be undone",
  "first keeps the name",
  "no secret shown",
  "no crash",
] as const;
export type Check = (typeof checks)[number];

export interface Violation {
  check: Check;
  text: string;
  /** `<cluster>/<work>` */
  subject?: string;
  at?: number;
}

/** All that the client knows, and nothing that it could only know from inside the product. */
export interface ClientRecord {
  works: WorkRecord[];
  /** From when a pause was acknowledged until its end was first asked for. */
  pauses: Span[];
  /** From a `sync --force-conflicts` until the next convergence. */
  forcings: Span[];
  /** What was created in these may be in neither the agent's state nor the hub's copy, so it is not pruned. */
  unproven: Span[];
  /** How often the store has been lost, and how many of those the operator has made up for. */
  storeLosses: number;
  storeRecoveries: number;
  restores: Restore[];
  /** When the clusters' etcd was emptied. */
  rebuilds: number[];
  /** When a hub first showed an apply-once object, as `<cluster>/<object>`, or a hook's run to be on its cluster. */
  shownRun: Map<string, number>;
  acknowledged: number;
  timeline: { at: number; subject?: string; text: string }[];
  violations: Violation[];
}

export const subjectOf = ({ cluster, name }: { cluster: string; name: string }): string =>
  `${cluster}/${name}`;
export const wanted = ({ intents }: WorkRecord): Objects => intents.at(-1)!.objects;
/** For a manifest that the next write changes. It is even, so it carries no keep mark. */
export const nextVersion = ({ intents }: WorkRecord): number => 2 * intents.length;
export const takesRandomSteps = ({ name }: WorkRecord): boolean => /^w\d$/.test(name);
/** The harness decides when the pods of these works start, succeed and fail. */
export const hasNode = ({ name }: WorkRecord): boolean => name === "staged" || name === "hooked";
/** On a work that has a node: which of its intents the generation is. */
export const stepLabel = "faults.test/step";

export function workIn({ works }: ClientRecord, cluster: string, name: string): WorkRecord {
  return works.find((work) => work.cluster === cluster && work.name === name)!;
}

export function note(record: ClientRecord, text: string, subject?: string): void {
  record.timeline.push({ at: Date.now(), subject, text });
}

export function openSpan(spans: Span[], scope: Omit<Span, "from" | "to">): void {
  spans.push({ ...scope, from: Date.now(), to: Number.POSITIVE_INFINITY });
}

export function closeSpans(spans: Span[], { cluster, work, object }: Omit<Span, "from" | "to">): void {
  for (const span of spans)
    if (span.cluster === cluster && span.work === work && span.object === object)
      span.to = Math.min(span.to, Date.now());
}

export function spanOver(
  spans: readonly Span[],
  cluster: string,
  object: string,
  at: number,
): Span | undefined {
  return spans.find(
    (span) =>
      span.cluster === cluster &&
      (!span.work || object.startsWith(`${span.work}-`)) &&
      (span.object ?? object) === object &&
      span.from < at &&
      at < span.to,
  );
}

/**
 * `w1` to `w3` take the random workload, `set` is a WorkSet's, `staged` has two waves, `hooked` has hooks,
 * `gate` and `port` get bad generations, and `probe` is applied after each round.
 */
export function newRecord(clusters: readonly string[]): ClientRecord {
  const works = clusters.flatMap((cluster) =>
    ["w1", "w2", "w3", "set", "staged", "hooked", "gate", "port", "probe"].map((name) => ({
      ...{ cluster, name, forced: name === "w1", paused: false },
      intents: [{ at: 0, objects: new Map() }],
      generations: new Map(),
      healthy: [],
    })),
  );
  const counts = { storeLosses: 0, storeRecoveries: 0, acknowledged: 0 };
  const etcd = { restores: [], rebuilds: [], shownRun: new Map() };
  return { works, pauses: [], forcings: [], unproven: [], timeline: [], violations: [], ...etcd, ...counts };
}
