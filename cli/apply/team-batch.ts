import { create } from "@bufbuild/protobuf";
import { forEach } from "../../client/calls/for-each.js";
import { type Team, TeamSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { ignoring } from "../../shared/base/errors.js";
import type { Json } from "../../shared/base/json.js";
import { teamDocument } from "../../source/document/write.js";
import { plain } from "../output/plain.js";
import { print, printWarning } from "../output/print.js";
import { type Batch, type BatchContext, storeEach } from "./batch.js";
import { formatDiff } from "./format-preview.js";

/** The part of a team that its document sets. */
function applied({ name, spec }: Pick<Team, "name" | "spec">): Json {
  const { status: _status, ...document } = teamDocument(create(TeamSchema, { name, spec }));
  return document;
}

export function teamBatch({ client, requests: { teams } }: BatchContext): Batch {
  return {
    check: () => forEach(teams, (request) => client.teams.apply({ ...request, validateOnly: true })),
    store: () =>
      storeEach(
        teams,
        ({ name }) => `team/${name}`,
        async (request) => {
          const { team, outcome } = await client.teams.apply(request);
          print(plain(`team/${team.name} ${outcome}`));
          if (!team.status?.clusters) printWarning(`team/${team.name}: its selector matches no cluster`);
        },
      ),
    async *diff() {
      for (const request of teams) {
        const live = await client.teams.get(request.name).catch(ignoring("NotFound"));
        const text = formatDiff(`Team ${request.name}`, live ? applied(live) : undefined, applied(request));
        const change = live ? (text ? "to update" : "unchanged") : "to create";
        yield { text, summary: `team/${request.name}: ${change}`, errors: [] };
      }
    },
  };
}
