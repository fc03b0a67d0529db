import { randomBytes } from "node:crypto";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { timestampMs, timestampNow } from "@bufbuild/protobuf/wkt";
import type { Counter } from "prom-client";
import {
  type AuditEntry,
  AuditEntrySchema,
  type ListAuditEntriesRequest,
} from "../../proto/gen/spokework/v1/admin_pb.js";
import { badInput, hasCode, messageOf } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import type { AuditStream } from "../store/audit-stream.js";
import { SeenSecrets } from "./seen-secrets.js";

export type AuditChange = Pick<AuditEntry, "author" | "action"> &
  Partial<Pick<AuditEntry, "cluster" | "name" | "detail" | "credential" | "peer">>;

export interface Audit {
  /** Never throws, because a full store must not block a revocation. The entry is also in the hub's log. */
  record(change: AuditChange): Promise<void>;
  /**
   * Runs an operation that may make a change. `run` calls `begin` before it writes, so there is an entry even
   * if the hub then crashes. `outcome` returns the final entry, or undefined if nothing changed.
   */
  track<Result>(
    run: (begin: (change: AuditChange) => void) => Promise<Result>,
    outcome: (result: Result) => AuditChange | undefined,
  ): Promise<Result>;
  list(filter: ListAuditEntriesRequest, signal: AbortSignal): Promise<AuditEntry[]>;
  stream: AuditStream;
  seenSecrets: SeenSecrets;
}

const detailCharacters = 1000;
const maxEntries = 10_000;

/** These errors are thrown before any write. After any other, the change may have been made. */
const refusals = [
  "InvalidArgument",
  "NotFound",
  "FailedPrecondition",
  "Aborted",
  "PermissionDenied",
  "Unauthenticated",
] as const;

type Fields = AuditChange & Partial<Pick<AuditEntry, "changeId" | "unfinished" | "withdrawn">>;

const withNote = (note: string, detail = ""): string => `${note} ${detail}`.trim();

export function timeOf({ time }: AuditEntry): number {
  return time ? timestampMs(time) : 0;
}

export function createAudit(stream: AuditStream, failures: Counter, log: Logger): Audit {
  const storing = new Set<Promise<void>>();

  function record(entry: Fields): Promise<void> {
    const fields = { ...entry, detail: entry.detail?.slice(0, detailCharacters).toWellFormed() };
    if (!entry.unfinished && !entry.withdrawn) log.info({ audit: fields }, "audit");
    const stored = stream
      .append(toBinary(AuditEntrySchema, create(AuditEntrySchema, { ...fields, time: timestampNow() })))
      .catch((error: unknown) => {
        failures.inc();
        log.error({ audit: fields, error: messageOf(error) }, "cannot store an audit entry");
      })
      .finally(() => storing.delete(stored));
    storing.add(stored);
    return stored;
  }

  return {
    stream,
    record,
    seenSecrets: new SeenSecrets(),

    // The first entry is sent before the write on the same connection, so the write need not wait for it. The
    // caller's answer waits for the first entry, but not for the second.
    async track(run, outcome) {
      let begun: { change: AuditChange; changeId: string; stored: Promise<void> } | undefined;
      function begin(change: AuditChange): void {
        if (begun) return;
        const changeId = randomBytes(8).toString("base64url");
        begun = { change, changeId, stored: record({ ...change, changeId, unfinished: true }) };
      }
      async function end(change: AuditChange | undefined): Promise<void> {
        if (!begun) return change && record(change);
        await begun.stored;
        void record({ ...(change ?? { author: "", action: "", withdrawn: true }), changeId: begun.changeId });
      }
      try {
        const result = await run(begin);
        await end(outcome(result));
        return result;
      } catch (error) {
        const change = hasCode(error, ...refusals) ? undefined : begun?.change;
        await end(
          change && { ...change, detail: withNote("(failed, and may have taken effect)", change.detail) },
        );
        throw error;
      }
    },

    // JetStream reads only forwards, so this goes back through ever larger windows.
    async list(filter, signal) {
      if (filter.limit > maxEntries) throw badInput(`limit: the most is ${maxEntries}`);
      const limit = filter.limit || 100;
      const since = filter.since ? timestampMs(filter.since) : 0;
      const matches = (entry: AuditEntry): boolean =>
        timeOf(entry) >= since &&
        (["cluster", "name", "author"] as const).every(
          (field) => !filter[field] || filter[field] === entry[field],
        );
      await Promise.all(storing);
      const { first, last } = await stream.range();
      const ended = new Set<string>();
      let found: AuditEntry[] = [];
      for (
        let end = last, size = 2 * limit;
        end >= first && found.length < limit;
        end -= size, size = Math.min(4 * size, 40_000)
      ) {
        const window: AuditEntry[] = [];
        let newest = 0;
        for await (const bytes of stream.read(Math.max(first, end - size + 1), end, signal)) {
          const entry = fromBinary(AuditEntrySchema, bytes);
          newest = Math.max(newest, timeOf(entry));
          if (!entry.unfinished) ended.add(entry.changeId);
          if (!entry.withdrawn && matches(entry)) window.push(entry);
        }
        found = [
          ...window.filter(({ unfinished, changeId }) => !(unfinished && ended.has(changeId))),
          ...found,
        ];
        if (newest < since) break;
      }
      return found
        .slice(-limit)
        .map((entry) =>
          entry.unfinished ? { ...entry, detail: withNote("(outcome unknown)", entry.detail) } : entry,
        );
    },
  };
}
