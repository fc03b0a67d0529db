import { useVirtualizer } from "@tanstack/react-virtual";
import { memo, type ReactNode, useCallback, useMemo, useRef, useState } from "react";
import type { ObjectGroup, ObjectRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { useQuery } from "../../api/url-query.js";
import { StateBadge } from "../../components/badge.js";
import { Fields } from "../../components/fields.js";
import { Empty, Note, Panel } from "../../components/panel.js";
import { TextFilter } from "../../components/text-filter.js";
import { Conditions } from "./conditions.js";
import { type Line, objectLines, qualifiedName } from "./object-lines.js";

const usualLineHeight = 35;

interface ObjectLineProps {
  id: string;
  object: ObjectRow;
  open: boolean;
  onToggle: (id: string) => void;
}

const ObjectLine = memo(function ObjectLine({ id, object, open, onToggle }: ObjectLineProps): ReactNode {
  return (
    <>
      <button type="button" className="object" aria-expanded={open} onClick={() => onToggle(id)}>
        <span className="muted">{object.kind}</span>
        <span>{qualifiedName(object)}</span>
        <StateBadge state={object.state} />
        {object.detail && <span className={`detail ${open ? "prose" : "clamped"}`}>{object.detail}</span>}
      </button>
      {open && (
        <div className="object-more">
          <Conditions conditions={object.conditions} />
          {object.feedback.length > 0 && <Fields fields={object.feedback} />}
        </div>
      )}
    </>
  );
});

/** Only the lines in sight are on the page, as a work may have 10,000 objects. */
function ObjectList({ lines }: { lines: readonly Line[] }): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const [opened, setOpened] = useState<string[]>([]);
  const virtualizer = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => lines[index]?.key ?? index, [lines]),
    estimateSize: () => usualLineHeight,
    overscan: 10,
  });
  const toggle = useCallback(
    (id: string): void =>
      setOpened((ids) => (ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id])),
    [],
  );
  return (
    <div className="objects" ref={scroller}>
      <ul style={{ height: virtualizer.getTotalSize() }}>
        {virtualizer.getVirtualItems().map(({ index, key, start }) => {
          const line = lines[index];
          return (
            <li
              key={key}
              ref={virtualizer.measureElement}
              data-index={index}
              aria-posinset={index + 1}
              aria-setsize={lines.length}
              style={{ transform: `translateY(${start}px)` }}
            >
              {line?.object ? (
                <ObjectLine
                  object={line.object}
                  open={opened.includes(line.key)}
                  id={line.key}
                  onToggle={toggle}
                />
              ) : (
                <h3>{line?.key}</h3>
              )}
            </li>
          );
        })}
      </ul>
    </div>
  );
}

export function ObjectsPanel({ groups, note }: { groups: readonly ObjectGroup[]; note: string }): ReactNode {
  const [{ objects: filter }, changeQuery] = useQuery();
  const lines = useMemo(() => objectLines(groups, filter), [groups, filter]);
  const total = groups.reduce((sum, { objects }) => sum + objects.length, 0);
  const tools = total > 0 && (
    <TextFilter
      label="Filter objects"
      placeholder="Kind, name or status"
      value={filter}
      onChange={(objects) => changeQuery({ objects }, { replace: true })}
    />
  );
  return (
    <Panel title="Objects" count={total} tools={tools}>
      {note && <Note>{note}</Note>}
      {lines.length > 0 ? (
        <ObjectList lines={lines} />
      ) : (
        <Empty>{total > 0 ? "No object matches." : "No object has been reported."}</Empty>
      )}
    </Panel>
  );
}
