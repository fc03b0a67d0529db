import { messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { Placement } from "./placement.js";
import { isWorkRecord } from "./records.js";
import { encodeChunk, encodeRecord, fitsGroup, type Parts, type RecordCopy } from "./secret-format.js";
import type { RestoreGuard, StateSecrets } from "./state-secrets.js";

export interface Reloaded {
  records: Map<string, Parts>;
  /** The names of the records that are missing or not as we wrote them. */
  changed: Set<string>;
  /** Second copies, such as the restored record of a deleted work whose namesake has been stored elsewhere since. */
  strays: RecordCopy[];
}

export interface SecretStore extends RestoreGuard {
  /** Every record, by name. Also deletes the chunks and groups that no record uses. */
  load(): Promise<Map<string, Parts>>;
  save(record: string, parts: Parts): Promise<void>;
  remove(record: string): Promise<void>;
  /** The records to save again, if the Secret is not as we wrote it. See `StateSecrets.isLost`. */
  verify(secret: string, eventVersion?: number): Promise<string[]>;
  /** Reads every record again. Call it while suspended. */
  reload(): Promise<Reloaded>;
  /** While the test holds, a write waits a moment for others that it can be shared with. */
  lingerWhile(test: () => boolean): void;
}

/** Records in Secrets. A record changes in one write, after its chunks, so a crash never leaves half of one. */
export function createSecretStore(secrets: StateSecrets): SecretStore {
  const { guard } = secrets;
  let lingers = (): boolean => false;
  const placement = new Placement(secrets, () => lingers());
  /** By record, the chunks that are known to be stored. */
  const storedChunks = new Map<string, Set<string>>();
  /** By record, the end of its last save or removal. */
  const inProgress = new Map<string, Promise<unknown>>();

  /** Runs a record's changes in order. None starts while the store is suspended, so `reload` can wait for them all. */
  function inOrder(record: string, change: () => Promise<void>): Promise<void> {
    const done = Promise.resolve(inProgress.get(record)).then(() => {
      if (!guard.suspended()) return change();
      throw new SpokeworkError(
        "Unavailable",
        "cannot write the agent's state until its restored copy is read",
      );
    });
    const over: Promise<unknown> = done
      .catch(messageOf)
      .then(() => inProgress.get(record) === over && inProgress.delete(record));
    inProgress.set(record, over);
    return done;
  }

  async function dropChunks(record: string, keep: readonly string[]): Promise<void> {
    const stored = storedChunks.get(record);
    for (const chunk of stored ?? []) {
      if (keep.includes(chunk)) continue;
      // Forget it first: if the response is lost, the chunk may be gone, and must not be reused.
      stored?.delete(chunk);
      // One that stays behind is collected at the next start.
      await secrets.drop(chunk).catch(messageOf);
    }
    if (stored?.size === 0) storedChunks.delete(record);
  }

  async function save(record: string, parts: Parts): Promise<void> {
    const home = await placement.homeOf(record, isWorkRecord(record) && fitsGroup(parts));
    const { keys, chunks } = encodeRecord(record, parts, home);
    for (const [chunk, bytes] of chunks) {
      if (storedChunks.get(record)?.has(chunk)) continue;
      await secrets.put(chunk, encodeChunk(bytes));
      storedChunks.set(record, (storedChunks.get(record) ?? new Set<string>()).add(chunk));
    }
    await placement.write(record, keys);
    await dropChunks(record, [...chunks.keys()]);
  }

  /** The records that a Secret holds, or of which it is a chunk. The next save writes such a chunk again. */
  function forgetSecret(secret: string): string[] {
    for (const [record, chunks] of storedChunks) if (chunks.delete(secret)) return [record];
    return placement.recordsIn(secret);
  }

  async function reload(): Promise<Reloaded> {
    await Promise.all(inProgress.values());
    const read = await secrets.readAll();
    const changed = new Set([...read.changed].flatMap(forgetSecret));
    for (const { record, secret } of read.copies) if (read.changed.has(secret)) changed.add(record);
    const records = new Map<string, Parts>();
    const chunksBefore = [...storedChunks];
    storedChunks.clear();
    const believed = placement.reset(read.copies);
    for (const [record, copy] of believed) {
      records.set(record, copy?.parts ?? {});
      if (copy?.chunks.length) storedChunks.set(record, new Set(copy.chunks));
    }
    for (const [record, chunks] of chunksBefore)
      if (![...chunks].every((chunk) => storedChunks.get(record)?.has(chunk))) changed.add(record);
    return { records, changed, strays: read.copies.filter((copy) => believed.get(copy.record) !== copy) };
  }

  return {
    ...guard,
    reload,
    lingerWhile(test) {
      lingers = test;
    },
    save: (record, parts) => inOrder(record, () => save(record, parts)),
    remove: (record) => inOrder(record, () => placement.remove(record).then(() => dropChunks(record, []))),
    verify: async (secret, eventVersion) =>
      (await secrets.isLost(secret, eventVersion)) ? forgetSecret(secret) : [],

    async load() {
      const { records } = await reload();
      const chunks = new Set([...storedChunks.values()].flatMap((each) => [...each]));
      for (const secret of [...guard.versions.keys()]) {
        const inUse = chunks.has(secret) || placement.recordsIn(secret).some((record) => records.has(record));
        if (!inUse) await secrets.drop(secret).catch(messageOf);
      }
      return records;
    },
  };
}
