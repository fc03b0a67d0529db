import type { ReactNode } from "react";
import type { ClusterRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { useQuery } from "../../api/url-query.js";
import { useScreen } from "../../api/use-screen.js";
import { Ago } from "../../components/ago.js";
import { StateBadge } from "../../components/badge.js";
import { WorkCounts } from "../../components/counts.js";
import { ClusterLink } from "../../components/links.js";
import { type Column, messageCell, Table } from "../../components/table.js";
import type { FilterName } from "./filters.js";
import { SearchPage, searchRequest } from "./search-page.js";

const filters: FilterName[] = ["state", "error", "condition", "label", "team", "image"];

const columns: Column<ClusterRow>[] = [
  { title: "Cluster", cell: ({ name }) => <ClusterLink name={name} /> },
  { title: "Status", cell: ({ state }) => <StateBadge state={state} /> },
  { title: "Works", cell: ({ works }) => <WorkCounts works={works} /> },
  { title: "Labels", kind: "wide", cell: ({ labels }) => messageCell(labels.join(", ")) },
  { title: "Kubernetes", cell: ({ kubernetesVersion }) => kubernetesVersion },
  { title: "Last seen", kind: "number", cell: ({ lastSeen }) => lastSeen && <Ago time={lastSeen} /> },
];

export function ClustersPage(): ReactNode {
  const [query] = useQuery();
  const feed = useScreen({ case: "clusters", value: searchRequest(query, filters) });
  return (
    <SearchPage title="Clusters" filters={filters} feed={feed}>
      <Table
        columns={columns}
        rows={feed.screen?.clusters ?? []}
        rowKey={({ name }) => name}
        empty="No cluster matches."
      />
    </SearchPage>
  );
}
