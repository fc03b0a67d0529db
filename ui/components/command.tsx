import { type ReactNode, useState } from "react";

export function Command({ text }: { text: string }): ReactNode {
  const [copied, setCopied] = useState<string>();
  return (
    <div className="command">
      <code>
        {Array.from(text.matchAll(/\s*\S+\s*/g), (word) => (
          <span key={word.index}>{word[0]}</span>
        ))}
      </code>
      <button
        type="button"
        className="quiet"
        onClick={() =>
          navigator.clipboard.writeText(text).then(
            () => setCopied(text),
            () => undefined,
          )
        }
        onBlur={() => setCopied(undefined)}
      >
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
