import { type ReactNode, useId } from "react";

interface PanelProps {
  title: string;
  count?: number;
  /** Controls or a link, at the far end of the heading. */
  tools?: ReactNode;
  children: ReactNode;
}

export function Panel({ title, count, tools, children }: PanelProps): ReactNode {
  const id = useId();
  return (
    <section className="panel" aria-labelledby={id}>
      <div className="panel-head">
        <h2 id={id}>{title}</h2>
        {count !== undefined && <span className="count">{count.toLocaleString()}</span>}
        {tools && <div className="tools">{tools}</div>}
      </div>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

/** A remark on what a panel shows or leaves out. */
export function Note({ children }: { children: ReactNode }): ReactNode {
  return <p className="note">{children}</p>;
}
