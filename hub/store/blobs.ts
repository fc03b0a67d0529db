import { create } from "@bufbuild/protobuf";
import { timestampNow } from "@bufbuild/protobuf/wkt";
import { LRUCache } from "lru-cache";
import { CollectionRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { hasCode, ignoring } from "../../shared/base/errors.js";
import { addCount } from "../model/counts.js";
import { idleExpiry } from "../model/idle-expiry.js";
import { type BlobKey, blobKey, rotationOfPart } from "./blob-keys.js";
import { readParts, removeParts, type SealedPart, sealParts } from "./blob-parts.js";
import { refusals, refusedWith, storeFailure, throwStoreFailure } from "./failure.js";
import type { Records } from "./records.js";
import type { Reserve } from "./reserve.js";
import { blobPrefix, blobStream, type StoreContext } from "./streams.js";
import { openTable } from "./table.js";
import { workThrough } from "./work-through.js";

/**
 * Encrypted content, addressed by its digest in hex. It is stored once, and removed when no record refers to
 * it.
 */
export interface Blobs {
  /** Throws DataLoss if the store does not have it. */
  get(digest: string): Promise<Uint8Array>;
  /**
   * Stores the blob and runs `commit`, which writes the records that refer to it. Garbage collection cannot
   * remove it in between. Throws ResourceExhausted if only the reserve is left.
   */
  keep<Result>(
    digest: string,
    bytes: Uint8Array,
    commit: () => Promise<Result>,
    isStatus?: boolean,
  ): Promise<Result>;
  /** Counts a record that names the blob (1), or no longer does (-1). */
  count(digest: string, change: 1 | -1): void;
  /** For a small table, in place of `count`: lists what its records name at this moment. */
  addReferences(list: () => Iterable<string>): void;
  referenced(): Set<string>;
  /** The blob as the current secret seals it. */
  parts(digest: string): AsyncIterable<SealedPart>;
  /** How many blobs have a copy under the secret that a rotation is replacing. */
  underPreviousSecret(): Promise<number>;
  /** Stores each of those under the current secret, and then removes its old copy. */
  reseal(): Promise<void>;
  /** Removes what is unreferenced, and was stored before the previous call or `atOnce`. Returns how many blobs. */
  collect(options?: { atOnce?: boolean }): Promise<number>;
  /**
   * Removes those of the blobs that only one record refers to, when the store is too full to update that
   * record first.
   */
  dropLastReference(digests: readonly string[]): Promise<number>;
}

/** The subjects of each blob's parts, and the stream's sequence up to which parts may be removed. */
interface Stored {
  subjects: Map<string, string[]>;
  sequence: number;
}

const roundKey = "round";
const maxPerRound = 5000;
/** One by one, a round would take minutes on a busy hub or a slow link. */
const removedAtOnce = 32;
/** Each needs room for a second copy, which may come out of the reserve. */
const resealedAtOnce = 4;
const graceMs = 3000;
/** About what a work's record, its status and its audit entries take. */
const recordBytes = 2048;

export function openBlobs(context: StoreContext, records: Records, reserve: Reserve): Blobs {
  const { jetStream, manager, ended } = context;
  const currentKey = blobKey(context.current);
  const previousKey = context.previous && blobKey(context.previous);
  const rounds = openTable(records, "collection", CollectionRecordSchema);
  const counts = new Map<string, number>();
  const lists: (() => Iterable<string>)[] = [];
  const cache = new LRUCache<string, Uint8Array>({
    ...idleExpiry,
    maxSize: 96 * 1024 * 1024,
    sizeCalculation: (bytes) => bytes.length + 1024,
  });
  const reads = new Map<string, Promise<Uint8Array>>();
  const inFlight = new Set<{ digest: string }>();
  const previous = { sequence: 0, round: 0 };
  /** The blobs whose old copy could not be read at the last attempt to reseal it. */
  const unreadable = new Set<string>();

  async function readCopy({ key, nameOf }: BlobKey, digest: string): Promise<Uint8Array> {
    const parts: Uint8Array[] = [];
    for await (const { data } of readParts(manager, key, nameOf(digest))) parts.push(data);
    return Buffer.concat(parts);
  }

  // The current key twice, because the blob may be resealed between the first two attempts.
  async function read(digest: string): Promise<Uint8Array> {
    for (const key of previousKey ? [currentKey, previousKey] : []) {
      const bytes = await readCopy(key, digest).catch(ignoring("DataLoss"));
      if (bytes) return bytes;
    }
    return readCopy(currentKey, digest);
  }

  function remember(digest: string, bytes: Uint8Array): Uint8Array {
    // A small result of zlib or Buffer is a view of a much larger buffer.
    const own = bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
    cache.set(digest, own);
    return own;
  }

  async function writeFailed(error: unknown): Promise<never> {
    const missing = await manager.streams.info(blobStream).then(
      () => false,
      (cause) => refusedWith(cause, refusals.noStream),
    );
    if (missing) records.invalidate("its blobs are gone");
    throw storeFailure(error);
  }

  /**
   * Returns the name of the part that was written first. Removal starts with it, so the blob is whole while
   * it exists.
   */
  async function publish(digest: string, bytes: Uint8Array): Promise<string> {
    let oldest = "";
    for (const { name, sealed } of sealParts(currentKey.key, currentKey.nameOf(digest), bytes)) {
      oldest ||= name;
      await jetStream.publish(`${blobPrefix}.${name}`, sealed).catch(writeFailed);
    }
    return oldest;
  }

  async function write(digest: string, bytes: Uint8Array): Promise<string> {
    const oldest = await publish(digest, bytes);
    remember(digest, bytes);
    return oldest;
  }

  function hasPart(name: string): Promise<boolean> {
    return manager.streams.getMessage(blobStream, { last_by_subj: `${blobPrefix}.${name}` }).then(
      () => true,
      () => false,
    );
  }

  const listed = (): string[] => lists.flatMap((list) => [...list()]);
  const beingKept = (): string[] => Array.from(inFlight, ({ digest }) => digest);
  const referenced = (): Set<string> => new Set([...counts.keys(), ...listed()]);
  const needs = (): Set<string> => new Set([...referenced(), ...beingKept()]);

  /** False if another replica has announced a round since this one. */
  async function announce(candidates: string[], round: number): Promise<boolean> {
    const announcement = create(CollectionRecordSchema, { candidates, at: timestampNow() });
    const stored = await rounds.update(roundKey, () =>
      rounds.revision(roundKey) === round ? announcement : undefined,
    );
    previous.round = rounds.revision(roundKey);
    return stored === announcement;
  }

  async function listStored(wanted = (_subject: string): boolean => true): Promise<Stored> {
    const { state } = await manager.streams.info(blobStream, { subjects_filter: `${blobPrefix}.>` });
    const subjects = new Map<string, string[]>();
    for (const subject of Object.keys(state.subjects ?? {}).filter(wanted)) {
      const digest = subject.split(".")[2] ?? "";
      subjects.set(digest, [...(subjects.get(digest) ?? []), subject]);
    }
    return { subjects, sequence: state.last_seq };
  }

  async function purge(digests: readonly string[], { subjects, sequence }: Stored): Promise<number> {
    let removed = 0;
    for (let start = 0; start < digests.length; start += removedAtOnce) {
      const batch = digests.slice(start, start + removedAtOnce).map((digest) => {
        cache.delete(digest);
        return removeParts(manager, subjects.get(digest) ?? [], sequence);
      });
      removed += (await Promise.all(batch)).filter(Boolean).length;
    }
    return removed;
  }

  const listOldCopies = (): Promise<Stored> =>
    listStored((subject) => rotationOfPart(subject.slice(blobPrefix.length + 1)) < context.current.rotation);

  async function reseal(from: BlobKey): Promise<void> {
    const { subjects, sequence } = await listOldCopies();
    await workThrough([...subjects], resealedAtOnce, async ([digest, oldSubjects]) => {
      ended.signal.throwIfAborted();
      const bytes = await readCopy(from, digest).catch(ignoring("DataLoss"));
      if (bytes) await publish(digest, bytes);
      // Another replica is removing it, or it is damaged. Look once more before giving up what is left of it.
      else if (!unreadable.delete(digest)) return void unreadable.add(digest);
      await removeParts(manager, oldSubjects, sequence);
    });
  }

  /** Removes those of the stored blobs that nothing refers to. */
  async function runRound(stored: Stored, round: number): Promise<number> {
    const unreferenced = new Set(stored.subjects.keys());
    for (const digest of needs()) unreferenced.delete(digest);
    const candidates = [...unreferenced].slice(0, maxPerRound);
    if (candidates.length === 0) return 0;
    const announced = await announce(candidates, round).catch(async (error: unknown) => {
      if (!hasCode(error, "ResourceExhausted")) throw error;
      // Whoever takes longer than this from upload to commit checks that the blob is still there.
      await sleep(graceMs);
      return true;
    });
    if (!announced) return 0;

    await records.catchUp();
    const needed = needs();
    return purge(
      candidates.filter((digest) => !needed.has(digest)),
      stored,
    );
  }

  return {
    async get(digest) {
      const cached = cache.get(digest);
      if (cached) return cached;
      const reading =
        reads.get(digest) ??
        read(digest)
          .then((bytes) => remember(digest, bytes))
          .finally(() => reads.delete(digest));
      reads.set(digest, reading);
      return reading;
    },

    // A round is announced in the record stream before it looks for references. So it either sees the
    // commit, or the committer sees the round and stores the blob again, beyond what the round may remove.
    keep(digest, bytes, commit, isStatus = false) {
      const isNew = !counts.has(digest) && !listed().includes(digest);
      const growth = isStatus ? "status" : isNew ? "content" : "reference";
      return reserve.admit(growth, recordBytes + (isNew ? bytes.length : 0), async () => {
        const [round, startedAt] = [rounds.revision(roundKey), performance.now()];
        const stored = counts.has(digest) && cache.has(digest);
        const keeping = { digest };
        inFlight.add(keeping);
        try {
          const isCandidate = rounds.get(roundKey)?.candidates.includes(digest);
          const oldestPart =
            !stored || isCandidate ? await write(digest, bytes) : `${currentKey.nameOf(digest)}.0`;
          const result = await commit();
          // A full store cannot announce a round, so there the writer checks that the blob still exists.
          const atRisk = reserve.isLow() || performance.now() - startedAt > graceMs / 2;
          if (rounds.revision(roundKey) !== round || (atRisk && !(await hasPart(oldestPart))))
            await write(digest, bytes);
          return result;
        } finally {
          inFlight.delete(keeping);
        }
      });
    },

    count: (digest, change) => addCount(counts, digest, change),
    addReferences: (list) => void lists.push(list),
    referenced,
    async *parts(digest) {
      const { key, nameOf } = currentKey;
      yield* previousKey
        ? sealParts(key, nameOf(digest), await read(digest))
        : readParts(manager, key, nameOf(digest));
    },
    underPreviousSecret: async () => (await listOldCopies().catch(throwStoreFailure)).subjects.size,
    reseal: async () => previousKey && reseal(previousKey),

    async dropLastReference(digests) {
      const stored = await listStored();
      await records.catchUp();
      const alone = digests.filter((digest) => counts.get(digest) === 1 && !beingKept().includes(digest));
      return purge(alone, stored);
    },

    async collect({ atOnce = false } = {}) {
      const stored = await listStored();
      await records.catchUp();
      const current = { sequence: stored.sequence, round: rounds.revision(roundKey) };
      const { sequence, round } = atOnce ? current : previous;
      previous.round = current.round;
      // Unless another replica has had a round since the last call.
      const due = sequence > 0 && round === current.round;
      const removed = due ? await runRound({ ...stored, sequence }, round) : 0;
      // Only now, so that a round that failed is repeated up to the same point.
      previous.sequence = current.sequence;
      return removed;
    },
  };
}
