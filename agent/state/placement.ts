import { createBatcher } from "./batcher.js";
import {
  encodeGroup,
  encodeSingle,
  isGroup,
  newGroupName,
  type RecordCopy,
  type RecordKeys,
  recordsPerGroup,
} from "./secret-format.js";
import type { StateSecrets } from "./state-secrets.js";

/** A record's new keys, or none to remove it. */
type Change = [record: string, keys: RecordKeys | undefined];

interface Group {
  /** Each record's keys as they are known to be stored. It has none until its first write has succeeded. */
  members: Map<string, RecordKeys | undefined>;
  commit(change: Change): Promise<void>;
}

/**
 * Which Secret holds each record. Records that are first saved together form a group, and any other has a Secret of
 * its own. A record never moves, so one write always replaces it, and losing a Secret never uncovers an older copy.
 */
export class Placement {
  /** By record, the Secrets that may hold it: first its home, and then any with a stray copy. */
  readonly #holders = new Map<string, string[]>();
  readonly #groups = new Map<string, Group>();
  readonly #secrets: Pick<StateSecrets, "put" | "drop">;
  readonly #lingers: () => boolean;
  /** Resolves with the group that the record joins, or with none if it came alone. */
  readonly #gather: (record: string) => Promise<string | undefined>;

  constructor(secrets: Pick<StateSecrets, "put" | "drop">, lingers: () => boolean) {
    this.#secrets = secrets;
    this.#lingers = lingers;
    this.#gather = createBatcher((records: string[]) => this.#formGroup(records), {
      capacity: () => recordsPerGroup,
      lingers,
    });
  }

  /**
   * Starts over from what was read, and returns each record's copy. A second copy can come from a former leader's late
   * write, or from a tool that restores deleted Secrets. Unless we know the home, neither is believed: it counts as lost.
   */
  reset(copies: readonly RecordCopy[]): Map<string, RecordCopy | undefined> {
    const found = new Map<string, RecordCopy[]>();
    for (const copy of copies) {
      const others = found.get(copy.record) ?? [];
      found.set(copy.record, this.#isHome(copy) ? [copy, ...others] : [...others, copy]);
    }
    const believed = new Map<string, RecordCopy | undefined>();
    for (const [record, [first, second]] of found)
      believed.set(record, first && (!second || this.#isHome(first)) ? first : undefined);

    this.#holders.clear();
    this.#groups.clear();
    for (const { record, secret, keys } of [...found.values()].flat()) this.#add(record, secret, keys);
    return believed;
  }

  recordsIn(secret: string): string[] {
    return isGroup(secret) ? [...(this.#groups.get(secret)?.members.keys() ?? [])] : [secret];
  }

  /** Assigns a home if the record has none. It stays even if the write fails, as that may have landed. */
  async homeOf(record: string, mayShare: boolean): Promise<string> {
    const [home] = this.#holders.get(record) ?? [];
    const secret = home ?? (mayShare ? await this.#gather(record) : undefined);
    if (!secret) this.#add(record, record);
    return secret ?? record;
  }

  /** Stray copies go last: if we crashed in between, the only copy left could be an old one. */
  async write(record: string, keys: RecordKeys): Promise<void> {
    const [home = record, ...strays] = this.#holders.get(record) ?? [];
    await this.#commit(home, [record, keys]);
    await this.#removeFrom(record, strays);
  }

  remove(record: string): Promise<void> {
    return this.#removeFrom(record, (this.#holders.get(record) ?? [record]).toReversed());
  }

  async #removeFrom(record: string, secrets: readonly string[]): Promise<void> {
    for (const secret of secrets) {
      await this.#commit(secret, [record, undefined]);
      const left = this.#holders.get(record)?.filter((each) => each !== secret) ?? [];
      if (left.length > 0) this.#holders.set(record, left);
      else this.#holders.delete(record);
    }
  }

  #isHome({ record, secret }: RecordCopy): boolean {
    return this.#holders.get(record)?.[0] === secret;
  }

  #formGroup(records: readonly string[]): string | undefined {
    if (records.length === 1) return undefined;
    const name = newGroupName();
    for (const record of records) this.#add(record, name);
    return name;
  }

  #add(record: string, secret: string, keys?: RecordKeys): void {
    this.#holders.set(record, [...(this.#holders.get(record) ?? []), secret]);
    if (isGroup(secret)) (this.#groups.get(secret) ?? this.#openGroup(secret)).members.set(record, keys);
  }

  #openGroup(name: string): Group {
    const members: Group["members"] = new Map();
    const commit = createBatcher((changes: Change[]) => this.#writeGroup(name, members, changes), {
      capacity: () => members.size,
      lingers: this.#lingers,
    });
    this.#groups.set(name, { members, commit });
    return { members, commit };
  }

  /** Changes that fail are not kept, so content that the cluster refuses fails no later write of another record. */
  async #writeGroup(name: string, members: Group["members"], changes: readonly Change[]): Promise<void> {
    const content = new Map<string, RecordKeys>();
    for (const [record, keys] of new Map([...members, ...changes])) if (keys) content.set(record, keys);
    await (content.size > 0 ? this.#secrets.put(name, encodeGroup(name, content)) : this.#secrets.drop(name));
    for (const [record, keys] of changes) {
      if (keys) members.set(record, keys);
      else members.delete(record);
    }
    if (members.size === 0) this.#groups.delete(name);
  }

  #commit(secret: string, change: Change): Promise<void> {
    const [, keys] = change;
    const group = this.#groups.get(secret);
    if (group) return group.commit(change);
    return keys ? this.#secrets.put(secret, encodeSingle(keys)) : this.#secrets.drop(secret);
  }
}
