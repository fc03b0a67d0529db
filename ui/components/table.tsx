import type { ReactNode } from "react";
import { Empty } from "./panel.js";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** `wide` takes the room that is left, and wraps. `number` is set right. */
  kind?: "wide" | "number";
}

interface TableProps<Row> {
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row, index: number) => string | number;
  empty: ReactNode;
}

/** At a phone's width each row becomes a card, whose cells are labelled from `data-title`. */
export function Table<Row>({ columns, rows, rowKey, empty }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <table className="rows">
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" className={kind}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={rowKey(row, index)}>
            {columns.map(({ title, kind, cell }) => (
              <td key={title} className={kind} data-title={title}>
                <div className="cell">{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Other people's text in a table. It is cut after a few lines, and whole on hover and on its own screen. */
export function messageCell(text: string): ReactNode {
  return (
    text && (
      <span className="clamped" title={text}>
        {text}
      </span>
    )
  );
}
