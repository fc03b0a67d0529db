import type { ReactNode } from "react";
import type { EventRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { AuditEntry } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { useQuery } from "../../api/url-query.js";
import { useScreen } from "../../api/use-screen.js";
import { Ago } from "../../components/ago.js";
import { Badge, StateBadge } from "../../components/badge.js";
import { ClusterLink, RolloutLink, SearchLink, WorkLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Panel } from "../../components/panel.js";
import { type Column, messageCell, Table } from "../../components/table.js";
import { TextFilter } from "../../components/text-filter.js";

/** The event's summary, as a link to the screen of what it is about. */
function summaryOf({ event }: EventRow): ReactNode {
  if (!event) return null;
  const { type, name, clusters, summary } = event;
  const only = clusters.length === 1 ? clusters[0] : undefined;
  if (type.startsWith("Rollout")) return <RolloutLink name={name}>{summary}</RolloutLink>;
  if (type.startsWith("Follower"))
    return (
      <SearchLink to="/apply-sets" search={{}}>
        {summary}
      </SearchLink>
    );
  if (type.startsWith("Cluster"))
    return (
      <SearchLink to="/clusters" search={{ text: only }}>
        {summary}
      </SearchLink>
    );
  if (only)
    return (
      <WorkLink cluster={only} name={name}>
        {summary}
      </WorkLink>
    );
  return <SearchLink search={{ name }}>{summary}</SearchLink>;
}

const eventColumns: Column<EventRow>[] = [
  { title: "Type", cell: ({ type }) => <StateBadge state={type} /> },
  {
    title: "Event",
    kind: "wide",
    cell: (row) => (
      <div>
        {summaryOf(row)}
        {messageCell([row.event?.reason, row.event?.message].filter(Boolean).join(": "))}
      </div>
    ),
  },
  { title: "Time", kind: "number", cell: ({ event }) => <Ago time={event?.time} /> },
];

const auditColumns: Column<AuditEntry>[] = [
  { title: "Author", cell: ({ author }) => author },
  {
    title: "Action",
    cell: ({ action, unfinished }) => (
      <span className="inline-list">
        {action}
        {unfinished && <Badge mark="outOfTouch">unfinished</Badge>}
      </span>
    ),
  },
  { title: "Cluster", cell: ({ cluster }) => cluster && <ClusterLink name={cluster} /> },
  { title: "Name", cell: ({ name }) => name },
  { title: "Detail", kind: "wide", cell: ({ detail }) => messageCell(detail) },
  { title: "Time", kind: "number", cell: ({ time }) => <Ago time={time} /> },
];

function Log({
  audit,
  cluster,
  name,
  tools,
}: {
  audit: boolean;
  cluster?: string;
  name?: string;
  tools: ReactNode;
}): ReactNode {
  const feed = useScreen({ case: "activity", value: { audit, cluster, name } });
  const { screen } = feed;
  return (
    <Page title="Activity" feed={feed} tools={tools}>
      {screen && (
        <Panel
          title={audit ? "Audit log" : "Events"}
          tools={<span className="muted">The newest 200 at most</span>}
        >
          {audit ? (
            <Table
              columns={auditColumns}
              rows={screen.audit}
              rowKey={(_, index) => screen.audit.length - index}
              empty={feed.pending ? "Loading…" : "No entry matches."}
            />
          ) : (
            <Table
              columns={eventColumns}
              rows={screen.events}
              rowKey={({ event }, index) => event?.id ?? index}
              empty={feed.pending ? "Loading…" : "No event matches."}
            />
          )}
        </Panel>
      )}
    </Page>
  );
}

export function ActivityPage(): ReactNode {
  const [{ log, cluster, name }, changeQuery] = useQuery();
  const audit = log === "audit";
  const tools = (
    <>
      <TextFilter
        label="Cluster"
        value={cluster}
        onChange={(text) => changeQuery({ cluster: text }, { replace: true })}
      />
      <TextFilter
        label="Name"
        value={name}
        onChange={(text) => changeQuery({ name: text }, { replace: true })}
      />
      <div className="switch">
        <button type="button" aria-pressed={!audit} onClick={() => changeQuery({ log: undefined })}>
          Events
        </button>
        <button type="button" aria-pressed={audit} onClick={() => changeQuery({ log: "audit" })}>
          Audit log
        </button>
      </div>
    </>
  );
  return <Log audit={audit} cluster={cluster} name={name} tools={tools} />;
}
