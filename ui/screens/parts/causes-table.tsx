import type { ReactNode } from "react";
import type { CauseGroup } from "../../../proto/gen/spokework/v1/cause_pb.js";
import { Ago } from "../../components/ago.js";
import { Badge } from "../../components/badge.js";
import { SearchLink, WorkLink, WorkOnClusters } from "../../components/links.js";
import { type Column, messageCell, Table } from "../../components/table.js";

interface CausesTableProps {
  groups: readonly CauseGroup[];
  failed: boolean;
  /** Set on a rollout's screen, whose groups are all of this WorkSet. */
  workSet?: string;
}

const workColumn: Column<CauseGroup> = {
  title: "Work",
  cell: ({ work, reason, count, clusters: [cluster] }) =>
    count === 1 && cluster ? (
      <WorkLink cluster={cluster} name={work} />
    ) : (
      <SearchLink search={{ name: work, error: reason }}>{work}</SearchLink>
    ),
};

/** What is broken, where, and since when: one row for each cause. */
export function CausesTable({ groups, failed, workSet }: CausesTableProps): ReactNode {
  const columns: Column<CauseGroup>[] = [
    { title: "Cause", cell: ({ reason }) => <Badge mark={failed ? "failed" : "waiting"}>{reason}</Badge> },
    ...(workSet ? [] : [workColumn]),
    {
      title: "Clusters",
      cell: ({ work, reason, clusters, count }) => (
        <WorkOnClusters
          name={workSet ?? work}
          clusters={clusters}
          count={count}
          rest={workSet ? { workSet } : { name: work, error: reason }}
        />
      ),
    },
    { title: "Message", kind: "wide", cell: ({ message }) => messageCell(message) },
    { title: "Since", kind: "number", cell: ({ since }) => <Ago time={since} /> },
  ];
  const rowKey = ({ work, reason, clusters }: CauseGroup): string => `${work} ${reason} ${clusters[0]}`;
  return <Table columns={columns} rows={groups} rowKey={rowKey} empty="No work has failed." />;
}
