import type { InventoryEntry } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { fieldsDigest } from "../../live/live-object.js";
import type { DesiredObject } from "../../model/desired-object.js";
import type { Item } from "../../model/item.js";
import { inheritanceFrom } from "./inheritance.js";
import { isTakenBack } from "./uid-changed.js";

/** The spec write that the manifest comes from. */
export interface Origin {
  revision?: bigint;
  /** A newer write waits or was refused. A missed one may have paused the object, so this manifest lifts nothing. */
  superseded?: boolean;
}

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

/** Takes the protections that the manifest adds, and lifts none. */
function withProtection(entry: InventoryEntry, { options }: DesiredObject): InventoryEntry {
  const added = (["keepOnPrune", "keepOnDelete", "paused"] as const).filter(
    (flag) => options[flag] && !entry[flag],
  );
  return added.length > 0 ? { ...entry, ...Object.fromEntries(added.map((flag) => [flag, true])) } : entry;
}

/** An orphan stays kept until it has been released. Its pause must end first, and only a manifest can end it. */
function withPause(entry: InventoryEntry, { options: { paused } }: DesiredObject): InventoryEntry {
  return entry.paused === paused ? entry : { ...entry, paused };
}

function withLive(
  entry: InventoryEntry,
  item: Item,
  newNonce: () => string,
  { revision }: Origin,
): InventoryEntry {
  const { live, sharers, desired } = item;
  if (!live) return entry;
  const known = entry.uid === live.uid;
  if (known && entry.owned) return entry.uidChanged ? { ...entry, uidChanged: false } : entry;
  const proves = (candidate: InventoryEntry): boolean =>
    candidate.uid === live.uid ? candidate.owned : candidate.nonce !== "" && candidate.nonce === live.nonce;
  const created = proves(entry);
  const regained =
    known && entry.uidChanged ? isTakenBack(entry, item) : entry.otherUid === live.uid && live.labelled;
  const owners = sharers.map((sharer) => sharer.entry).filter(proves);
  const inherited = created || regained ? undefined : inheritanceFrom(owners, revision, item.address, live);
  const owned = !desired?.isWorkNamespace && (created || regained || inherited !== undefined);
  const inheritedAt = inherited?.inheritedAt;
  const otherUid = owned && regained ? "" : entry.otherUid;
  if (known) return owned ? { ...entry, owned, inheritedAt, otherUid, uidChanged: false } : entry;
  // Orphaning removes the nonce, so an object with one and with the work's fields may have come back in a restore.
  const manager = desired?.options.manager ?? entry.manager;
  const hasUnknownNonce = live.nonce !== "" && live.nonce !== entry.orphanedNonce;
  const looksOurs =
    entry.owned || entry.uidChanged ? live.labelled : hasUnknownNonce && fieldsDigest(live, manager) !== "";
  return {
    ...entry,
    uid: live.uid,
    owned,
    inheritedAt,
    otherUid,
    uidChanged: looksOurs && !owned && owners.length === 0 && !desired?.isWorkNamespace,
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
  origin: Origin = {},
): InventoryEntry | undefined {
  let entry = item.entry;
  const writable = item.desired && !item.fault && item.desired.options.strategy !== "ReadOnly";
  if (listed && entry && (listed.error || origin.superseded)) entry = withProtection(entry, listed);
  else if (listed && entry?.orphaning) entry = withPause(entry, listed);
  else if (listed && !listed.error && (entry || writable)) entry = withManifest(entry, listed, newNonce);
  return entry && withLive(entry, item, newNonce, origin);
}

/** Whether the work has written to this object before, and has lost the record of it. */
export function showsLostState({ entry, live, desired }: Item): boolean {
  if (!live || !desired || entry?.uid || entry?.nonce === live.nonce) return false;
  return fieldsDigest(live, desired.options.manager) !== "";
}
