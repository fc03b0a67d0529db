import type { ReactNode } from "react";
import type { Facet } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { type Query, useQuery, wholeNumber } from "../../api/url-query.js";
import type { Feed } from "../../api/use-screen.js";
import { Page } from "../../components/page.js";
import { Pager } from "../../components/pager.js";
import { Panel } from "../../components/panel.js";
import { TextFilter } from "../../components/text-filter.js";
import { Facets, type FilterName, filterTitles, valueWords } from "./filters.js";

const pageSize = 50;

/** The hub's request for the search that the URL holds. */
export function searchRequest(
  query: Query,
  filters: readonly FilterName[],
): { search: Query; page: { offset: number; limit: number } } {
  return {
    search: Object.fromEntries(["text", ...filters].map((filter) => [filter, query[filter]])),
    page: { offset: wholeNumber(query.offset), limit: pageSize },
  };
}

interface SearchPageProps {
  title: string;
  filters: readonly FilterName[];
  feed: Feed<{ total: number; facets: Facet[] }>;
  /** The table of matches. */
  children: ReactNode;
}

export function SearchPage({ title, filters, feed, children }: SearchPageProps): ReactNode {
  const [query, changeQuery] = useQuery();
  const { screen } = feed;
  const noun = title.toLowerCase();
  // Typing replaces the history's entry, so that Back does not go letter by letter.
  const onFilter = (filter: FilterName | "text", value: string, typed = false): void =>
    changeQuery({ [filter]: value, offset: undefined }, { replace: typed });
  return (
    <Page title={title} feed={feed}>
      <div className="search">
        <search>
          <TextFilter
            label={`Search ${noun}`}
            value={query.text}
            onChange={(text) => onFilter("text", text, true)}
          />
          {filters.map((filter) => {
            const value = query[filter];
            const words = value && `${filterTitles[filter]}: ${valueWords(filter, value)}`;
            return (
              words && (
                <button
                  key={filter}
                  type="button"
                  className="chip"
                  aria-label={`Remove ${words}`}
                  onClick={() => onFilter(filter, "")}
                >
                  {words} <span aria-hidden="true">×</span>
                </button>
              )
            );
          })}
        </search>
        <Facets filters={filters} facets={screen?.facets ?? []} query={query} onFilter={onFilter} />
        {screen && (
          <Panel
            title="Matches"
            count={screen.total}
            tools={
              <Pager
                noun={noun}
                offset={wholeNumber(query.offset)}
                size={pageSize}
                total={screen.total}
                onMove={(offset) => changeQuery({ offset })}
              />
            }
          >
            {children}
          </Panel>
        )}
      </div>
    </Page>
  );
}
