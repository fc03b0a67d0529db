import { useNavigate, useSearch } from "@tanstack/react-router";

/** The part of the URL after the `?`. It holds every filter and page, so that a reload or a link keeps them. */
export type Query = Partial<Record<string, string>>;

// The router's own parser reads each value as JSON, which would turn a search for 1e3 into one for 1000.
export const parseQuery = (text: string): Query => Object.fromEntries(new URLSearchParams(text));

export function formatQuery(query: Query): string {
  const text = String(
    new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1])),
  );
  return text && `?${text}`;
}

/** A page's number, an offset or a generation. Anything that is not one counts as 0. */
export const wholeNumber = (text = ""): number => (/^\d{1,7}$/.test(text) ? Number(text) : 0);

export type ChangeQuery = (changes: Query, options?: { replace: boolean }) => void;

export function useQuery(): [Query, ChangeQuery] {
  const query: Query = useSearch({ strict: false });
  const navigate = useNavigate();
  const change: ChangeQuery = (changes, options) =>
    void navigate({
      to: ".",
      search: (last: Query) => ({ ...last, ...changes }),
      resetScroll: false,
      ...options,
    });
  return [query, change];
}
