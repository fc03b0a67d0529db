import type { ReactNode } from "react";
import { useQuery } from "../../api/url-query.js";
import { useScreen } from "../../api/use-screen.js";
import { WorksTable } from "../parts/works-table.js";
import type { FilterName } from "./filters.js";
import { SearchPage, searchRequest } from "./search-page.js";

const filters: FilterName[] = [
  "state",
  "error",
  "condition",
  "label",
  "team",
  "image",
  "cluster",
  "workSet",
  "name",
];

export function WorksPage(): ReactNode {
  const [query] = useQuery();
  const feed = useScreen({ case: "works", value: searchRequest(query, filters) });
  return (
    <SearchPage title="Works" filters={filters} feed={feed}>
      <WorksTable works={feed.screen?.works ?? []} empty="No work matches." />
    </SearchPage>
  );
}
