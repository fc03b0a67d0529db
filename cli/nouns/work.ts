import { type DeleteResult, UnknownClusterError, type WorkRef } from "../../client/index.js";
import { badInput, hasCode } from "../../shared/base/errors.js";
import { spelled } from "../../shared/base/suggest.js";
import { isTrue } from "../../shared/work/condition.js";
import { conditionTypes } from "../../shared/work/condition-filter.js";
import { adoptCommand, deletionText } from "../describe/uid-changed.js";
import { describeWork } from "../describe/work.js";
import { readSigningKey } from "../flags/signing-key.js";
import { commandsFor } from "../output/command-lines.js";
import { collect } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { waiting } from "../runtime/waiting.js";
import { pausedWorkNote, requestText, rolledBackText, workOutcome } from "../views/outcomes.js";
import type { Call, Verbs } from "./noun.js";
import { getWorks, showHistory } from "./work-get.js";

function refOf({ name, flags }: Call): WorkRef {
  if (!flags.cluster)
    throw badInput(`which cluster? Add --cluster; \`spokework get work ${name}\` lists those that have it`);
  return { name, cluster: flags.cluster };
}

function title({ name, cluster }: WorkRef): string {
  return `work ${name} on ${cluster}`;
}

function done(ref: WorkRef, what: string): void {
  print(workOutcome(ref, what));
}

/** kubectl's `condition=NAME` and `delete` work too. Only that form takes any name, so a typing mistake fails at once. */
export function parseAwaited(text: string): string {
  const [, named] = /^condition=([^=]+)(?:=true)?$/i.exec(text) ?? [];
  if (named) return spelled(named, conditionTypes) ?? named;
  const known = spelled(text.replace(/^delete$/i, "Deleted"), [...conditionTypes, "Deleted"]);
  if (known) return known;
  throw badInput(
    `--for ${JSON.stringify(text)}: write ${conditionTypes.join(", ")}, Deleted or condition=NAME`,
  );
}

export const verbs: Verbs = {
  get: getWorks,
  history: (call) => showHistory(call, refOf(call)),
  names: async (client, { cluster, signal }) =>
    (await collect(client.list({ cluster }, { signal, summary: true }))).map(({ name }) => name),

  async describe(call) {
    const ref = refOf(call);
    const [work, cluster] = await Promise.all([call.client.get(ref), call.client.clusters.get(ref.cluster)]);
    print(describeWork(work, cluster, commandsFor(call.command)));
  },

  async wait(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    const awaited = parseAwaited(flags.for ?? "Applied");
    await waiting<unknown>(title(ref), flags, (options) =>
      awaited === "Deleted"
        ? client.waitUntilDeleted(ref, options)
        : client.wait(ref, { ...options, for: awaited, failFast: flags.failFast }),
    );
    done(ref, `is ${awaited}`);
  },

  async delete(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    const sign = await readSigningKey(flags.sign);
    let leftBehind: DeleteResult["leftBehind"];
    try {
      ({ leftBehind } = await waiting(title(ref), flags, (options) =>
        client.delete(ref, { ...options, sign, orphan: flags.orphan, skipHooks: flags.skipHooks }),
      ));
    } catch (error) {
      if (flags.ignoreNotFound && hasCode(error, "NotFound") && !(error instanceof UnknownClusterError))
        return;
      throw error;
    }
    done(ref, deletionText(flags, leftBehind.length > 0));
    for (const { message } of leftBehind) print(plain(`  ${message}`));
    if (leftBehind.some(({ reason }) => reason === "UidChanged"))
      print(
        plain(
          `To take them back, and then delete the work again: ${adoptCommand(commandsFor(call.command), ref)}`,
        ),
      );
  },

  async sync(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    const { forceConflicts, rerun, skipHooks } = flags;
    const sign = await readSigningKey(flags.sign);
    await waiting(title(ref), flags, (options) =>
      client.sync(ref, { ...options, sign, forceConflicts, rerun, skipHooks }),
    );
    done(ref, requestText("sync", flags.wait));
  },

  async pause(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    await waiting(title(ref), flags, (options) => client.pause(ref, { ...options, reason: flags.reason }));
    done(ref, requestText("pause", flags.wait));
  },

  async resume(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    const work = await waiting(title(ref), flags, (options) => client.resume(ref, options));
    done(ref, requestText("resume", flags.wait));
    if (flags.wait && isTrue(work.status?.conditions, "Paused")) {
      printNote(`Another pause still holds it: ${commandsFor(call.command).onWork("describe", ref)}`);
    }
  },

  async rollback(call) {
    const { client, flags } = call;
    const ref = refOf(call);
    const { toGeneration } = flags;
    // Said before the wait, because the rollback stands even if the wait fails.
    const work = await client.rollback(ref, { toGeneration });
    done(ref, rolledBackText(toGeneration, work));
    const note = pausedWorkNote(work, commandsFor(call.command));
    if (note) printNote(note);
    if (!flags.wait) return;
    await waiting(title(ref), flags, (options) => client.wait(work, { ...options, failFast: true }));
    done(ref, "is Applied");
  },
};
