import { type ReactNode, useState } from "react";

export function Command({ text }: { text: string }): ReactNode {
  const [copied, setCopied] = useState<string>();
  return (
    <div className="command">
      <code>{text}</code>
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
