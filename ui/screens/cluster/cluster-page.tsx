import { Link, useParams } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { useScreen } from "../../api/use-screen.js";
import { StateBadge } from "../../components/badge.js";
import { Fields } from "../../components/fields.js";
import { SearchLink } from "../../components/links.js";
import { Page } from "../../components/page.js";
import { Panel } from "../../components/panel.js";
import { Findings } from "../parts/findings.js";
import { WorksPanel } from "../parts/works-table.js";

export function ClusterPage(): ReactNode {
  const { name } = useParams({ strict: false });
  const feed = useScreen({ case: "cluster", value: { name } });
  const { screen } = feed;
  return (
    <Page
      title={name}
      above={
        <Link to="/clusters" activeOptions={{ exact: true }}>
          Clusters
        </Link>
      }
      beside={<StateBadge state={screen?.cluster?.state} />}
      feed={feed}
    >
      {screen && (
        <div className="with-aside">
          <div className="stack">
            {screen.findings.length > 0 && (
              <Panel title="Diagnosis">
                <Findings findings={screen.findings} />
              </Panel>
            )}
            <WorksPanel page={screen.works} search={{ cluster: name }} empty="This cluster has no work." />
          </div>
          <Panel
            title="Details"
            tools={
              <SearchLink to="/activity" search={{ cluster: name }}>
                Events
              </SearchLink>
            }
          >
            <Fields fields={screen.fields} />
          </Panel>
        </div>
      )}
    </Page>
  );
}
