import { hasCode } from "../../shared/base/errors.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import { describeApplySet } from "../describe/applyset.js";
import { shortHash } from "../output/cells.js";
import { commandsFor } from "../output/command-lines.js";
import { collect, isDocumentFormat, printList, printOne } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { applySetView, removalText } from "../views/applyset.js";
import type { Verbs } from "./noun.js";

export const verbs: Verbs = {
  names: async (client, { signal }) =>
    (await collect(client.applySets.list({ signal }))).map(({ name }) => name),

  async get({ client: { applySets }, name, flags: { output } }) {
    if (name)
      return printOne(
        applySetView,
        await applySets.get(name, { withMembers: isDocumentFormat(output) }),
        output,
      );
    await printList(applySetView, await collect(applySets.list()), output, "No apply sets.");
  },

  async describe({ client, name, command }) {
    print(describeApplySet(await client.applySets.get(name, { withMembers: true }), commandsFor(command)));
  },

  async approve({ client, name, flags }) {
    const { approved, pruned, applySet } = await client.applySets.approve(name, flags.revision ?? "");
    print(plain(`applyset/${name} approved at ${shortHash(approved?.revision)}`));
    for (const document of pruned) print(plain(`${documentTitle(document)} pruned`));
    if (!applySet?.held) return;
    for (const removal of applySet.held.removals) print(plain(`approved: ${removalText(removal)}`));
    printNote("The set's next run carries it out: its follower's next poll, or the same `apply` again.");
  },

  async delete({ client, name, flags }) {
    try {
      await client.applySets.delete(name);
    } catch (error) {
      if (flags.ignoreNotFound && hasCode(error, "NotFound")) return;
      throw error;
    }
    print(plain(`applyset/${name} deleted; its members stay`));
  },
};
