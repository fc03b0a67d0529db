import type { ReactNode } from "react";
import type { ApplySetRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { Ago } from "../../components/ago.js";
import { StateBadge } from "../../components/badge.js";
import { Panel } from "../../components/panel.js";
import { Findings } from "../parts/findings.js";

export function ApplySetPanel({ applySet }: { applySet: ApplySetRow }): ReactNode {
  const { name, state, uri, revision, appliedAt, memberCount, findings } = applySet;
  const facts: Record<string, ReactNode> = {
    Source: uri,
    Revision: revision && <code>{revision}</code>,
    Applied: appliedAt && <Ago time={appliedAt} />,
    Members: memberCount.toLocaleString(),
  };
  return (
    <Panel title={`Apply set ${name}`} tools={<StateBadge state={state} />}>
      <dl className="fields across">
        {Object.entries(facts).map(
          ([title, value]) =>
            value && (
              <div key={title}>
                <dt>{title}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <Findings findings={findings} />
    </Panel>
  );
}
