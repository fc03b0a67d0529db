import type { MessageInitShape } from "@bufbuild/protobuf";
import type { ApplyTeamRequestSchema, Team } from "../../proto/gen/spokework/v1/team_pb.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import type { Api } from "../calls/api.js";
import { pages } from "../calls/pages.js";
import { retrying } from "../calls/retry.js";

export interface TeamMethods {
  /** Creates a team or replaces its spec. Narrowing it deletes nothing. */
  apply(
    request: MessageInitShape<typeof ApplyTeamRequestSchema>,
    options?: CallOptions,
  ): Promise<{ team: Team; outcome: string }>;
  get(name: string, options?: CallOptions): Promise<Team>;
  list(options?: CallOptions): AsyncIterable<Team>;
  /** Its works and their objects stay. The result's status counts them. */
  delete(name: string, options?: CallOptions): Promise<Team>;
}

export function teamMethods({ teams }: Api): TeamMethods {
  return {
    async apply(request, options) {
      const { team, outcome } = await retrying(() => teams.applyTeam(request, options), options?.signal);
      return { team: team as Team, outcome };
    },
    get: async (name, options) =>
      (await retrying(() => teams.getTeam({ name }, options), options?.signal)).team as Team,
    async *list(options) {
      const fetchPage = (pageToken: string) => teams.listTeams({ pageToken }, options);
      for await (const page of pages(fetchPage, options?.signal)) yield* page.teams;
    },
    delete: async (name, options) => (await teams.deleteTeam({ name }, options)).team as Team,
  };
}
