import type { Command } from "commander";
import type { ApplySetResult, Change } from "../../client/applysets/run.js";
import { throwAll } from "../../client/calls/for-each.js";
import type { Client } from "../../client/index.js";
import { conditionGoal } from "../../client/works/goals.js";
import { waitForAll } from "../../client/works/wait.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { documentTitle, isOverridden, isToStore } from "../../shared/work/document-ref.js";
import { readSigningKey } from "../flags/signing-key.js";
import { counted, shortHash } from "../output/cells.js";
import { commandsFor } from "../output/command-lines.js";
import { plain } from "../output/plain.js";
import { print, printNote, printWarning } from "../output/print.js";
import { withClient } from "../runtime/connect.js";
import { interruptible } from "../runtime/signals.js";
import { waiting } from "../runtime/waiting.js";
import { pinnedText, removalText, unrelatedText } from "../views/applyset.js";
import { runApplySet } from "./apply-set.js";
import type { ApplySetFlags } from "./apply-set-input.js";

function printChange({ document, outcome, generation }: Change): void {
  const what = outcome === "released" ? "left the apply set, and stays" : outcome;
  print(plain(`${documentTitle(document)} ${what}${generation ? ` (generation ${generation})` : ""}`));
}

function printSummary(
  name: string,
  { outcome, revision, unchanged, documents, applySet, unrelated }: ApplySetResult,
): void {
  if (unrelated) return;
  if (outcome === "older") {
    const newer = shortHash(applySet.unfinishedRevision || applySet.revision);
    print(plain(`applyset/${name} unchanged: ${shortHash(revision)} is older than its revision ${newer}`));
    return;
  }
  for (const { document, state } of documents)
    if (pinnedText(state)) printNote(`${documentTitle(document)} ${pinnedText(state)}`);
  const what = outcome === "held" ? "partly applied" : outcome;
  print(
    plain(`applyset/${name} ${what} at ${shortHash(revision)} (${counted(unchanged, "document")} unchanged)`),
  );
}

/** Also for the documents that had not changed, so that running a failed command again does not make it pass. */
async function waitForMembers(
  client: Client,
  { documents, changes }: ApplySetResult,
  flags: ApplySetFlags,
): Promise<void> {
  const generations = new Map(
    changes.map(({ document, generation }) => [documentTitle(document), generation]),
  );
  const awaited = documents
    .filter(({ state }) => state === "Unchanged" || isToStore(state))
    .map(({ document }) => ({ ...document, generation: generations.get(documentTitle(document)) }));
  const goals = awaited
    .filter(({ kind }) => kind === "ManifestWork")
    .map((work) => conditionGoal(work, "Applied", true));
  const [works, workSets] = await waiting(`applyset/${flags.applyset}`, flags, (limits) =>
    Promise.all([
      goals.length > 0 ? waitForAll(client.api, goals, limits) : [],
      Promise.allSettled(
        awaited
          .filter(({ kind }) => kind === "WorkSet")
          .map((workSet) => client.workSets.wait(workSet, { ...limits, failFast: true })),
      ),
    ]),
  );
  throwAll([
    ...works.flatMap(({ error }) => error ?? []),
    ...workSets.flatMap((result) => (result.status === "rejected" ? [result.reason] : [])),
    ...documents
      .filter(({ state }) => isOverridden(state))
      .map(({ document }) => `${documentTitle(document)} does not have its document's content`)
      .map((message) => new SpokeworkError("FailedPrecondition", message)),
  ]);
  print(plain(`applyset/${flags.applyset} is Applied`));
}

/** `apply --applyset`. */
export async function applyAsSet(flags: ApplySetFlags, command: Command): Promise<void> {
  const name = flags.applyset;
  const sign = await readSigningKey(flags.sign);
  await withClient(command, async (client) => {
    const result = await interruptible(
      (signal) =>
        runApplySet(client, flags, { sign, signal, onChange: printChange, onWarning: printWarning }),
      () => "the same command does the rest",
    );
    printSummary(name, result);
    if (result.outcome === "held") {
      const { held } = result.applySet;
      if (held?.unrelated) printNote(`held: ${unrelatedText(held)}`);
      for (const removal of result.held) printNote(`held: ${removalText(removal)}`);
      const approve = commandsFor(command).spokework(
        "approve",
        "applyset",
        name,
        "--revision",
        result.revision,
      );
      throw new SpokeworkError(
        "FailedPrecondition",
        `if that is meant, add --allow-removal, or run: ${approve}`,
      );
    }
    if (flags.wait && result.outcome !== "older") await waitForMembers(client, result, flags);
  });
}
