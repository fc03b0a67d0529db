import type { KeyObject } from "node:crypto";
import pLimit from "p-limit";
import { forEach } from "../../client/calls/for-each.js";
import type { Client } from "../../client/index.js";
import type { PlanApplySetResponse } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import type { Requests } from "../../source/document/requests.js";
import type { Redacted } from "../../source/render/redacted/source.js";
import type { Commands } from "../output/command-lines.js";
import { printNote } from "../output/print.js";
import { interruptible } from "../runtime/signals.js";
import type { GeneratedObject } from "./mark-generated.js";

export interface ApplyFlags {
  filename?: string[];
  helm?: string;
  repo?: string;
  chartVersion?: string;
  releaseName?: string;
  values?: string[];
  set?: string[];
  setString?: string[];
  kustomize?: string;
  root?: string;
  restricted?: boolean;
  allowRepository?: string[];
  allowDecryptedOutsideSecrets?: boolean;
  selector?: string;
  name?: string;
  cluster?: string;
  namespace?: string;
  label?: string[];
  createNamespace?: boolean;
  adopt?: boolean;
  failOnSharedResource?: boolean;
  recreateOnImmutable?: boolean;
  wait?: boolean;
  timeout?: number;
  dryRun?: boolean;
  sign?: string;
  expectedGeneration?: number;
  sourceUri?: string;
  sourceRevision?: string;
  allowRemoval?: boolean;
  applyset?: string;
  prune?: boolean;
  takeOver?: boolean;
  output?: "text" | "markdown";
  /** Not a flag: `diff` sets it for a previewer. */
  redacted?: Redacted;
}

/** By request, and then by cluster. */
export type GeneratedObjects = Map<object, Map<string, GeneratedObject[]>>;

export interface BatchContext {
  client: Client;
  requests: Requests;
  generated: GeneratedObjects;
  flags: ApplyFlags;
  sign?: KeyObject;
  commands: Commands;
  /** With `--applyset`, where `requests` has only the documents that a run would store or hold. */
  applySet?: PlanApplySetResponse;
}

/** What one document would change in one place. */
export interface Difference {
  /** For stdout; empty where nothing would change. */
  text: string;
  /** One line for stderr. */
  summary: string;
  /** The types of the errors that applying would meet, such as ApplyConflict. Unavailable means that there is no answer. */
  errors: string[];
  /** What these clusters said of the document, such as `workset/shop`, or why they could not be asked. */
  answer?: { subject: string; clusters: readonly string[] } & ({ preview: Preview } | { failure: string });
  /**
   * What would be taken away with or from the document. It goes ahead if `heldBecause` is empty.
   * `itemCount` is for `items` that are only the first.
   */
  removal?: { subject: string; items: readonly string[]; itemCount?: number; heldBecause: string };
  /** The summary belongs in a comment, although nothing would change. */
  isNote?: boolean;
  /** A file that was not decrypted. `changed` is undefined where git cannot tell. */
  encrypted?: { file: string; changed: boolean | undefined };
}

/** The documents of one kind in one `apply` or `diff`. A method prints its own results, and may have no documents. */
export interface Batch {
  /** Has the hub make every check and store nothing. */
  check(): Promise<void>;
  store(): Promise<void>;
  /** Waits for what `store` stored. */
  wait?(timeoutMs: number | undefined): Promise<void>;
  diff(): AsyncIterable<Difference>;
}

/** Whether a check may have failed only because a Team document of the same input has yet to be stored. */
export function awaitsTeam({ teams }: Requests, team: string | undefined, error: unknown): boolean {
  return teams.some(({ name }) => name === team) && hasCode(error, "FailedPrecondition", "PermissionDenied");
}

/** Starts the calls a few at a time, and gives each item with its call in order. Leaving the loop starts no more. */
export function* sideBySide<T, Result>(
  items: readonly T[],
  call: (item: T) => Promise<Result>,
): Iterable<[T, Promise<Result>]> {
  const limit = pLimit(8);
  const calls = items.map((item): [T, Promise<Result>] => [item, limit(call, item)]);
  // The loop meets a failure when it gets to that item.
  for (const [, result] of calls) result.catch(() => undefined);
  try {
    yield* calls;
  } finally {
    limit.clearQueue();
  }
}

/**
 * Like `forEach`, for writes. After a signal or a lost response it sends no more. If it ends early, it prints
 * how many were stored.
 */
export async function storeEach<T>(
  items: readonly T[],
  title: (item: T) => string,
  store: (item: T) => Promise<unknown>,
): Promise<void> {
  const unanswered = new Set<T>();
  let stored = 0;
  let hubLost = false;
  function progress(): string {
    const doubt = unanswered.size > 0 ? `; these may be too: ${[...unanswered].map(title).join(", ")}` : "";
    return `${stored} of ${items.length} are stored${doubt}. The same command stores the rest`;
  }
  const storeAll = (interrupted: AbortSignal): Promise<void> =>
    forEach(items, async (item) => {
      if (interrupted.aborted || hubLost) return;
      unanswered.add(item);
      try {
        await store(item);
        stored++;
      } catch (error) {
        // Only a refusal shows that nothing was stored.
        if (hasCode(error, "Unavailable", "DeadlineExceeded", "Cancelled")) hubLost = true;
        else unanswered.delete(item);
        throw error;
      }
      unanswered.delete(item);
    }).catch((error: unknown) => {
      if (items.length > 1 && !interrupted.aborted) printNote(`${progress()}.`);
      throw error;
    });
  await interruptible(storeAll, progress);
}
