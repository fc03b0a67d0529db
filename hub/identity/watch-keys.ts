import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import { every } from "../model/every.js";
import { descendsFrom, formatKeyring, parseKeyring } from "./keyring.js";
import { type HubKeys, keyringFile } from "./keys.js";

export interface WatchedKeys {
  keys: HubKeys;
  /** Aborts when newer keys have taken their place. */
  replaced: AbortSignal;
}

/** Polled, because the kubelet updates a mounted Secret by swapping a link, which a watch of the file misses. */
const intervalMs = 1000;

/** Follows the keyring in the folder, so that a rotation needs no restart. Keys that do not fit are left unused. */
export function watchKeys(dir: string, keys: HubKeys, signal: AbortSignal, log: Logger): () => WatchedKeys {
  const path = join(dir, keyringFile);
  let replace = new AbortController();
  let current: WatchedKeys = { keys, replaced: replace.signal };
  let seen = keys.rotation > 0 ? formatKeyring(keys) : "";

  every(intervalMs, signal, log, `use the keys in ${path}`, async () => {
    const text = await readFile(path, "utf8").catch(() => "");
    if (text === seen) return;
    seen = text;
    if (!text) throw badInput("the file is missing or cannot be read");
    const keyring = parseKeyring(text);
    if (!descendsFrom(keyring, current.keys))
      throw badInput("they are older than the keys in use, or from another copy of the folder");
    const replaced = replace;
    replace = new AbortController();
    current = { keys: { ...keys, ...keyring }, replaced: replace.signal };
    log.info({ rotation: keyring.rotation }, "the keys have changed");
    replaced.abort();
  });
  return () => current;
}
