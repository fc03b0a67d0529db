import { ConnectError } from "@connectrpc/connect";
import { useEffect, useState } from "react";

export interface Outcome<Value> {
  value?: Value;
  error?: string;
  /** The value or the error is of an earlier call. */
  pending: boolean;
}

export const messageOf = (error: unknown): string => ConnectError.from(error).rawMessage;

/** Makes a call that writes nothing, and makes it again whenever `call` is another function. */
export function useCall<Value>(call: (signal: AbortSignal) => Promise<Value>): Outcome<Value> {
  const [last, setLast] = useState<{ call?: unknown; value?: Value; error?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    call(stop.signal).then(
      (value) => stop.signal.aborted || setLast({ call, value }),
      (error: unknown) => stop.signal.aborted || setLast({ call, error: messageOf(error) }),
    );
    return () => stop.abort();
  }, [call]);
  return { value: last.value, error: last.error, pending: last.call !== call };
}
