import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { setInterval } from "node:timers/promises";
import { SpokeworkError } from "../../shared/base/errors.js";

export const mebibyte = 1024 * 1024;

const sampleMs = 50;

export class TooLargeError extends SpokeworkError {
  constructor(maxBytes: number) {
    super(
      "InvalidArgument",
      `the repository is too large: the limit is ${maxBytes / mebibyte} MiB (--max-size)`,
    );
  }
}

/** Git renames and removes files while they are counted. */
async function bytesUnder(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const found = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  return found.reduce((sum, stats) => sum + (stats?.isFile() ? stats.size : 0), 0);
}

/** Runs a download into a folder, and aborts it as soon as the folder is too large. Git has no such limit. */
export async function withinSize<Result>(
  folder: string,
  maxBytes: number,
  download: (tooMuch: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const [tooMuch, ended] = [new AbortController(), new AbortController()];
  async function check(): Promise<void> {
    if ((await bytesUnder(folder)) > maxBytes) tooMuch.abort(new TooLargeError(maxBytes));
  }
  void (async () => {
    for await (const _tick of setInterval(sampleMs, undefined, { signal: ended.signal })) await check();
  })().catch(() => undefined);
  const result = await download(tooMuch.signal).finally(() => ended.abort());
  await check();
  tooMuch.signal.throwIfAborted();
  return result;
}
