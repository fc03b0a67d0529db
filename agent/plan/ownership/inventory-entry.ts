import type { InventoryEntry } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { fieldsDigest } from "../../live/live-object.js";
import type { DesiredObject } from "../../model/desired-object.js";
import type { Item } from "../../model/item.js";
import { isTakenBack } from "./uid-changed.js";

function withManifest(
  entry: InventoryEntry | undefined,
  desired: DesiredObject,
  newNonce: () => string,
): InventoryEntry {
  const { keepOnPrune, keepOnDelete, paused, wave, manager } = desired.options;
  const settings = { keepOnPrune, keepOnDelete, paused, wave };
  const resourceMeta = desired.address;
  if (!entry) {
    return {
      $typeName: "spokework.v1.InventoryEntry",
      uid: "",
      owned: false,
      uidChanged: false,
      otherUid: "",
      nonce: newNonce(),
      manager,
      resourceMeta,
      ...settings,
    };
  }
  const same =
    entry.resourceMeta?.version === resourceMeta.version &&
    entry.keepOnPrune === keepOnPrune &&
    entry.keepOnDelete === keepOnDelete &&
    entry.paused === paused &&
    entry.wave === wave;
  return same ? entry : { ...entry, resourceMeta, ...settings };
}

/** A manifest that cannot be applied, or whose object is orphaned, can still protect it but lifts no protection. */
function withProtection(entry: InventoryEntry, { options }: DesiredObject): InventoryEntry {
  const added = (["keepOnPrune", "keepOnDelete", "paused"] as const).filter(
    (flag) => options[flag] && !entry[flag],
  );
  return added.length > 0 ? { ...entry, ...Object.fromEntries(added.map((flag) => [flag, true])) } : entry;
}

function withLive(entry: InventoryEntry, item: Item, newNonce: () => string): InventoryEntry {
  const { live, sharers, desired } = item;
  if (!live) return entry;
  const known = entry.uid === live.uid;
  if (known && entry.owned) return entry.uidChanged ? { ...entry, uidChanged: false } : entry;
  const proves = (candidate: InventoryEntry): boolean =>
    candidate.uid === live.uid ? candidate.owned : candidate.nonce !== "" && candidate.nonce === live.nonce;
  const created = proves(entry);
  const regained =
    known && entry.uidChanged ? isTakenBack(entry, item) : entry.otherUid === live.uid && live.labelled;
  const owned =
    !desired?.isWorkNamespace && (created || regained || sharers.some((sharer) => proves(sharer.entry)));
  const otherUid = owned && regained ? "" : entry.otherUid;
  if (known) return owned ? { ...entry, owned, otherUid, uidChanged: false } : entry;
  // Orphaning removes the nonce, so an object with one and with the work's fields may have come back in a restore.
  const manager = desired?.options.manager ?? entry.manager;
  const looksOurs =
    entry.owned || entry.uidChanged ? live.labelled : live.nonce !== "" && fieldsDigest(live, manager) !== "";
  return {
    ...entry,
    uid: live.uid,
    owned,
    otherUid,
    uidChanged: looksOurs && !owned && !desired?.isWorkNamespace,
    // A nonce proves one creation only: a copy of the object would carry it too.
    nonce: created ? newNonce() : entry.nonce,
    lastApply: undefined,
    replacedDigest: entry.lastApply?.manifestDigest ?? entry.replacedDigest,
  };
}

/** The inventory entry in the light of the manifest and the live object; the same one if nothing is new. */
export function observeEntry(
  item: Item,
  listed: DesiredObject | undefined,
  newNonce: () => string,
): InventoryEntry | undefined {
  let entry = item.entry;
  const writable = item.desired && !item.fault && item.desired.options.strategy !== "ReadOnly";
  if (listed && (listed.error || entry?.orphaning)) entry &&= withProtection(entry, listed);
  else if (listed && (entry || writable)) entry = withManifest(entry, listed, newNonce);
  return entry && withLive(entry, item, newNonce);
}

/** Whether the work has written to this object before, and has lost the record of it. */
export function showsLostState({ entry, live, desired }: Item): boolean {
  if (!live || !desired || entry?.uid || entry?.nonce === live.nonce) return false;
  return fieldsDigest(live, desired.options.manager) !== "";
}
