import type { ReactNode } from "react";
import type { Finding, Remedy } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ActionButton } from "../../actions/action-button.js";
import { Badge } from "../../components/badge.js";
import { Command } from "../../components/command.js";

export function Remedies({ remedies }: { remedies: readonly Remedy[] }): ReactNode {
  if (remedies.length === 0) return null;
  return (
    <ul className="remedies">
      {remedies.map(({ text, command, action }) => (
        <li key={`${text} ${command}`}>
          <div className="advice">
            {text && <p className="prose">{text}</p>}
            {command && <Command text={command} />}
          </div>
          {action && <ActionButton action={action} />}
        </li>
      ))}
    </ul>
  );
}

/** The diagnosis of `describe`: what is wrong, with which objects, and what fixes it. */
export function Findings({ findings }: { findings: readonly Finding[] }): ReactNode {
  return findings.map(({ reason, failed, subjects, subjectCount, facts, remedies }) => (
    <div
      key={[reason, ...subjects, ...facts].join("\n")}
      className={`finding ${failed ? "tone-bad" : "tone-waiting"}`}
    >
      <p className="inline-list">
        <Badge mark={failed ? "failed" : "waiting"}>{reason}</Badge>
        {subjects.map((subject) => (
          <strong key={subject}>{subject}</strong>
        ))}
        {subjectCount > subjects.length && (
          <span>and {(subjectCount - subjects.length).toLocaleString()} more</span>
        )}
      </p>
      {facts.length > 0 && <p className="prose">{facts.join("\n")}</p>}
      <Remedies remedies={remedies} />
    </div>
  ));
}
