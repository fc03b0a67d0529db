import { spawn } from "node:child_process";

/** Tries to show a page, with $BROWSER or the desktop's opener. The caller prints the URL too, so a failure is no error. */
export function openBrowser(url: URL): void {
  const program = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  spawn(program, [url.href], { stdio: "ignore", detached: true })
    .on("error", () => undefined)
    .unref();
}
