import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { connect, createServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { digestKeys } from "../store/keyed-digests.js";
import { descendsFrom, issuerOf, keyringAt, previousKeys, storeKeysOf } from "./keyring.js";
import { keysFolder } from "./keys.fixture.js";
import { type HubKeys, initKeys, keyringFile, loadKeys } from "./keys.js";
import { finishRotation, startRotation } from "./rotate-keys.js";

const read = (dir: string, name: string): string => readFileSync(join(dir, name), "utf8");

test("a rotation keeps the previous keys until it is finished, and then only their public half and secret", async () => {
  const dir = keysFolder();
  const first = await initKeys(dir);
  const started = await startRotation(dir);
  expect([started.rotation, started.ca === first.ca, started.secret.equals(first.secret)]).toEqual([
    1,
    false,
    false,
  ]);
  expect(keyringAt(started, 0)).toEqual(first);
  expect(read(dir, "ca.crt")).toBe(started.ca + first.ca);
  expect(statSync(join(dir, keyringFile)).mode & 0o777).toBe(0o600);
  expect(await startRotation(dir)).toEqual(started);

  const finished = await finishRotation(dir);
  expect(previousKeys(finished)).toBeUndefined();
  expect(finished).toMatchObject({
    ca: started.ca,
    secret: started.secret,
    earlier: [{ secret: first.secret }],
  });
  expect(read(dir, "ca.crt")).toBe(started.ca);
  const everything = readdirSync(dir).map((name) => read(dir, name));
  expect(everything.join()).not.toContain(first.caKey.split("\n")[1]);
  expect(await initKeys(dir)).toEqual(finished);
});

test.each([[[keyringFile]], [[keyringFile, "ca.crt", "nats.key"]]])(
  "a start that has written only %s is completed by the next, with the same keys",
  async (written) => {
    const [dir, whole] = [keysFolder(), keysFolder()];
    await initKeys(dir, ["nats.example.com"]);
    cpSync(dir, whole, { recursive: true });
    const started = await startRotation(whole);
    for (const name of written) cpSync(join(whole, name), join(dir, name));
    expect(await startRotation(dir)).toEqual(started);
    const certificate = new X509Certificate(read(dir, "nats.crt"));
    expect(issuerOf(started, certificate)?.rotation).toBe(1);
    expect(certificate.checkHost("nats.example.com")).toBeDefined();
    expect(await isTrusted(dir, started.ca)).toBe(true);
  },
);

/** Whether a TLS client that trusts only `ca` accepts a server with the folder's NATS certificate. */
async function isTrusted(dir: string, ca: string): Promise<boolean> {
  const server = createServer({ cert: read(dir, "nats.crt"), key: read(dir, "nats.key") }, (socket) =>
    socket.end(),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const client = connect({ host: "127.0.0.1", port, ca, rejectUnauthorized: false });
  await once(client, "secureConnect");
  client.end().resume();
  return client.authorized;
}

test("a client that trusts any earlier CA accepts the newest, and not the other way round", async () => {
  const [dir, old] = [keysFolder(), keysFolder()];
  const authorities = [(await initKeys(dir)).ca];
  cpSync(dir, old, { recursive: true });
  for (let i = 0; i < 3; i++) {
    await startRotation(dir);
    authorities.push((await finishRotation(dir)).ca);
  }
  for (const ca of authorities) expect(await isTrusted(dir, ca)).toBe(true);
  expect(await isTrusted(dir, (await initKeys(keysFolder())).ca)).toBe(false);
  expect(await isTrusted(old, authorities[1]!)).toBe(false);
  expect(read(dir, "nats.key")).not.toBe(read(old, "nats.key"));
});

test("a running hub takes only keys that go on from its own", async () => {
  const [dir, copy] = [keysFolder(), keysFolder()];
  const states = [await initKeys(dir)];
  cpSync(dir, copy, { recursive: true });
  for (const step of [startRotation, finishRotation, startRotation]) states.push(await step(dir));
  for (const [from, current] of states.entries())
    expect(states.map((next) => descendsFrom(next, current))).toEqual(states.map((_, to) => to >= from));
  expect(descendsFrom(await startRotation(copy), states[1]!)).toBe(false);
});

test("digests in replies get a new key, and the marks on clusters keep theirs", async () => {
  const dir = keysFolder();
  const digestsOf = (keys: HubKeys) => digestKeys(keys.secret, storeKeysOf(keys).firstSecret ?? keys.secret);
  const before = digestsOf(await initKeys(dir));
  for (const step of [startRotation, finishRotation, startRotation]) await step(dir);
  const after = digestsOf(await loadKeys(dir));
  expect(after.markKey).toEqual(before.markKey);
  expect(after.keyed("digest")).not.toBe(before.keyed("digest"));
});

test.each<[string, (file: any) => unknown, string]>([
  ["a newer format", (file) => ({ ...file, format: 2 }), "format 2"],
  ["no keys", (file) => ({ ...file, keys: [] }), "damaged"],
  [
    "the wrong private key",
    (file) => ({ ...file, keys: [{ ...file.keys[0], caKey: file.keys[1].caKey }] }),
    "damaged",
  ],
  ["a short secret", (file) => ({ ...file, keys: [{ ...file.keys[0], secret: "s" }] }), "damaged"],
  ["no cross-certificate", (file) => ({ ...file, keys: [file.keys[0], file.keys[0]] }), "damaged"],
])("a keyring with %s is refused by name", async (_what, change, message) => {
  const dir = keysFolder();
  await initKeys(dir);
  await startRotation(dir);
  writeFileSync(join(dir, keyringFile), JSON.stringify(change(JSON.parse(read(dir, keyringFile)))));
  await expect(loadKeys(dir)).rejects.toThrow(new RegExp(`keyring.json: .*${message}`));
});
