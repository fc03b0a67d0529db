import { create } from "@bufbuild/protobuf";
import {
  ClusterRecordSchema,
  PresenceRecordSchema,
  StatusRecordSchema,
  WorkRecordSchema,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../shared/work/condition.js";
import type { Liveness } from "../clusters/liveness.js";
import { workKey } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { epoch, healthy, stamp } from "../index/work.fixture.js";
import { openIndex, type Tables } from "../index/work-index.js";
import type { Store } from "../store/store.js";

export interface WorkState {
  outcome: "ready" | "starting" | "crashing" | "conflict" | "pending";
  team: string;
  tier: string;
  image: string;
  inWorkSet: boolean;
  /** In seconds. */
  since: number;
}

const unmet = {
  starting: condition("Ready", "False", "InProgress", "Deployment a/b: 0 of 1 pods are available"),
  crashing: condition("Ready", "False", "InProgress", "Deployment a/b: 0 of 1; CrashLoopBackOff: it exits"),
  conflict: condition("Applied", "False", "ApplyConflict", "Deployment a/b: hpa has .spec.replicas"),
};

function statusOf({ outcome, team, since }: WorkState) {
  const problem = outcome === "ready" ? undefined : unmet[outcome === "pending" ? "conflict" : outcome];
  const lastTransitionTime = { seconds: BigInt(since) };
  return create(StatusRecordSchema, {
    specStamp: stamp(outcome === "pending" ? 4 : 5),
    team,
    errorTypes: problem === unmet.conflict ? ["ApplyConflict"] : [],
    status: {
      settled: true,
      conditions: healthy.map((each) => {
        const { type, status, reason, message } = each.type === problem?.type ? problem : each;
        return { type, status, reason, message, lastTransitionTime };
      }),
    },
  });
}

function memoryTable() {
  const rows = new Map<string, unknown>();
  const listeners: ((key: string, value: unknown, revision: number) => void)[] = [];
  return {
    keys: () => [...rows.keys()],
    get: (key: string) => rows.get(key),
    onChange: (listener: (typeof listeners)[number]) => listeners.push(listener),
    put(key: string, value: unknown): void {
      rows.set(key, value);
      for (const listener of listeners) listener(key, value, 1);
    },
  };
}

/** The real index over tables in memory. A work's digest is also the name of its one image. */
export function fleetInMemory() {
  const tables = {
    works: memoryTable(),
    statuses: memoryTable(),
    clusters: memoryTable(),
    presence: memoryTable(),
  };
  const records = { rows: () => ({ removed: new Map() }) };
  const store = { epoch, records, blobs: { count() {} }, async catchUp() {} } as unknown as Store;
  const images = new Map<string, string[]>();
  const imageLists = {
    known: (key: string) => images.get(key),
    read: async (key: string) => images.set(key, [key]).get(key),
  };
  const index = openIndex(store, tables as unknown as Tables);
  const liveness: Liveness = {
    connected: ({ presence }) => presence?.outOfTouch === false,
    heard() {},
    heardAt: () => undefined,
    listening: () => ({ listeningSince: 0, informedAt: 0 }),
    onFirstHeard: () => () => undefined,
  };
  return {
    state: { ...tables, store, index, imageLists } as unknown as HubState,
    liveness,
    /** Without a state, it removes the cluster. */
    setCluster(name: string, state?: { region: string; outOfTouch: boolean }): void {
      const policy = state && { labels: { region: state.region } };
      tables.clusters.put(name, state && create(ClusterRecordSchema, { policy }));
      tables.presence.put(name, state && create(PresenceRecordSchema, { outOfTouch: state.outOfTouch }));
    },
    setWork(cluster: string, name: string, state?: WorkState): void {
      const { team, image: digest, tier = "" } = state ?? {};
      const head = { name, specStamp: stamp(5), team, digest, workSet: state?.inWorkSet ? name : "" };
      tables.works.put(workKey(cluster, name), state && create(WorkRecordSchema, { head, labels: { tier } }));
      tables.statuses.put(workKey(cluster, name), state && statusOf(state));
    },
  };
}
