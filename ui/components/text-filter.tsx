import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";

/** A key after a pause asks the hub at once. Fast typing asks it at most this often. */
const askEveryMs = 150;

interface TextFilterProps {
  label: string;
  placeholder?: string;
  value: string | undefined;
  onChange: (value: string) => void;
}

/** A text box whose value lives in the URL. */
export function TextFilter({ label, placeholder = label, value = "", onChange }: TextFilterProps): ReactNode {
  const [draft, setDraft] = useState(value);
  const sent = useRef(value);
  const sentAt = useRef(0);
  const send = useEffectEvent((text: string): void => {
    if (text === sent.current) return;
    sent.current = text;
    sentAt.current = performance.now();
    onChange(text);
  });
  useEffect(() => {
    const timer = setTimeout(() => send(draft), sentAt.current + askEveryMs - performance.now());
    return () => clearTimeout(timer);
  }, [draft]);
  useEffect(() => {
    // The echo of what was sent must not undo what has been typed since.
    if (value === sent.current) return;
    sent.current = value;
    setDraft(value);
  }, [value]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder}
      spellCheck={false}
      autoCapitalize="none"
      value={draft}
      onChange={(event) => setDraft(event.target.value)}
    />
  );
}
