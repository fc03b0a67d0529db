import { type FormEvent, type ReactNode, useCallback, useEffect, useId, useRef, useState } from "react";
import { type Action, Verb } from "../../proto/gen/spokework/ui/v1/view_pb.js";
import { view } from "../api/session.js";
import { messageOf, useCall } from "../api/use-call.js";
import { Command } from "../components/command.js";
import { Mark } from "../components/mark.js";

interface ActionDialogProps {
  asked: Action;
  onDone: (result: { message: string }) => void;
  onClose: () => void;
}

/** Says what an action will touch, shows the equal command, and asks once. */
export function ActionDialog({ asked, onDone, onClose }: ActionDialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [action, setAction] = useState(asked);
  const [run, setRun] = useState<{ error?: string }>();
  const plan = useCall(
    useCallback((signal: AbortSignal) => view.planAction({ action }, { signal }), [action]),
  );
  useEffect(() => dialog.current?.showModal(), []);

  const running = run !== undefined && run.error === undefined;
  const error = run?.error ?? plan.error;

  async function confirm(event: FormEvent): Promise<void> {
    event.preventDefault();
    setRun({});
    try {
      onDone(await view.runAction({ action, effects: plan.value?.effects }));
      dialog.current?.close();
    } catch (cause) {
      setRun({ error: messageOf(cause) });
    }
  }

  return (
    // Closing it while the action runs would hide a refusal.
    <dialog
      ref={dialog}
      aria-labelledby={titleId}
      onClose={onClose}
      closedby={running ? "none" : "closerequest"}
      onCancel={(event) => running && event.preventDefault()}
    >
      <form onSubmit={confirm}>
        <h2 id={titleId}>{plan.value?.question ?? action.label}</h2>
        {!plan.value && !error && <p className="muted">Asking the hub what this would touch…</p>}
        {plan.value && (
          <ul className="effects">
            {plan.value.effects.map((effect) => (
              <li key={effect} className="prose">
                {effect}
              </li>
            ))}
          </ul>
        )}
        {action.verb === Verb.PAUSE && (
          <label className="labelled">
            Reason
            <input
              value={action.reason}
              placeholder="Shown to everyone who sees the pause"
              onChange={(event) => setAction({ ...action, reason: event.target.value })}
            />
          </label>
        )}
        {plan.value && (
          <div className="labelled">
            The same in a terminal
            <Command text={plan.value.command} />
          </div>
        )}
        {error && (
          <div className="banner tone-bad" role="alert">
            <Mark name="failed" />
            <p className="prose">{error}</p>
          </div>
        )}
        <div className="tools">
          <button type="button" disabled={running} onClick={() => dialog.current?.close()}>
            {run?.error ? "Close" : "Cancel"}
          </button>
          {/* A failed action may have taken effect, so a second try starts from the screen as it is then. */}
          <button
            type="submit"
            className={plan.value?.destructive ? "danger" : "primary"}
            disabled={!plan.value || run !== undefined}
          >
            {action.label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
