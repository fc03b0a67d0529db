import { Link, Outlet } from "@tanstack/react-router";
import { type ReactNode, useCallback, useState } from "react";
import { ActionHost } from "../actions/action-host.js";
import { type LinkState, LinkStateContext, ReportLinkContext } from "../api/link-state.js";
import { Mark, type MarkName } from "../components/mark.js";
import logo from "./logo.svg";

const sections = [
  ["/", "Fleet"],
  ["/works", "Works"],
  ["/clusters", "Clusters"],
  ["/apply-sets", "Apply sets"],
  ["/activity", "Activity"],
] as const;

const statuses: Record<LinkState["status"], [MarkName, string]> = {
  connecting: ["waiting", "Connecting"],
  live: ["live", "Live"],
  broken: ["failed", "Not live"],
};

function Header({ link: { status, viewer } }: { link: LinkState }): ReactNode {
  const [mark, word] = statuses[status];
  return (
    <header className="top">
      <span className="brand">
        <img src={logo} alt="" width={22} height={22} />
        Spokework
      </span>
      <nav aria-label="Sections">
        {sections.map(([to, title]) => (
          <Link key={to} to={to} activeOptions={{ exact: to === "/", includeSearch: false }}>
            {title}
          </Link>
        ))}
      </nav>
      {viewer?.name && (
        <span className="viewer" title={`Hub ${viewer.hub}`}>
          {viewer.name} ({viewer.role}
          {viewer.team && ` of ${viewer.team}`}) · {viewer.hub}
        </span>
      )}
      <span className="link-status">
        <Mark name={mark} />
        {word}
      </span>
    </header>
  );
}

export function Shell(): ReactNode {
  const [link, setLink] = useState<LinkState>({ status: "connecting" });
  const reportLink = useCallback(
    (next: LinkState): void =>
      setLink((last) => {
        const merged = { status: next.status, viewer: next.viewer ?? last.viewer };
        return JSON.stringify(merged) === JSON.stringify(last) ? last : merged;
      }),
    [],
  );
  return (
    <LinkStateContext value={link}>
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <Header link={link} />
      <ReportLinkContext value={reportLink}>
        <ActionHost>
          <Outlet />
        </ActionHost>
      </ReportLinkContext>
    </LinkStateContext>
  );
}
