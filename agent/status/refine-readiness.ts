import { LRUCache } from "lru-cache";
import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { decodeJson, isObject, type JsonObject } from "../../shared/base/json.js";
import { scrubText } from "../../shared/secrets/scrub.js";
import { findCondition } from "../../shared/work/condition.js";
import { withoutStatus } from "../health/custom-resources.js";
import { createSchemaJudge } from "../health/no-status.js";
import { hasPods, podReasons } from "../health/pod-reasons.js";
import { waitingForConsumer } from "../health/waiting-for-consumer.js";
import type { Address } from "../kube/address.js";
import type { KubeClient } from "../kube/client.js";
import { isCustom } from "../kube/kinds.js";
import { shortened } from "../kube/message-length.js";
import { createSharedWatches } from "../kube/shared-watches.js";
import type { LiveState } from "../live/live-cache.js";
import { type LiveObject, wholeObject } from "../live/live-object.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";
import type { Work } from "../state/work.js";

type Observed = NonNullable<Item["observed"]>;

/**
 * By object key, the observations whose Ready condition changes once the kind's schema, the pods or the storage
 * class are considered. Every pass must call it, as that ends the watches it no longer needs.
 */
export type RefineReadiness = (
  work: Work,
  wanted: readonly DesiredObject[],
  states: readonly LiveState[],
) => Promise<Map<string, Observed>>;

// Caches: a large work has many passes while it rolls out, and most objects and messages stay the same.
const parsed = new WeakMap<LiveObject, JsonObject>();
const scrubbedTexts = new WeakMap<readonly DesiredObject[], LRUCache<string, string>>();

function withoutBulk(live: LiveObject): JsonObject {
  let object = parsed.get(live);
  if (!object) {
    object = wholeObject(live);
    if (isObject(object.metadata)) object.metadata.managedFields = null;
    if (isObject(object.spec)) object.spec.template = null;
    parsed.set(live, object);
  }
  return object;
}

/** Removes the values of the work's Secrets from what a controller or a kubelet wrote. */
function scrubber(wanted: readonly DesiredObject[]): (text: string) => string {
  let secrets: JsonObject[] | undefined;
  return (text) => {
    const scrubbed = scrubbedTexts.get(wanted) ?? new LRUCache({ max: 100 });
    scrubbedTexts.set(wanted, scrubbed);
    const known = scrubbed.get(text);
    if (known !== undefined) return known;
    secrets ??= wanted.flatMap(({ address, bytes }) =>
      address.kind === "Secret" ? [decodeJson(bytes) as JsonObject] : [],
    );
    const result = scrubText(text, secrets);
    scrubbed.set(text, result);
    return result;
  };
}

function executorOf({ desired: { spec } }: Work): string | undefined {
  const account = spec?.executor?.subject?.serviceAccount;
  return account && `system:serviceaccount:${account.namespace}:${account.name}`;
}

function withReady(observed: Observed | undefined, ready: Condition): Observed {
  const others = observed?.outcome.filter(({ type }) => type !== "Ready") ?? [];
  return { outcome: [...others, ready], feedback: observed?.feedback };
}

export function readinessRefiner(
  client: KubeClient,
  changed: (work: string) => void,
  signal: AbortSignal,
): RefineReadiness {
  const readerFor = createSharedWatches(client, changed, signal);
  const bySchema = createSchemaJudge(client, changed);

  return async (work, wanted, states) => {
    const refined = new Map<string, Observed>();
    const reader = readerFor(work.name, work.desired.version);
    const scrub = scrubber(wanted);
    let definitions: Map<string | undefined, string | undefined> | undefined;

    function judgeBySchema(address: Address): Promise<Condition> {
      definitions ??= new Map(wanted.map(({ defines }, at) => [defines, states[at]?.live?.resourceVersion]));
      return bySchema(
        work,
        work.desired.version,
        address,
        definitions.get(`${address.group}/${address.kind}`) ?? "",
      );
    }

    async function explain(
      address: Address,
      live: LiveObject | undefined,
      ready: Condition,
    ): Promise<Condition> {
      const kind = `${address.group}/${address.kind}`;
      if (live && kind === "/PersistentVolumeClaim")
        return (await waitingForConsumer(withoutBulk(live), reader)) ?? ready;
      const own = kind === "/Pod" || isCustom(address) ? scrub(ready.message) : ready.message;
      const reasons =
        live && hasPods(address) && podReasons(withoutBulk(live), address, reader, executorOf(work));
      const message = reasons ? shortened(`${own.replace(/\.$/, "")}; ${scrub(reasons)}`) : own;
      return message === ready.message ? ready : { ...ready, message };
    }

    for (const [index, { key, address }] of wanted.entries()) {
      const subject = states[index]?.live ?? states[index]?.last;
      if (!subject) continue;
      const observed = work.observed.observations.get(key);
      // A Ready condition from a condition rule has none of the reasons below, so it stays as it is.
      const ready = findCondition(observed?.outcome, "Ready") ?? subject.ready;
      let revised = ready;
      if (ready === withoutStatus && isCustom(address)) revised = await judgeBySchema(address);
      else if (ready.reason === "InProgress" || ready.reason === "Failed")
        revised = await explain(address, states[index]?.live ?? undefined, ready);
      if (revised !== ready) refined.set(key, withReady(observed, revised));
    }
    reader.finish();
    return refined;
  };
}
