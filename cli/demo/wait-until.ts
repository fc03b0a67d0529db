import { SpokeworkError } from "../../shared/base/errors.js";
import { poll } from "../local/poll.js";

export async function waitUntil(
  what: string,
  check: () => Promise<boolean>,
  signal: AbortSignal,
  timeoutMs = 60_000,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  await poll(async () => {
    if (performance.now() > deadline)
      throw new SpokeworkError("DeadlineExceeded", `gave up waiting for ${what}`);
    return check();
  }, signal);
}
