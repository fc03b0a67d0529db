import { hasCode } from "../../shared/base/errors.js";
import { describeNotifier } from "../describe/notifier.js";
import { collect, printList, printOne } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print } from "../output/print.js";
import { notifierView } from "../views/notifier.js";
import type { Verbs } from "./noun.js";

export const verbs: Verbs = {
  names: async (client, { signal }) =>
    (await collect(client.notifiers.list({ signal }))).map(({ name }) => name),

  async get({ client: { notifiers }, name, flags: { output } }) {
    if (name) return printOne(notifierView, await notifiers.get(name), output);
    await printList(notifierView, await collect(notifiers.list()), output, "No notifiers.");
  },

  async describe({ client, name }) {
    print(describeNotifier(await client.notifiers.get(name)));
  },

  async delete({ client, name, flags }) {
    try {
      await client.notifiers.delete(name);
    } catch (error) {
      if (flags.ignoreNotFound && hasCode(error, "NotFound")) return;
      throw error;
    }
    print(plain(`notifier/${name} deleted`));
  },
};
