import { spawnSync } from "node:child_process";

export const newLinkAdvice = `For a new link, press Enter in the terminal that runs the view, or run: kill -USR2 ${process.pid}`;

/** The shell suspends a background job that reads from its terminal. */
function isBackgroundJob(): boolean {
  if (!process.stdin.isTTY) return false;
  const { status, stdout } = spawnSync("ps", ["-o", "stat=", "-p", String(process.pid)], {
    encoding: "utf8",
  });
  return status === 0 && !stdout.includes("+");
}

/** Calls back whenever the user asks for a new link, until the returned function is called. */
export function onLinkRequest(requested: () => void): () => void {
  const { stdin } = process;
  const onInput = (chunk: Buffer): void => {
    if (chunk.includes("\n")) requested();
  };
  const readIfInForeground = (): void => void (isBackgroundJob() ? stdin.pause() : stdin.resume());
  // The signal still works if the input cannot be read, as under nohup.
  stdin.on("data", onInput).on("error", () => undefined);
  readIfInForeground();
  process.on("SIGUSR2", requested).on("SIGCONT", readIfInForeground);
  return () => {
    process.off("SIGUSR2", requested).off("SIGCONT", readIfInForeground);
    stdin.off("data", onInput).pause();
  };
}
