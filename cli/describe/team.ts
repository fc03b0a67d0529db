import type { Team } from "../../proto/gen/spokework/v1/team_pb.js";
import { counted } from "../output/cells.js";
import { serviceAccountText, teamSelectorText } from "../views/team.js";
import { formatFields, joinSections, tableSection } from "./finding.js";

export function describeTeam(team: Team): string {
  const { namespaces = [], clusterResources = [], members = [] } = team.spec ?? {};
  const { clusters = 0, workSets = 0, works = 0 } = team.status ?? {};
  const kinds = clusterResources.map(({ group, kind }) => (group ? `${kind}.${group}` : kind));
  return joinSections(
    formatFields([
      ["Name", team.name],
      ["Selector", `${teamSelectorText(team)} (${counted(clusters, "cluster")})`],
      ["Namespaces", namespaces.join(", ") || "none"],
      ["Cluster resources", kinds.join(", ") || "none"],
      [
        "Service account",
        serviceAccountText(team) ?? "none, so its works have the agent's rights in its namespaces",
      ],
      ["Holds", `${counted(workSets, "WorkSet")}, ${counted(works, "work")}`],
    ]),
    tableSection(
      "Members",
      ["GROUP", "ROLE"],
      members.map(({ group, role }) => [group, role]),
    ),
  );
}
