import { onTestFinished } from "vitest";
import { storeKeysOf } from "../../hub/identity/keyring.js";
import { loadKeys } from "../../hub/identity/keys.js";
import { openStore, type Store } from "../../hub/store/store.js";
import { createLogger } from "../../shared/process/log.js";
import type { TestEnvironment } from "./environment.js";
import { connectAsHub } from "./jetstream.js";

/** The environment's store as one more replica would open it, until the test ends. */
export async function openStoreOf(env: TestEnvironment): Promise<Store> {
  const [nats, keys] = await Promise.all([connectAsHub(env), loadKeys(env.keysDir)]);
  const store = await openStore({
    nats,
    ...storeKeysOf(keys),
    replicas: 1,
    log: createLogger("test", "silent"),
  });
  onTestFinished(() => {
    store.close();
    return nats.close();
  });
  return store;
}
