import { age } from "../../client/words/age.js";
import type { Team } from "../../proto/gen/spokework/v1/team_pb.js";
import { formatSelector } from "../../shared/work/selector.js";
import { teamDocument } from "../../source/document/write.js";
import type { View } from "../output/listing.js";

export function teamSelectorText({ spec }: Team): string {
  return formatSelector(spec?.clusterSelector) || "(every cluster)";
}

export function serviceAccountText({ spec }: Team): string | undefined {
  return spec?.serviceAccount && `${spec.serviceAccount.namespace}/${spec.serviceAccount.name}`;
}

export const teamView: View<Team> = {
  header: (wide) => [
    ...["NAME", "CLUSTERS", "NAMESPACES", "WORKSETS", "WORKS", "AGE"],
    ...(wide ? ["SELECTOR", "SERVICE ACCOUNT"] : []),
  ],
  rows(team, wide) {
    const { clusters = 0, workSets = 0, works = 0 } = team.status ?? {};
    return [
      [
        ...[team.name, String(clusters), team.spec?.namespaces.join(",") || "-"],
        ...[String(workSets), String(works), age(team.createdAt)],
        ...(wide ? [teamSelectorText(team), serviceAccountText(team) ?? "-"] : []),
      ],
    ];
  },
  document: teamDocument,
  name: ({ name }) => `team/${name}`,
  title: ({ name }) => `team ${name}`,
};
