import { type ReactNode, useState, useSyncExternalStore } from "react";
import { workStateWords } from "../../../client/words/counts.js";
import type { Facet } from "../../../proto/gen/spokework/v1/overview_pb.js";
import type { Query } from "../../api/url-query.js";
import { TextFilter } from "../../components/text-filter.js";

/** The parts of a search, by their names in the URL and in the hub's request. */
export const filterTitles = {
  state: "State",
  error: "Error",
  condition: "Condition",
  label: "Label",
  team: "Team",
  image: "Image",
  cluster: "Cluster",
  workSet: "WorkSet",
  name: "Name",
} as const;

export type FilterName = keyof typeof filterTitles;

/** These take a selector or a pattern too, and not only a listed value. */
const typedFilters: Partial<Record<FilterName, string>> = {
  label: "tier=web,env!=test",
  image: "nginx:1.27*",
};

const valuesShownAtFirst = 6;

const stateWords = new Map<string, string>(Object.entries(workStateWords));

export const valueWords = (filter: FilterName, value: string): string =>
  (filter === "state" && stateWords.get(value)) || value;

interface FacetsProps {
  filters: readonly FilterName[];
  facets: readonly Facet[];
  query: Query;
  onFilter: (filter: FilterName, value: string, typed?: boolean) => void;
}

function FacetGroup({
  filter,
  facets,
  query,
  onFilter,
}: Omit<FacetsProps, "filters"> & { filter: FilterName }): ReactNode {
  const [all, setAll] = useState(false);
  const values = facets.find(({ field }) => field === filter)?.values ?? [];
  const example = typedFilters[filter];
  if (values.length === 0 && !example) return null;
  // A selector narrows term by term. The other filters hold one value.
  const chosen = (filter === "label" ? query.label?.split(",") : [query[filter]])?.filter(Boolean) ?? [];
  const shown = values.filter(
    ({ value }, index) => all || index < valuesShownAtFirst || chosen.includes(value),
  );
  const toggled = (value: string): string => {
    if (chosen.includes(value)) return chosen.filter((other) => other !== value).join(",");
    return filter === "label" ? [...chosen, value].join(",") : value;
  };
  return (
    <fieldset>
      <legend>{filterTitles[filter]}</legend>
      {example && (
        <TextFilter
          label={filterTitles[filter]}
          placeholder={example}
          value={query[filter]}
          onChange={(text) => onFilter(filter, text, true)}
        />
      )}
      {shown.map(({ value, count }) => (
        <button
          key={value}
          type="button"
          className="facet"
          title={value}
          aria-pressed={chosen.includes(value)}
          onClick={() => onFilter(filter, toggled(value))}
        >
          <span className={filter === "image" ? filter : undefined}>
            <bdi>{valueWords(filter, value)}</bdi>
          </span>{" "}
          <span className="muted">{count.toLocaleString()}</span>
        </button>
      ))}
      {(all || shown.length < values.length) && (
        <button type="button" className="facet more" onClick={() => setAll(!all)}>
          {all ? "Fewer" : `${values.length - shown.length} more`}
        </button>
      )}
    </fieldset>
  );
}

const wideScreen = matchMedia("(width > 760px)");

function onWidthChange(changed: () => void): () => void {
  wideScreen.addEventListener("change", changed);
  return () => wideScreen.removeEventListener("change", changed);
}

export function Facets({ filters, ...props }: FacetsProps): ReactNode {
  const wide = useSyncExternalStore(onWidthChange, () => wideScreen.matches);
  return (
    // On a phone the results come first, and the filters open on request.
    <details className="facets" open={wide}>
      <summary>Filters</summary>
      {filters.map((filter) => (
        <FacetGroup key={filter} filter={filter} {...props} />
      ))}
    </details>
  );
}
