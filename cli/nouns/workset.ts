import { badInput, hasCode } from "../../shared/base/errors.js";
import { spelled } from "../../shared/base/suggest.js";
import { findCondition } from "../../shared/work/condition.js";
import { workSetDocument } from "../../source/document/write.js";
import { deletionText } from "../describe/uid-changed.js";
import { describeWorkSet } from "../describe/workset.js";
import { selectorFlag } from "../flags/selector.js";
import { readSigningKey } from "../flags/signing-key.js";
import { commandsFor } from "../output/command-lines.js";
import {
  collect,
  isDocumentFormat,
  printDocument,
  printList,
  printOne,
  printWatch,
} from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { waiting } from "../runtime/waiting.js";
import { generationView } from "../views/generation.js";
import { requestText, rolledBackText, stillHaltedNote, workSetOutcome } from "../views/outcomes.js";
import { groupLines } from "../views/rollout.js";
import { noteLagging, workSetView } from "../views/workset.js";
import type { Verbs } from "./noun.js";

const awaitable = ["Applied", "Available", "Ready", "Paused", "Complete", "Deleted"];

function done(name: string, what: string): void {
  print(workSetOutcome(name, what));
}

export const verbs: Verbs = {
  names: async (client, { signal }) =>
    (await collect(client.workSets.list(undefined, { signal }))).map(({ name }) => name),

  async get({ client: { workSets }, name, flags: { selector, watch, output, showSecrets } }) {
    if (name && selector !== undefined) throw badInput("give a WorkSet's name or --selector, not both");
    if (name && !watch) {
      return printOne(
        workSetView,
        await workSets.get(name, { withSpec: isDocumentFormat(output), showSecrets }),
        output,
      );
    }
    if (showSecrets) throw badInput("--show-secrets needs one WorkSet's name, and no --watch");
    const labelSelector = selectorFlag(selector);
    if (watch)
      return printWatch(workSetView, (options) => workSets.watch({ name, labelSelector }, options), output);
    await printList(
      workSetView,
      await collect(workSets.list(labelSelector)),
      output,
      `No WorkSets${selector ? " match" : ""}.`,
    );
  },

  async describe({ client, name, command }) {
    print(describeWorkSet(await client.workSets.get(name), commandsFor(command)));
  },

  async history({ client: { workSets }, name, flags: { generation, showSecrets, output } }) {
    if (generation === undefined) {
      if (showSecrets) throw badInput("--show-secrets needs --generation");
      const generations = await workSets.history(name);
      await printList(generationView, generations, output, "");
      if (output && output !== "wide") return;
      for (const kept of generations)
        for (const line of groupLines(`Failures of generation ${kept.generation}`, kept.failures, "red"))
          print(line);
      return;
    }
    // The status is left out: it describes another generation.
    const kept = { ...(await workSets.get(name, { generation, showSecrets })), generation };
    const { status: _status, ...document } = workSetDocument(kept);
    await printDocument(document, output === "json" ? "json" : "yaml");
  },

  async wait({ client: { workSets }, name, flags }) {
    const text = flags.for ?? "Applied";
    const awaited = spelled(text.replace(/^condition=/i, "").replace(/^delete$/i, "Deleted"), awaitable);
    if (!awaited) throw badInput(`--for ${JSON.stringify(text)}: write one of ${awaitable.join(", ")}`);
    const workSet = await waiting(`workset ${name}`, flags, async (options) =>
      awaited === "Deleted"
        ? void (await workSets.waitUntilDeleted(name, options))
        : workSets.wait({ name }, { ...options, for: awaited, failFast: flags.failFast }),
    );
    done(name, `is ${awaited}`);
    if (workSet && awaited !== "Paused") noteLagging(workSet);
  },

  async delete({ client, name, flags }) {
    const sign = await readSigningKey(flags.sign);
    const unproved = { workSet: name, conditions: [{ type: "Owned", status: "False" }] };
    const leaving = flags.orphan ? [] : await collect(client.list(unproved, { summary: true }));
    try {
      await waiting(`workset ${name}`, flags, (options) =>
        client.workSets.delete(name, { ...options, sign, orphan: flags.orphan, skipHooks: flags.skipHooks }),
      );
    } catch (error) {
      if (flags.ignoreNotFound && hasCode(error, "NotFound")) return;
      throw error;
    }
    done(name, deletionText(flags, leaving.length > 0));
    for (const { cluster, status } of leaving)
      print(plain(`  on ${cluster}, ${findCondition(status?.conditions, "Owned")?.message}`));
  },

  async pause({ client, name, flags }) {
    await waiting(`workset ${name}`, flags, (options) =>
      client.workSets.pause(name, { ...options, reason: flags.reason }),
    );
    done(name, requestText("pause", flags.wait));
  },

  async resume({ client, name, flags }) {
    const workSet = await waiting(`workset ${name}`, flags, (options) =>
      client.workSets.resume(name, options),
    );
    done(name, requestText("resume", flags.wait));
    const note = stillHaltedNote(workSet);
    if (note) printNote(note);
  },

  async rollback({ client, name, flags }) {
    const { toGeneration, allowRemoval } = flags;
    const workSet = await waiting(`workset ${name}`, flags, (options) =>
      client.workSets.rollback(name, { ...options, toGeneration, allowRemoval }),
    );
    done(name, rolledBackText(workSet.status?.rollbackOf, workSet));
    if (flags.wait || workSet.pause) noteLagging(workSet);
  },
};
