import type { ReactNode } from "react";
import type { GenerationRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ActionButton } from "../../actions/action-button.js";
import { Ago } from "../../components/ago.js";
import { Panel } from "../../components/panel.js";
import { type Column, messageCell, Table } from "../../components/table.js";

const columns: Column<GenerationRow>[] = [
  { title: "Generation", cell: ({ generation }) => generation },
  { title: "Outcome", cell: ({ outcome }) => outcome },
  { title: "Author", cell: ({ author }) => author },
  { title: "Revision", cell: ({ revision }) => revision && <code>{revision}</code> },
  { title: "Note", kind: "wide", cell: ({ note }) => messageCell(note) },
  { title: "Objects", kind: "number", cell: ({ objects }) => objects.toLocaleString() },
  { title: "Created", kind: "number", cell: ({ createdAt }) => <Ago time={createdAt} /> },
];

const rollbackColumn: Column<GenerationRow> = {
  title: "Action",
  kind: "number",
  cell: ({ rollback }) => rollback && <ActionButton action={rollback} className="small" />,
};

export function HistoryPanel({ history }: { history: readonly GenerationRow[] }): ReactNode {
  const shown = history.some(({ rollback }) => rollback) ? [...columns, rollbackColumn] : columns;
  return (
    <Panel title="History">
      <Table
        columns={shown}
        rows={history}
        rowKey={({ generation }) => generation}
        empty="No generation is kept."
      />
    </Panel>
  );
}
