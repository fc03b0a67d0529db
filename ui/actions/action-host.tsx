import { createContext, type ReactNode, useEffect, useState } from "react";
import type { Action } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { Mark } from "../components/mark.js";
import { ActionDialog } from "./action-dialog.js";

const resultShownMs = 8000;

export const AskContext = createContext<(action: Action) => void>(() => undefined);

/**
 * Holds the action that was clicked, apart from the screen. The screen goes on changing behind the dialog,
 * and the action must keep the generation that the user saw.
 */
export function ActionHost({ children }: { children: ReactNode }): ReactNode {
  const [asked, setAsked] = useState<Action>();
  const [result, setResult] = useState<{ message: string }>();
  useEffect(() => {
    if (!result) return;
    const timer = setTimeout(() => setResult(undefined), resultShownMs);
    return () => clearTimeout(timer);
  }, [result]);
  return (
    <AskContext value={setAsked}>
      {children}
      {asked && <ActionDialog asked={asked} onDone={setResult} onClose={() => setAsked(undefined)} />}
      <div className="result" role="status">
        {result && (
          <p className="prose">
            <Mark name="ready" />
            {result.message}
          </p>
        )}
      </div>
    </AskContext>
  );
}
