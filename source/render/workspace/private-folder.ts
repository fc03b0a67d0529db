import { spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface PrivateFolder {
  /** Absolute, and free of symbolic links. */
  path: string;
  remove(): void;
}

/** Its input ends when this process does, SIGKILL included. */
const cleanerScript = 'read -r nothing; command -p rm -rf -- "$0"';

/** A new folder under TMPDIR that only this user can read. It does not outlast this process. */
export function privateFolder(prefix: string): PrivateFolder {
  const path = realpathSync(mkdtempSync(join(tmpdir(), prefix)));
  const cleaner = spawn("/bin/sh", ["-c", cleanerScript, path], {
    detached: true,
    env: {},
    stdio: ["pipe", "ignore", "ignore"],
  });
  // Without the cleaner, `remove` still works.
  cleaner.on("error", () => undefined).unref();
  (cleaner.stdin as Socket | null)?.unref();
  return {
    path,
    remove(): void {
      rmSync(path, { recursive: true, force: true, maxRetries: 3 });
      cleaner.kill();
    },
  };
}
