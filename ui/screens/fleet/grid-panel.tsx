import { useNavigate } from "@tanstack/react-router";
import { type MouseEvent, memo, type ReactNode } from "react";
import { type WorkStateName, workStateWords } from "../../../client/words/counts.js";
import { type Grid, GridCell } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { type Query, useQuery, wholeNumber } from "../../api/url-query.js";
import { WorkCounts } from "../../components/counts.js";
import { Mark, toneClass } from "../../components/mark.js";
import { Pager } from "../../components/pager.js";
import { Empty, Note, Panel } from "../../components/panel.js";
import { moveInGrid } from "./grid-keys.js";

const pageRows = 20;
const pageColumns = 30;
/** With more columns than this, their names are set upright. */
const mostLevelNames = 8;

type Range = { offset: number; limit: number };

export const gridRequest = (query: Query): { gridRows: Range; gridColumns: Range } => ({
  gridRows: { offset: wholeNumber(query.rows), limit: pageRows },
  gridColumns: { offset: wholeNumber(query.columns), limit: pageColumns },
});

const cellStates: Record<GridCell, WorkStateName | undefined> = {
  [GridCell.UNSPECIFIED]: undefined,
  [GridCell.READY]: "ready",
  [GridCell.PROGRESSING]: "progressing",
  [GridCell.FAILED]: "failed",
  [GridCell.PAUSED]: "paused",
  [GridCell.OUT_OF_TOUCH]: "outOfTouch",
  [GridCell.DELETING]: "deleting",
  [GridCell.UNCLAIMED]: "unclaimed",
  [GridCell.HUB_BEHIND]: "hubBehind",
};

const pathOf = (...parts: string[]): string => `/${parts.map(encodeURIComponent).join("/")}`;

// Plain anchors, as each of the router's links does work at every update and there are hundreds here.
const Cell = memo(function Cell(props: { cluster: string; workSet: string; cell: GridCell }): ReactNode {
  const { cluster, workSet, cell } = props;
  const state = cellStates[cell];
  if (!state) return <td />;
  const label = `${workSet} on ${cluster}: ${workStateWords[state]}`;
  return (
    <td>
      <a
        href={pathOf("works", cluster, workSet)}
        className={toneClass(state)}
        tabIndex={-1}
        title={label}
        aria-label={label}
      >
        <Mark name={state} />
      </a>
    </td>
  );
});

function GridTable({ grid: { rows, columns } }: { grid: Grid }): ReactNode {
  const navigate = useNavigate();
  const followLink = (event: MouseEvent): void => {
    const href = (event.target as Element).closest("a")?.getAttribute("href");
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    void navigate({ href });
  };
  return (
    <div className="grid-scroller">
      <table
        className={columns.length > mostLevelNames ? "grid upright" : "grid"}
        onClick={followLink}
        onKeyDown={moveInGrid}
      >
        <thead>
          <tr>
            <th scope="col">Cluster</th>
            {columns.map(({ name }) => (
              <th key={name} scope="col" className="workset">
                <a href={pathOf("rollouts", name)} tabIndex={-1} title={name}>
                  {name}
                </a>
              </th>
            ))}
            <th scope="col" className="rest">
              All its works
            </th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ name, cells, works }, row) => (
            <tr key={name}>
              <th scope="row">
                <a href={pathOf("clusters", name)} tabIndex={row === 0 ? 0 : -1} title={name}>
                  {name}
                </a>
              </th>
              {columns.map((column, index) => (
                <Cell
                  key={column.name}
                  cluster={name}
                  workSet={column.name}
                  cell={cells[index] ?? GridCell.UNSPECIFIED}
                />
              ))}
              <td className="rest">
                <WorkCounts works={works} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function GridPanel({ grid }: { grid: Grid }): ReactNode {
  const [query, changeQuery] = useQuery();
  const { gridRows, gridColumns } = gridRequest(query);
  const pagers = (
    <>
      <Pager
        noun="clusters"
        offset={gridRows.offset}
        size={pageRows}
        total={grid.rowCount}
        onMove={(rows) => changeQuery({ rows })}
      />
      <Pager
        noun="WorkSets"
        offset={gridColumns.offset}
        size={pageColumns}
        total={grid.columnCount}
        onMove={(columns) => changeQuery({ columns })}
      />
    </>
  );
  return (
    <Panel title="Clusters by WorkSets" tools={pagers}>
      {grid.rows.length === 0 ? (
        <Empty>There is no cluster here.</Empty>
      ) : (
        <>
          <GridTable grid={grid} />
          <Note>Rows and columns with a failure come first. The arrow keys move between cells.</Note>
        </>
      )}
    </Panel>
  );
}
