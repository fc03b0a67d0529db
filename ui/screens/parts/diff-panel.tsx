import { memo, type ReactNode, useCallback, useState } from "react";
import { Diff, parseDiff } from "react-diff-view";
import type { GenerationRow, ObjectDiff } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { view } from "../../api/session.js";
import { useQuery, wholeNumber } from "../../api/url-query.js";
import { useCall } from "../../api/use-call.js";
import { Empty, Note, Panel } from "../../components/panel.js";

/** Each line is a row of the page, so a long diff is drawn only when someone opens it. */
const linesOpenAtFirst = 400;

interface Subject {
  cluster?: string;
  name: string;
}

const ObjectChange = memo(function ObjectChange({
  diff,
  open,
}: {
  diff: ObjectDiff;
  open: boolean;
}): ReactNode {
  const [shown, setShown] = useState(open);
  const hunks = shown ? parseDiff(`--- a\n+++ b\n${diff.hunks}`)[0]?.hunks : undefined;
  return (
    <details className="change" open={shown} onToggle={(event) => setShown(event.currentTarget.open)}>
      <summary>
        <strong>{diff.title}</strong> <span className="muted">{diff.change}</span>
      </summary>
      {hunks && <Diff viewType="unified" diffType="modify" hunks={hunks} />}
    </details>
  );
});

interface ChangesProps extends Subject {
  from: number;
  to: number;
  onRetry: () => void;
}

function Changes({ cluster, name, from, to, onRetry }: ChangesProps): ReactNode {
  const { value, error } = useCall(
    useCallback(
      (signal: AbortSignal) => view.diffGenerations({ subject: { cluster, name }, from, to }, { signal }),
      [cluster, name, from, to],
    ),
  );
  if (error)
    return (
      <Empty>
        <span role="alert">The diff cannot be shown: {error}</span>{" "}
        <button type="button" className="small" onClick={onRetry}>
          Try again
        </button>
      </Empty>
    );
  if (!value) return <Empty>Comparing…</Empty>;
  let lines = 0;
  return (
    <>
      {value.diffs.length === 0 && <Empty>No difference can be shown between these generations.</Empty>}
      {value.diffs.map((diff) => {
        lines += diff.hunks.split("\n").length;
        return <ObjectChange key={diff.title} diff={diff} open={lines <= linesOpenAtFirst} />;
      })}
      {value.notes.map((note) => (
        <Note key={note}>{note}</Note>
      ))}
    </>
  );
}

/** Compares any two generations. At first it shows what the newest one changed. */
export function DiffPanel({
  history,
  ...subject
}: Subject & { history: readonly GenerationRow[] }): ReactNode {
  const [query, changeQuery] = useQuery();
  const [attempt, setAttempt] = useState(0);
  const [newest, previous] = history;
  if (!newest || !previous) return null;
  const range = {
    from: wholeNumber(query.from) || previous.generation,
    to: wholeNumber(query.to) || newest.generation,
  };
  const generations = [...new Set([...history.map(({ generation }) => generation), range.from, range.to])];
  const picker = (end: keyof typeof range, label: string): ReactNode => (
    <label>
      {label}{" "}
      <select
        value={range[end]}
        onChange={({ target }) =>
          changeQuery({ from: String(range.from), to: String(range.to), [end]: target.value })
        }
      >
        {generations.map((generation) => (
          <option key={generation}>{generation}</option>
        ))}
      </select>
    </label>
  );
  return (
    <Panel
      title="Diff"
      tools={
        <>
          {picker("from", "From generation")}
          {picker("to", "To generation")}
        </>
      }
    >
      {/* A work that is made again under the same name counts its generations from 1. */}
      <Changes
        key={`${range.from} ${range.to} ${newest.createdAt?.seconds} ${attempt}`}
        {...subject}
        {...range}
        onRetry={() => setAttempt(attempt + 1)}
      />
    </Panel>
  );
}
