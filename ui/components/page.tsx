import { useCanGoBack } from "@tanstack/react-router";
import { type ReactNode, useEffect, useRef } from "react";
import type { Feed } from "../api/use-screen.js";
import { Mark } from "./mark.js";

interface PageProps {
  title: string;
  /** Where the subject belongs, above the title. */
  above?: ReactNode;
  /** The subject's state, after the title. */
  beside?: ReactNode;
  tools?: ReactNode;
  feed?: Feed<unknown>;
  children: ReactNode;
}

function TroubleBanner({ feed: { trouble, screen, currentAt } }: { feed: Feed<unknown> }): ReactNode {
  if (!trouble) return null;
  return (
    <div className={`banner ${trouble.stale ? "tone-bad" : "tone-waiting"}`} role="alert">
      <Mark name={trouble.stale ? "failed" : "outOfTouch"} />
      <div>
        <strong>{trouble.title}</strong>
        <p className="prose">{trouble.message}</p>
        {screen !== undefined && currentAt && (
          <p>This screen is as it was at {currentAt.toLocaleTimeString()}.</p>
        )}
      </div>
    </div>
  );
}

/** The frame of every screen: its heading, and its loading and error states. */
export function Page({ title, above, beside, tools, feed, children }: PageProps): ReactNode {
  const main = useRef<HTMLElement>(null);
  const followedLink = useCanGoBack();
  useEffect(() => {
    document.title = `${title} · Spokework`;
    // The link that led here may be gone, and with it the keyboard's place.
    if (followedLink && document.activeElement === document.body) {
      main.current?.focus({ preventScroll: true });
    }
  }, [title, followedLink]);
  return (
    <main
      id="content"
      ref={main}
      tabIndex={-1}
      aria-busy={feed?.pending}
      className={feed?.trouble?.stale ? "stale" : undefined}
    >
      <div className="page-head">
        <div>
          {above && <p className="crumbs">{above}</p>}
          <div className="title-line">
            <h1>{title}</h1>
            {beside}
          </div>
        </div>
        {tools && <div className="tools">{tools}</div>}
      </div>
      {feed && <TroubleBanner feed={feed} />}
      {children}
      {feed?.pending && feed.screen === undefined && (
        <p className="loading" role="status">
          Loading…
        </p>
      )}
    </main>
  );
}
