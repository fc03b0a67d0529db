import type { ReactNode } from "react";
import type { WorkRow, WorksScreen } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { Query } from "../../api/url-query.js";
import { Ago } from "../../components/ago.js";
import { StateBadge } from "../../components/badge.js";
import { ClusterLink, SearchLink, WorkLink } from "../../components/links.js";
import { Panel } from "../../components/panel.js";
import { type Column, messageCell, Table } from "../../components/table.js";

const columns: Column<WorkRow>[] = [
  { title: "Work", cell: ({ cluster, name }) => <WorkLink cluster={cluster} name={name} /> },
  { title: "Cluster", cell: ({ cluster }) => <ClusterLink name={cluster} /> },
  { title: "Status", cell: ({ state }) => <StateBadge state={state} /> },
  { title: "Message", kind: "wide", cell: ({ message }) => messageCell(message) },
  { title: "Generation", kind: "number", cell: ({ generation }) => generation },
  { title: "Since", kind: "number", cell: ({ since }) => <Ago time={since} /> },
];

export function WorksTable({ works, empty }: { works: readonly WorkRow[]; empty: ReactNode }): ReactNode {
  return (
    <Table
      columns={columns}
      rows={works}
      rowKey={({ cluster, name }) => `${cluster}/${name}`}
      empty={empty}
    />
  );
}

/** The first works of a cluster or a WorkSet, with a link to the search that finds them all. */
export function WorksPanel(props: {
  page: WorksScreen | undefined;
  search: Query;
  empty: string;
}): ReactNode {
  const { works = [], total = 0 } = props.page ?? {};
  const all = total > works.length && (
    <SearchLink search={props.search}>Show all {total.toLocaleString()}</SearchLink>
  );
  return (
    <Panel title="Works" count={total} tools={all}>
      <WorksTable works={works} empty={props.empty} />
    </Panel>
  );
}
