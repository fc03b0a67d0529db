import { create } from "@bufbuild/protobuf";
import {
  type Team,
  type TeamRecord,
  TeamSchema,
  TeamService,
} from "../../../proto/gen/spokework/v1/team_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { checkTeamSpec } from "../../../shared/validation/team-spec.js";
import { labelsOf } from "../../index/entries.js";
import { isListed, teamOf } from "../../index/work-state.js";
import { type CallContext, maySeeTeam, type Service, service } from "../../model/call-context.js";
import type { Writer } from "../../model/next-stamp.js";
import { applyTeamStep, deleteTeamStep, hasCluster } from "../../teams/record.js";
import { firstPage, readPageToken } from "../lists/page-tokens.js";
import type { ServiceDeps } from "./deps.js";

function existing(name: string, record: TeamRecord | undefined): TeamRecord {
  if (!record?.spec) throw new SpokeworkError("NotFound", `there is no team ${name}`);
  return record;
}

export function teamService({ state, fleet }: ServiceDeps): Service {
  const { store, index, teams } = state;
  const writerOf = ({ caller }: CallContext): Writer => ({
    author: caller.name,
    epoch: store.epoch,
    now: Date.now(),
  });

  /** One pass over the works, however many teams are shown. */
  function views(records: readonly TeamRecord[]): Team[] {
    const clusters = index.sortedClusters().filter(({ record }) => record);
    const workSets = fleet.workSets.values().filter(({ goneAt }) => !goneAt);
    const works = new Map<string, number>();
    for (const cluster of clusters) {
      for (const work of cluster.works.values()) {
        const team = teamOf(work);
        if (team && isListed(work, store.epoch)) works.set(team, (works.get(team) ?? 0) + 1);
      }
    }
    return records.map((record) => {
      const { name, spec, createdAt } = record;
      const status = {
        clusters: clusters.filter((cluster) => hasCluster(record, labelsOf(cluster))).length,
        works: works.get(name),
        workSets: workSets.filter(({ team }) => team === name).length,
      };
      return create(TeamSchema, { name, spec, createdAt, status });
    });
  }

  return service(TeamService, {
    async applyTeam({ name, spec, validateOnly }, context) {
      checkTeamSpec(spec);
      const checked = spec;
      await store.catchUp();
      let outcome = "";
      function step(record: TeamRecord | undefined): TeamRecord | undefined {
        const next = applyTeamStep(record, name, checked, writerOf(context));
        outcome = !record?.spec ? "created" : next ? "configured" : "unchanged";
        return next;
      }
      const record = validateOnly
        ? (step(teams.get(name)) ?? teams.get(name))
        : await teams.update(name, step);
      return { outcome, team: views([existing(name, record)])[0] };
    },

    async getTeam({ name }) {
      await store.catchUp();
      return { team: views([existing(name, teams.get(name))])[0] };
    },

    async listTeams({ pageSize, pageToken }, { caller }) {
      const [after = ""] = readPageToken(pageToken);
      await store.catchUp();
      const rest = teams
        .values()
        .filter(({ name, spec }) => spec && name > after && maySeeTeam(caller, name))
        .sort((a, b) => (a.name < b.name ? -1 : 1));
      const { page, nextPageToken } = firstPage(rest, pageSize);
      return { teams: views(page), nextPageToken };
    },

    async deleteTeam({ name }, context) {
      const record = await teams.update(name, (stored) =>
        deleteTeamStep(existing(name, stored), writerOf(context)),
      );
      return { team: record && views([record])[0] };
    },
  });
}
