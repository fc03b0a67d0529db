import { Link, useParams } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { ActionButtons } from "../../actions/action-button.js";
import { useScreen } from "../../api/use-screen.js";
import { StateBadge } from "../../components/badge.js";
import { Fields } from "../../components/fields.js";
import { ClusterLink, RolloutLink, SearchLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Note, Panel } from "../../components/panel.js";
import { DiffPanel } from "../parts/diff-panel.js";
import { Findings } from "../parts/findings.js";
import { HistoryPanel } from "../parts/history-panel.js";
import { Conditions } from "./conditions.js";
import { ObjectsPanel } from "./objects-panel.js";

export function WorkPage(): ReactNode {
  const { cluster, name } = useParams({ strict: false });
  const feed = useScreen({ case: "work", value: { cluster, name } });
  const { screen } = feed;
  const work = screen?.work;
  return (
    <Page
      title={name}
      above={
        <>
          <Link to="/works" activeOptions={{ exact: true }}>
            Works
          </Link>{" "}
          / <ClusterLink name={cluster} />
        </>
      }
      beside={
        work && (
          <>
            <StateBadge state={work.state} />
            <span className="muted">generation {work.generation}</span>
            {work.workSet && <RolloutLink name={work.workSet}>Rollout of {work.workSet}</RolloutLink>}
          </>
        )
      }
      tools={<ActionButtons actions={screen?.actions} />}
      feed={feed}
    >
      {screen && (
        <div className="with-aside">
          <div className="stack">
            {screen.findings.length > 0 && (
              <Panel title="Diagnosis">
                <Findings findings={screen.findings} />
                {screen.moreFindings > 0 && (
                  <Note>and {screen.moreFindings.toLocaleString()} more, which the objects below show</Note>
                )}
              </Panel>
            )}
            <ObjectsPanel groups={screen.groups} note={screen.objectsNote} />
            <HistoryPanel history={screen.history} />
            <DiffPanel cluster={cluster} name={name} history={screen.history} />
          </div>
          <div className="stack">
            <Panel title="Conditions">
              <Conditions conditions={screen.conditions} />
            </Panel>
            <Panel
              title="Details"
              tools={
                <SearchLink to="/activity" search={{ cluster, name }}>
                  Events
                </SearchLink>
              }
            >
              <Fields fields={screen.fields} />
            </Panel>
          </div>
        </div>
      )}
    </Page>
  );
}
