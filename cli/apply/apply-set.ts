import { isWork } from "../../client/applysets/documents.js";
import { type History, newestRevision } from "../../client/applysets/plan.js";
import {
  type ApplySetResult,
  applyDocuments,
  type RunOptions as ClientOptions,
} from "../../client/applysets/run.js";
import type { Client } from "../../client/index.js";
import { badInput, messageOf } from "../../shared/base/errors.js";
import { specWarnings } from "../../source/document/warnings.js";
import { type ApplySetFlags, readSetInput, withSetDocuments } from "./apply-set-input.js";

export interface RunOptions
  extends Pick<ClientOptions, "sign" | "signal" | "history" | "ranBefore" | "onChange" | "onWarning"> {
  /** Rewrites an error's message before the set records it. */
  explain?(message: string): string;
}

function messagesOf(error: unknown): string[] {
  return error instanceof AggregateError ? error.errors.flatMap(messagesOf) : [messageOf(error)];
}

async function recordFailure(
  client: Client,
  name: string,
  history: History | undefined,
  error: unknown,
  { history: followed, explain = (message) => message }: RunOptions,
): Promise<void> {
  const { applySet } = await client.api.applySets.getApplySet({ name, allowMissing: true });
  // A follower's first failure must show somewhere. A mistyped command should leave no set behind.
  if (!applySet && !followed) return;
  const newest = newestRevision(applySet);
  if (newest && newest !== history?.revision && (await history?.relationTo?.(newest)) === "ancestor") return;
  const message = explain([...new Set(messagesOf(error))].sort().join("; "));
  await client.applySets.recordError(name, { revision: history?.revision, message });
}

/**
 * One run of an apply set, for `apply` and for `follow`: reads, plans, renders what has changed, checks, stores and
 * prunes. It prints nothing. A failure is recorded on the set, and thrown.
 */
export async function runApplySet(
  client: Client,
  flags: ApplySetFlags,
  options: RunOptions = {},
): Promise<ApplySetResult> {
  const { applyset: name, prune, allowRemoval, takeOver } = flags;
  const { signal, onWarning = () => undefined } = options;
  let { history } = options;
  try {
    const requests = await readSetInput(flags, options.history, onWarning, (found) => {
      history = found;
    });
    return await withSetDocuments(requests, flags, signal, async (documents) => {
      if (documents.length === 0) {
        const { applySet } = await client.api.applySets.getApplySet({ name, allowMissing: true }, { signal });
        if (!applySet?.revision) throw badInput(`${flags.filename?.join()}: no manifests found`);
      }
      return applyDocuments(client.api, name, documents, {
        ...options,
        ...{ prune, allowRemoval, takeOver, history },
        onPrepared(request, { source, place }) {
          // Those of a work that needs no rendering came with the input.
          if (source && isWork(request) && request.spec)
            for (const warning of specWarnings(request.spec))
              onWarning(`${place ?? request.name}: ${warning}`);
        },
      });
    });
  } catch (error) {
    // The first error is the one to report, also where the hub cannot be reached to record it.
    if (!signal?.aborted) await recordFailure(client, name, history, error, options).catch(() => undefined);
    throw error;
  }
}
