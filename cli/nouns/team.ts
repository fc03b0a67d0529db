import { hasCode } from "../../shared/base/errors.js";
import { describeTeam } from "../describe/team.js";
import { counted } from "../output/cells.js";
import { collect, printList, printOne } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { teamView } from "../views/team.js";
import type { Verbs } from "./noun.js";

export const verbs: Verbs = {
  names: async (client, { signal }) => (await collect(client.teams.list({ signal }))).map(({ name }) => name),

  async get({ client: { teams }, name, flags: { output } }) {
    if (name) return printOne(teamView, await teams.get(name), output);
    await printList(teamView, await collect(teams.list()), output, "No teams.");
  },

  describe: async ({ client, name }) => print(describeTeam(await client.teams.get(name))),

  async delete({ client, name, flags }) {
    const team = await client.teams.delete(name).catch((error: unknown) => {
      if (!flags.ignoreNotFound || !hasCode(error, "NotFound")) throw error;
    });
    if (!team) return;
    print(plain(`team/${name} deleted`));
    const works = team.status?.works ?? 0;
    if (works > 0)
      printNote(`The objects of its ${counted(works, "work")} stay, and are no longer changed or repaired.`);
  },
};
