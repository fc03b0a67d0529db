import type { ReactNode } from "react";

interface PagerProps {
  /** What is paged, in the plural. */
  noun: string;
  offset: number;
  size: number;
  total: number;
  /** Gets the new offset, as the URL holds it. */
  onMove: (offset: string | undefined) => void;
}

export function Pager({ noun, offset, size, total, onMove }: PagerProps): ReactNode {
  if (offset === 0 && total <= size) return null;
  const lastOffset = Math.max(0, Math.ceil(total / size) - 1) * size;
  const button = (label: string, sign: string, to: number, possible: boolean): ReactNode => (
    // A disabled button would drop the keyboard's focus on the last page.
    <button
      type="button"
      aria-label={`${label} ${noun}`}
      aria-disabled={!possible}
      onClick={() => possible && onMove(to > 0 ? String(to) : undefined)}
    >
      {sign}
    </button>
  );
  const range = `${(offset + 1).toLocaleString()}–${Math.min(offset + size, total).toLocaleString()}`;
  return (
    <div className="pager">
      <span>
        {offset < total ? range : "none"} of {total.toLocaleString()} {noun}
      </span>
      {button("Previous", "‹", Math.min(offset - size, lastOffset), offset > 0)}
      {button("Next", "›", offset + size, offset + size < total)}
    </div>
  );
}
