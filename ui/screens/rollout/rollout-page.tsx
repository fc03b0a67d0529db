import { Link, useParams } from "@tanstack/react-router";
import type { ReactNode } from "react";
import type { RolloutScreen, StageRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ActionButtons } from "../../actions/action-button.js";
import { useScreen } from "../../api/use-screen.js";
import { StateBadge, stateToneClass } from "../../components/badge.js";
import { RolloutProgress } from "../../components/counts.js";
import { Fields } from "../../components/fields.js";
import { SearchLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Panel } from "../../components/panel.js";
import { type Column, Table } from "../../components/table.js";
import { CausesTable } from "../parts/causes-table.js";
import { DiffPanel } from "../parts/diff-panel.js";
import { Remedies } from "../parts/findings.js";
import { HistoryPanel } from "../parts/history-panel.js";
import { WorksPanel } from "../parts/works-table.js";

const stageColumns: Column<StageRow>[] = [
  { title: "Stage", cell: ({ name }) => <strong>{name}</strong> },
  { title: "Phase", cell: ({ phase }) => <StateBadge state={phase} /> },
  { title: "Clusters", kind: "wide", cell: ({ counts }) => <RolloutProgress counts={counts} /> },
];

function Rollout({ name, screen }: { name: string; screen: RolloutScreen }): ReactNode {
  const { rollout, nextSteps, stages, failures, works, history, fields } = screen;
  return (
    <div className="with-aside">
      <div className="stack">
        <Panel title="Stages">
          {(rollout?.message || nextSteps.length > 0) && (
            <div className={`finding ${stateToneClass(rollout?.phase)}`}>
              {rollout?.message && <p className="prose">{rollout.message}</p>}
              <Remedies remedies={nextSteps} />
            </div>
          )}
          <Table
            columns={stageColumns}
            rows={stages}
            rowKey={(stage) => stage.name}
            empty="The rollout has not begun."
          />
        </Panel>
        {failures.map(({ title, failed, groups }) => (
          <Panel key={title} title={title}>
            <CausesTable groups={groups} failed={failed} workSet={name} />
          </Panel>
        ))}
        <WorksPanel page={works} search={{ workSet: name }} empty="No cluster has a work of this WorkSet." />
        <HistoryPanel history={history} />
        <DiffPanel name={name} history={history} />
      </div>
      <Panel
        title="Details"
        tools={
          <SearchLink to="/activity" search={{ name }}>
            Events
          </SearchLink>
        }
      >
        <Fields fields={fields} />
      </Panel>
    </div>
  );
}

export function RolloutPage(): ReactNode {
  const { name } = useParams({ strict: false });
  const feed = useScreen({ case: "rollout", value: { name } });
  const { screen } = feed;
  return (
    <Page
      title={name}
      above={
        <>
          <Link to="/" activeOptions={{ exact: true }}>
            Fleet
          </Link>{" "}
          / WorkSet
        </>
      }
      beside={
        screen?.rollout && (
          <>
            <StateBadge state={screen.rollout.phase} />
            <span className="muted">generation {screen.rollout.generation}</span>
          </>
        )
      }
      tools={<ActionButtons actions={screen?.actions} />}
      feed={feed}
    >
      {screen && <Rollout name={name} screen={screen} />}
    </Page>
  );
}
