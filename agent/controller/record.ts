import { create } from "@bufbuild/protobuf";
import { LastApplySchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { extended } from "../../shared/base/extended.js";
import type { StepResult } from "../execute/result.js";
import { contains, isNamespace } from "../kube/address.js";
import type { LiveState } from "../live/live-cache.js";
import { fieldsDigest, type LiveObject, liveObject, valuesDigest } from "../live/live-object.js";
import type { Item } from "../model/item.js";
import type { PlanInput } from "../plan/decision.js";
import { hasManifest, yieldedDigest } from "../plan/drift.js";
import { runsOnce } from "../plan/once/apply-once.js";
import { whyItStays } from "../plan/prune/rules.js";
import { type ApplyStep, isApply, type Step } from "../plan/steps.js";
import { newNonce } from "../state/inventory.js";
import { specOf, type Work } from "../state/work.js";

type Success = Exclude<StepResult, { is: "held" | "stale" | "failed" }>;

/** What failed for want of this Namespace or CRD need not sit out its backoff. */
function retryContents({ attempts, inventory }: Work, container: Item): void {
  for (const key of [...attempts.failedWrites.keys(), ...attempts.failedReads.keys()]) {
    const address = inventory.entries.get(key)?.resourceMeta;
    if (address && contains(container.address, address)) attempts.forget(key);
  }
}

function recordApplied(
  work: Work,
  { item, desired }: ApplyStep,
  { response, taken, yielded }: Extract<Success, { is: "applied" }>,
  live: LiveObject,
  now: number,
): void {
  const { inventory, attempts } = work;
  const entry = inventory.entries.get(item.key);
  if (!entry) return;
  const { manager, rulesDigest, adopt } = desired.options;
  const created = response.code === 201;
  // A hook's new Job is no orphan because the last one was. A write that came during the create does orphan it.
  const replacedOrphan = created && entry.orphaning === item.entry?.orphaning;
  if (hasManifest(entry, desired)) attempts.repaired(item.key, taken, created, now);
  inventory.set(
    item.key,
    extended(entry, {
      uid: live.uid,
      owned: !desired.isWorkNamespace && (created || adopt || (entry.owned && entry.uid === live.uid)),
      inheritedAt: created || adopt ? undefined : entry.inheritedAt,
      orphaning: replacedOrphan ? undefined : entry.orphaning,
      nonce: created ? newNonce() : entry.nonce,
      manager,
      lastApply: create(LastApplySchema, {
        manifestDigest: desired.digest,
        rulesDigest,
        ownedFields: fieldsDigest(live, manager),
        ownedValues: valuesDigest(live, manager),
        yieldedFields: yielded,
        yieldedValues: yieldedDigest(response.body, yielded),
      }),
    }),
  );
  if (runsOnce(desired)) inventory.once.confirm(desired.digest);
  if (created && (desired.defines || isNamespace(item.address))) retryContents(work, item);
}

function recordReleased({ inventory, attempts }: Work, item: Item, input: PlanInput): void {
  inventory.remove(item.key);
  attempts.forget(item.key);
  const reason = whyItStays(item, input);
  if (reason && reason !== "Orphaned") inventory.noteLeftBehind(item.address, reason);
  // Should a restore bring back the work's own object in place of one with another UID, that is to be pruned.
  if (reason && reason !== "UidChanged") inventory.noteReleased(item.key);
}

/** Records which values to expect in the work's fields. Where the live ones differ, the next plan repairs them. */
export function recordExpectedValues({ inventory }: Work, { key, entry }: Item, ownedValues: string): void {
  const current = inventory.entries.get(key);
  if (current?.lastApply && current.lastApply === entry?.lastApply)
    inventory.set(key, { ...current, lastApply: { ...current.lastApply, ownedValues } });
}

/** Takes a successful step's result into the inventory, the attempts and the live cache. */
export function recordSuccess(
  work: Work,
  input: PlanInput,
  step: Step,
  result: Success,
  { now, updateCache }: { now: number; updateCache(live: LiveState["live"]): void },
): void {
  const { item } = step;
  const { key, address, entry } = item;
  work.attempts.succeeded(key, step.action);
  if (result.is === "verified") recordExpectedValues(work, item, result.values);
  else if (result.is === "relocated") {
    const { version, resource } = result.served;
    if (entry) work.inventory.set(key, { ...entry, resourceMeta: { ...address, version, resource } });
  } else {
    const live = result.response && liveObject(result.response.body, result.response.text);
    if (result.is !== "released" || live) updateCache(live);
    if (specOf(work, item)?.executor && item.desired)
      work.observed.readable.set(key, live?.resourceVersion ?? "");
    if (result.is === "applied" && isApply(step) && live) recordApplied(work, step, result, live, now);
    if (result.is === "released") recordReleased(work, item, input);
  }
}
