import type { ReactNode } from "react";
import { useScreen } from "../../api/use-screen.js";
import { Page } from "../../components/page.js";
import { Empty } from "../../components/panel.js";
import { ApplySetPanel } from "./apply-set-panel.js";

export function ApplySetsPage(): ReactNode {
  const feed = useScreen({ case: "applySets", value: {} });
  const applySets = feed.screen?.applySets;
  return (
    <Page title="Apply sets" feed={feed}>
      {applySets?.length === 0 && (
        <div className="panel">
          <Empty>
            There is no apply set. <code>spokework follow</code> makes one from a git branch.
          </Empty>
        </div>
      )}
      {applySets?.map((applySet) => (
        <ApplySetPanel key={applySet.name} applySet={applySet} />
      ))}
    </Page>
  );
}
