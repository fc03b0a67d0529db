import type { ReactNode } from "react";
import type { Condition } from "../../../proto/gen/spokework/v1/status_pb.js";
import { Ago } from "../../components/ago.js";

export function Conditions({ conditions }: { conditions: readonly Condition[] }): ReactNode {
  return (
    <ul className="conditions">
      {conditions.map(({ type, status, reason, message, lastTransitionTime }) => (
        <li key={type}>
          <p>
            <strong>
              {type}={status}
            </strong>
            {reason !== type && <span>{reason}</span>}
            {lastTransitionTime && <Ago time={lastTransitionTime} />}
          </p>
          {message && <p className="prose muted">{message}</p>}
        </li>
      ))}
    </ul>
  );
}
