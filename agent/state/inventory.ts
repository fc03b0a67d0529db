import { randomBytes } from "node:crypto";
import type { InventoryEntry, WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { type Address, objectKey } from "../kube/address.js";
import { type Kept, withKept } from "../model/missed-generations.js";
import { OnceRecords } from "./once-records.js";
import type { WriteAhead } from "./write-ahead.js";

/** Past this many released objects, the oldest are forgotten. */
const maxReleased = 20_000;

/** Why an object stays that its work was to delete. These are also reasons of conditions. */
export type LeftBehindReason = "UidChanged" | "NeededByAgent" | "OutsideTeam";

/** What an inventory needs of its work. */
export interface InventoryOwner {
  writeAhead: WriteAhead;
  /** The revision of the accepted spec write. */
  revision(): bigint;
  onAdd(key: string): void;
  onRemove(key: string): void;
}

export function newNonce(): string {
  return randomBytes(12).toString("hex");
}

/** A stored state's entries, by key. */
export function entriesOf(stored: WorkState | undefined): Map<string, InventoryEntry> {
  return new Map(
    stored?.inventory.flatMap((entry) =>
      entry.resourceMeta ? [[objectKey(entry.resourceMeta), entry]] : [],
    ),
  );
}

/** The changes to an entry that the cluster could not show again, once the writes that follow have happened. */
function mustPrecedeWrites(before: InventoryEntry | undefined, entry: InventoryEntry): boolean {
  // An object that the stored inventory does not name would never be pruned.
  if (!before) return true;
  // A later generation may drop the paused manifest.
  if (entry.paused && !before.paused) return true;
  // After its update, nothing on a workload shows what its old pods use.
  return entry.earlierUses !== undefined && entry.earlierUses !== before.earlierUses;
}

/** The durable record of what a work has done on the cluster. Each method knows when its change must be stored. */
export class Inventory {
  readonly once: Readonly<OnceRecords>;
  /** Incremented when an entry goes or moves to another API version, so that the watches can follow. */
  addressVersion = 0;
  /** The objects that stay although the work was to delete them. It is only for the status, and is not stored. */
  readonly leftBehind: { reason: LeftBehindReason; address: Address }[] = [];

  readonly #entries: Map<string, InventoryEntry>;
  readonly #released: Set<string>;
  readonly #relisted: WorkState["relisted"];
  readonly #owner: InventoryOwner;

  constructor(stored: WorkState, owner: InventoryOwner) {
    this.once = new OnceRecords(stored, owner.writeAhead);
    this.#entries = entriesOf(stored);
    this.#released = new Set(stored.released);
    this.#relisted = { ...stored.relisted };
    this.#owner = owner;
  }

  get entries(): ReadonlyMap<string, InventoryEntry> {
    return this.#entries;
  }

  /** The keys of the objects that the work has given up without deleting them, oldest first. */
  get released(): ReadonlySet<string> {
    return this.#released;
  }

  /** The released keys that the work has listed again, each with the revision that did. */
  get relisted(): Readonly<WorkState["relisted"]> {
    return this.#relisted;
  }

  /** Whether the work has ever applied or owned one of its objects. */
  hasWritten(): boolean {
    return [...this.#entries.values()].some(({ lastApply, owned }) => lastApply || owned);
  }

  set(key: string, entry: InventoryEntry): void {
    const { writeAhead } = this.#owner;
    const before = this.#entries.get(key);
    this.#entries.set(key, entry);
    if (!before) this.#owner.onAdd(key);
    else if (before.resourceMeta?.version !== entry.resourceMeta?.version) this.addressVersion++;
    if (this.#released.delete(key)) this.#relisted[key] = this.#owner.revision();

    if (mustPrecedeWrites(before, entry)) writeAhead.storeBeforeWrites();
    // After a crash, only the stored nonce proves that the work created the object.
    else if (before?.nonce !== entry.nonce) writeAhead.storeBeforeCreate(key);
    else writeAhead.storeEventually();
  }

  /** Records a reason not to delete the object, which no manifest shows any more. */
  keep(key: string, entry: InventoryEntry, kept: Kept): void {
    this.set(key, withKept(entry, kept));
    this.#owner.writeAhead.storeBeforeWrites();
  }

  /** Gives up the right to delete the object. */
  disown(key: string, entry: InventoryEntry): void {
    this.set(key, { ...entry, owned: false, inheritedAt: undefined });
    this.#owner.writeAhead.storeBeforeWrites();
  }

  remove(key: string): void {
    this.#entries.delete(key);
    this.once.forgetCompletion(key);
    this.addressVersion++;
    this.#owner.onRemove(key);
    this.#owner.writeAhead.forget(key);
    this.#owner.writeAhead.storeEventually();
  }

  /** Remembers that a removed entry's object was to stay, as a restore can bring the entry back without that reason. */
  noteReleased(key: string): void {
    this.#released.add(key);
    delete this.#relisted[key];
    if (this.#released.size > maxReleased) this.#released.delete(this.#released.values().next().value ?? "");
  }

  noteLeftBehind(address: Address, reason: LeftBehindReason): void {
    this.leftBehind.push({ reason, address });
  }

  /** After a restore: takes the merged entries, and what the hub remembers of released objects. */
  recover(
    entries: ReadonlyMap<string, InventoryEntry>,
    remembered?: Pick<WorkState, "released" | "relisted">,
  ): void {
    for (const [key, entry] of entries) this.set(key, entry);
    for (const key of remembered?.released ?? []) if (!this.#entries.has(key)) this.#released.add(key);
    Object.assign(this.#relisted, remembered?.relisted);
    this.#owner.writeAhead.storeBeforeWrites();
  }
}
