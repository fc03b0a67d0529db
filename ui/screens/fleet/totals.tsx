import type { ReactNode } from "react";
import { type WorkStateName, workStateNames, workStateWords } from "../../../client/words/counts.js";
import type { WatchOverviewResponse } from "../../../proto/gen/spokework/v1/overview_pb.js";
import type { Query } from "../../api/url-query.js";
import { SearchLink } from "../../components/links.js";
import { Mark, type MarkName, toneClass } from "../../components/mark.js";

interface Total {
  words: string;
  count: number;
  mark: MarkName;
  search: Query;
}

/** These stand even at zero, so that the first screen keeps its shape. */
const alwaysShown: WorkStateName[] = ["ready", "failed", "progressing", "paused", "outOfTouch"];

function TotalsGroup(props: {
  title: string;
  to: "/works" | "/clusters";
  all: number;
  totals: Total[];
}): ReactNode {
  const { title, to, all, totals } = props;
  return (
    <section
      className="panel totals"
      aria-label={`${title} by state`}
      style={{ flexGrow: totals.length + 1 }}
    >
      <SearchLink to={to} search={{}}>
        <strong>{all.toLocaleString()}</strong> <span className="marked">{title}</span>
      </SearchLink>
      {totals.map(({ words, count, mark, search }) => (
        <SearchLink key={words} to={to} search={search} className={count > 0 ? toneClass(mark) : "zero"}>
          <strong>{count.toLocaleString()}</strong>{" "}
          <span className="marked">
            <Mark name={mark} />
            {words}
          </span>
        </SearchLink>
      ))}
    </section>
  );
}

export function Totals({
  overview: { works, clusters, offlineCount },
}: {
  overview: WatchOverviewResponse;
}): ReactNode {
  const { total = 0, paused = 0 } = clusters ?? {};
  const workTotals = workStateNames
    .filter((state) => works?.[state] || alwaysShown.includes(state))
    .map((state) => ({
      words: workStateWords[state],
      count: works?.[state] ?? 0,
      mark: state,
      search: { state },
    }));
  const clusterTotals: Total[] = [
    // As in the list and its filter, a cluster whose agent cannot reach its API server is offline.
    { words: "connected", count: total - offlineCount, mark: "ready", search: { state: "Connected" } },
    // The list begins with them, whether they are out of touch or never joined.
    { words: "offline", count: offlineCount, mark: "outOfTouch", search: {} },
    { words: "paused", count: paused, mark: "paused", search: { state: "Paused" } },
  ];
  return (
    <div className="all-totals">
      <TotalsGroup title="Works" to="/works" all={works?.total ?? 0} totals={workTotals} />
      <TotalsGroup title="Clusters" to="/clusters" all={total} totals={clusterTotals} />
    </div>
  );
}
