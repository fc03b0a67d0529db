import type { ReactNode } from "react";

/** Each state has a shape of its own, so that none is told by its colour alone. */
const marks = {
  ready: { tone: "good", path: "M3.5 8.5l3 3 6-7" },
  failed: { tone: "bad", path: "M4 4l8 8M12 4l-8 8" },
  progressing: { tone: "waiting", path: "M13 8a5 5 0 1 1-1.8-3.8M12 1.5v3.2H8.8" },
  paused: { tone: "held", path: "M5.5 3.5v9M10.5 3.5v9" },
  outOfTouch: { tone: "waiting", path: "M5.2 5.8a2.8 2.8 0 1 1 4.3 2.4c-.9.6-1.5 1-1.5 1.9M8 13.2v.1" },
  deleting: { tone: "plain", path: "M3.5 8h9" },
  unclaimed: { tone: "plain", path: "M8 3l5 5-5 5-5-5z" },
  hubBehind: { tone: "waiting", path: "M8 13V3.5M4 7l4-4 4 4" },
  waiting: { tone: "waiting", path: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM8 5.3V8l1.8 1.4" },
  plain: { tone: "plain", path: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z" },
  live: { tone: "good", path: "M1.5 8h3L6.5 3.5l3 9 2-4.5h3" },
} as const;

export type MarkName = keyof typeof marks;

/** The class that gives a state's colour to an element and its mark. */
export const toneClass = (name: MarkName): string => `tone-${marks[name].tone}`;

/** Always stands beside the state's words, so screen readers skip it. */
export function Mark({ name }: { name: MarkName }): ReactNode {
  return (
    <svg className={`mark ${toneClass(name)}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={marks[name].path} />
    </svg>
  );
}
