import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import type { Query } from "../api/url-query.js";

interface Named {
  name: string;
  /** The link's text, where that is not the name. */
  children?: ReactNode;
}

export function WorkLink({ cluster, name, children = name }: Named & { cluster: string }): ReactNode {
  return (
    <Link to="/works/$cluster/$name" params={{ cluster, name }}>
      {children}
    </Link>
  );
}

export function ClusterLink({ name }: Named): ReactNode {
  return (
    <Link to="/clusters/$name" params={{ name }}>
      {name}
    </Link>
  );
}

export function RolloutLink({ name, children = name }: Named): ReactNode {
  return (
    <Link to="/rollouts/$name" params={{ name }}>
      {children}
    </Link>
  );
}

interface SearchLinkProps {
  to?: "/works" | "/clusters" | "/apply-sets" | "/activity";
  search: Query;
  className?: string;
  children: ReactNode;
}

export function SearchLink({ to = "/works", ...props }: SearchLinkProps): ReactNode {
  return <Link to={to} {...props} />;
}

/** The first few of `count` clusters, each a link to the work there, and a link to the rest. */
export function WorkOnClusters(props: {
  name: string;
  clusters: readonly string[];
  count: number;
  rest: Query;
}): ReactNode {
  const { name, clusters, count, rest } = props;
  const shown = clusters.slice(0, 3);
  return (
    <span className="inline-list">
      {shown.map((cluster) => (
        <WorkLink key={cluster} cluster={cluster} name={name}>
          {cluster}
        </WorkLink>
      ))}
      {count > shown.length && (
        <SearchLink search={rest}>and {(count - shown.length).toLocaleString()} more</SearchLink>
      )}
    </span>
  );
}
