import type { Command } from "commander";
import { forEach } from "../../client/calls/for-each.js";
import type { Requests } from "../../source/document/requests.js";
import { readSigningKey } from "../flags/signing-key.js";
import { commandsFor } from "../output/command-lines.js";
import { print, printNote } from "../output/print.js";
import { withClient } from "../runtime/connect.js";
import type { ApplyFlags, Batch, BatchContext, Difference } from "./batch.js";
import { asOneChange } from "./hold-pruning.js";
import { readRequests } from "./input.js";

type Kind = Exclude<keyof Requests, "unrendered" | "warnings">;

/** In the order of storing: a cluster and a team exist before their works do. */
const kinds: [Kind, () => Promise<(context: BatchContext) => Batch>][] = [
  ["notifiers", async () => (await import("./notifier-batch.js")).notifierBatch],
  ["clusters", async () => (await import("./cluster-batch.js")).clusterBatch],
  ["teams", async () => (await import("./team-batch.js")).teamBatch],
  ["works", async () => (await import("./work-batch.js")).workBatch],
  ["workSets", async () => (await import("./workset-batch.js")).workSetBatch],
];

async function withBatches(
  flags: ApplyFlags,
  command: Command,
  use: (batches: Batch[], documents: number, context: BatchContext) => Promise<void>,
): Promise<void> {
  const sign = await readSigningKey(flags.sign);
  const { applyset } = flags;
  const given = applyset === undefined ? await readRequests(flags) : undefined;
  await withClient(command, async (client) => {
    const ofSet =
      applyset === undefined
        ? undefined
        : await (await import("./apply-set-diff.js")).previewApplySet(client, { ...flags, applyset }, sign);
    const requests = (ofSet?.requests ?? given) as Requests;
    const present = kinds.filter(([kind]) => requests[kind].length > 0);
    const generated =
      requests.unrendered.size > 0
        ? await (await import("./render-requests.js")).renderRequests(client, requests, flags, sign)
        : new Map();
    const context = {
      client,
      requests,
      generated,
      flags,
      sign,
      commands: commandsFor(command),
      applySet: ofSet?.plan,
    };
    const batches = await Promise.all(present.map(async ([, load]) => (await load())(context)));
    await use(
      ofSet ? [...batches, ofSet.batch] : batches,
      present.reduce((sum, [kind]) => sum + requests[kind].length, 0),
      context,
    );
  });
}

async function showDifferences(
  batches: Pick<Batch, "diff">[],
  { output, redacted }: ApplyFlags = {},
): Promise<{ different: boolean; errors: Set<string> }> {
  const found = { different: false, errors: new Set<string>() };
  const forComment: Difference[] = [];
  for (const batch of batches) {
    for await (const difference of batch.diff()) {
      const { text, summary, errors } = difference;
      if (output === "markdown") forComment.push(difference);
      else if (text) print(`${found.different ? "\n" : ""}${text}`);
      printNote(summary);
      found.different ||= text !== "";
      for (const type of errors) found.errors.add(type);
    }
  }
  if (output === "markdown")
    print((await import("./markdown/comment.js")).formatComment(forComment, redacted !== undefined));
  return found;
}

export async function apply(flags: ApplyFlags, command: Command): Promise<void> {
  const { applyset, dryRun } = flags;
  if (applyset !== undefined && !dryRun)
    return (await import("./apply-set-command.js")).applyAsSet({ ...flags, applyset }, command);
  return withBatches(flags, command, async (batches, documents, context) => {
    // The hub checks a single document as it stores it.
    if (applyset === undefined && (documents > 1 || flags.dryRun))
      for (const batch of batches) await batch.check();
    if (flags.dryRun) {
      const { errors } = await showDifferences(batches);
      printNote("Dry run: nothing was stored.");
      if (errors.size > 0)
        process.exitCode = errors.has("ApplyConflict") || errors.has("OwnedByOtherWork") ? 3 : 1;
      else if (
        context.applySet?.unrelated ||
        context.applySet?.removals.some(({ heldBecause }) => heldBecause)
      )
        process.exitCode = 1;
      return;
    }
    await asOneChange(context, async () => {
      for (const batch of batches) await batch.store();
    });
    if (flags.wait) await forEach(batches, async (batch) => batch.wait?.(flags.timeout));
  });
}

export async function diff(given: ApplyFlags, command: Command): Promise<void> {
  try {
    const previewer = await (await import("./previewer.js")).asPreviewer(given, command);
    const flags = previewer?.flags ?? given;
    await withBatches(flags, command, async (batches, _documents, context) => {
      const all = previewer ? [...batches, previewer.encryptedFiles(context)] : batches;
      const { different, errors } = await showDifferences(all, flags);
      process.exitCode = errors.has("Unavailable") ? 2 : Number(different);
    });
  } catch (error) {
    // 1 would say "different".
    process.exitCode = 2;
    throw error;
  }
}
