import type { ReactNode } from "react";
import type { ApplySetRow, FleetScreen, RolloutRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { OfflineCluster } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { useQuery } from "../../api/url-query.js";
import { useScreen } from "../../api/use-screen.js";
import { Ago } from "../../components/ago.js";
import { StateBadge } from "../../components/badge.js";
import { RolloutProgress } from "../../components/counts.js";
import { ClusterLink, RolloutLink, SearchLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Note, Panel } from "../../components/panel.js";
import { type Column, messageCell, Table } from "../../components/table.js";
import { CausesTable } from "../parts/causes-table.js";
import { GridPanel, gridRequest } from "./grid-panel.js";
import { Totals } from "./totals.js";

const rolloutColumns: Column<RolloutRow>[] = [
  { title: "WorkSet", cell: ({ name }) => <RolloutLink name={name} /> },
  { title: "Phase", cell: ({ phase }) => <StateBadge state={phase} /> },
  { title: "Stage", cell: ({ stage }) => stage },
  {
    title: "Clusters",
    kind: "wide",
    cell: ({ counts, message }) => (
      <div>
        <RolloutProgress counts={counts} />
        {messageCell(message)}
      </div>
    ),
  },
];

const offlineColumns: Column<OfflineCluster>[] = [
  { title: "Cluster", kind: "wide", cell: ({ name }) => <ClusterLink name={name} /> },
  {
    title: "Last seen",
    kind: "number",
    cell: ({ lastSeen }) => (lastSeen ? <Ago time={lastSeen} /> : "never joined"),
  },
];

const applySetColumns: Column<ApplySetRow>[] = [
  {
    title: "Apply set",
    cell: ({ name }) => (
      <SearchLink to="/apply-sets" search={{}}>
        {name}
      </SearchLink>
    ),
  },
  { title: "Status", cell: ({ state }) => <StateBadge state={state} /> },
  {
    title: "Message",
    kind: "wide",
    cell: ({ findings }) => messageCell(findings.flatMap(({ facts }) => facts).join("; ")),
  },
  { title: "Applied", kind: "number", cell: ({ appliedAt }) => <Ago time={appliedAt} /> },
];

/** The hub sends only the head of a long list. */
function More({ shown, total, children }: { shown: number; total: number; children?: ReactNode }): ReactNode {
  return (
    total > shown && (
      <Note>
        and {(total - shown).toLocaleString()} more. {children}
      </Note>
    )
  );
}

function Fleet({ screen: { overview, rollouts, applySets } }: { screen: FleetScreen }): ReactNode {
  if (!overview) return null;
  const { failures, failureGroups, offline, offlineCount, rolloutCount, grid } = overview;
  return (
    <>
      <Totals overview={overview} />
      <Panel title="Failures" count={failureGroups}>
        <CausesTable groups={failures} failed />
        <More shown={failures.length} total={failureGroups}>
          <SearchLink search={{}}>Search the works by error</SearchLink>
        </More>
      </Panel>
      <div className="with-aside">
        <Panel title="Rollouts under way" count={rolloutCount}>
          <Table
            columns={rolloutColumns}
            rows={rollouts}
            rowKey={({ name }) => name}
            empty="No rollout is under way."
          />
          <More shown={rollouts.length} total={rolloutCount} />
        </Panel>
        <Panel title="Offline clusters" count={offlineCount}>
          <Table
            columns={offlineColumns}
            rows={offline}
            rowKey={({ name }) => name}
            empty="No cluster is offline."
          />
          <More shown={offline.length} total={offlineCount}>
            <SearchLink to="/clusters" search={{}}>
              Show the clusters
            </SearchLink>
          </More>
        </Panel>
      </div>
      {applySets.length > 0 && (
        <Panel title="Apply sets that need someone" count={applySets.length}>
          <Table columns={applySetColumns} rows={applySets} rowKey={({ name }) => name} empty="" />
        </Panel>
      )}
      {grid && <GridPanel grid={grid} />}
    </>
  );
}

export function FleetPage(): ReactNode {
  const [query] = useQuery();
  const feed = useScreen({ case: "fleet", value: gridRequest(query) });
  return (
    <Page title="Fleet" feed={feed}>
      {feed.screen && <Fleet screen={feed.screen} />}
    </Page>
  );
}
