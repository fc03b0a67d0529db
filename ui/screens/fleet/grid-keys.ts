import type { KeyboardEvent } from "react";

const steps: Partial<Record<string, [rows: number, columns: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** Moves the focus to the next link in an arrow's direction, so that Tab need not visit every cell. */
export function moveInGrid(event: KeyboardEvent<HTMLTableElement>): void {
  const step = steps[event.key];
  const from = (event.target as Element).closest<HTMLTableCellElement>("td, th");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { rowIndex } = from.parentElement as HTMLTableRowElement;
  for (let distance = 1; ; distance++) {
    const cell =
      event.currentTarget.rows[rowIndex + step[0] * distance]?.cells[from.cellIndex + step[1] * distance];
    const link = cell?.querySelector("a");
    if (!cell || link) {
      link?.focus();
      return;
    }
  }
}
