import pLimit from "p-limit";
import { droppedBy, type Seen, wantedBy } from "../controller/items.js";
import type { Refuser } from "../controller/team-limits.js";
import type { ClusterAccess } from "../execute/cluster-access.js";
import { read } from "../execute/execute.js";
import { requestsPerWork } from "../execute/gate.js";
import type { StepResult } from "../execute/result.js";
import type { Address } from "../kube/address.js";
import type { LiveState } from "../live/live-cache.js";
import { liveObject } from "../live/live-object.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Work } from "../state/work.js";

/** Reads the object in its own version, or in another where that one is not served. */
async function readServed(
  { send, discovery }: ClusterAccess,
  address: Address,
  unserved: boolean,
): Promise<StepResult> {
  const result = unserved ? undefined : await read(send, address);
  if (result && (result.is !== "failed" || result.error.cause.case !== "kindNotServed")) return result;
  const { served } = await discovery.findAnyVersion(address);
  if (!served) return result ?? { is: "seen", response: null };
  return read(send, { ...address, ...served, namespace: served.namespaced ? address.namespace : "" });
}

async function readState(
  cluster: ClusterAccess,
  address: Address,
  desired?: DesiredObject,
): Promise<LiveState> {
  const unserved = desired?.error?.cause.case === "kindNotServed";
  if (desired?.error && !unserved) return { live: undefined };
  const result = await readServed(cluster, address, unserved);
  if (result.is !== "seen")
    return { live: undefined, fault: result.is === "failed" ? result.error : undefined };
  return { live: result.response && liveObject(result.response.body, result.response.text) };
}

/** Reads each of a draft's objects. A preview starts no watch, and sees only what the work's executor may read. */
export function readLive(cluster: ClusterAccess, draft: Work, refuse: Refuser | undefined): Promise<Seen[]> {
  const wanted = wantedBy(draft).map((desired) => ({ key: desired.key, address: desired.address, desired }));
  return pLimit(requestsPerWork).map<Omit<Seen, "state">, Seen>(
    [...wanted, ...droppedBy(draft)],
    async (object) => ({
      ...object,
      // For a kind that is not served, the address is a guess, and the read could go to another.
      state:
        refuse && (refuse(object) || object.desired?.error)
          ? { live: undefined }
          : await readState(cluster, object.address, object.desired),
    }),
  );
}
