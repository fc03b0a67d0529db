import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { unseal } from "../../shared/delivery/seal.js";
import { blobKey, resealPart, rotationOfPart } from "./blob-keys.js";
import { sealParts } from "./blob-parts.js";
import { secretsInUse } from "./secret-switch.js";
import { newStoreMetadata } from "./streams.js";

const secretOf = (rotation: number) => ({ secret: randomBytes(32), rotation });
const [first, second, third] = [secretOf(0), secretOf(1), secretOf(2)];
const rotating = { current: second, previous: first };

test("a hub writes with the secret that the store is under", () => {
  expect(secretsInUse(newStoreMetadata(first, 1), rotating)).toEqual({ current: first });
  expect(secretsInUse(newStoreMetadata(second, 1), rotating)).toEqual(rotating);
});

test.each([
  ["waits for keys that it has yet to get", third, "Unavailable", "rotation 2"],
  ["refuses a store under a retired secret", first, "FailedPrecondition", "earlier secret"],
  ["refuses the store of another copy of its keys", secretOf(1), "FailedPrecondition", "another secret"],
])("a hub %s", (_what, stored, code, message) => {
  expect(() => secretsInUse(newStoreMetadata(stored, 1), { current: second })).toThrow(
    expect.objectContaining({ code, message: expect.stringContaining(message) }),
  );
});

test("only a rotated store leaves format 1", () => {
  expect(newStoreMetadata(first, 1)).toEqual({
    format: 1,
    epoch: 1,
    secret: expect.any(String),
    origin: "empty",
  });
  expect(newStoreMetadata(second, 1)).toMatchObject({ format: 2, rotation: 1 });
});

test.each([
  [first, second],
  [second, third],
])("a resealed part is what the new secret would have stored, under a name of its own", (older, newer) => {
  const [from, to, bytes] = [blobKey(older), blobKey(newer), randomBytes(600_000)];
  const parts = [...sealParts(from.key, from.nameOf("ab12"), bytes)];
  const resealed = parts.map((part) => resealPart(part, from, to));
  const opened = ({ name, sealed }: (typeof parts)[number]) => [
    name,
    unseal(to.key, name, sealed)?.toString("hex"),
  ];
  expect(resealed.map(opened)).toEqual([...sealParts(to.key, to.nameOf("ab12"), bytes)].map(opened));
  expect([...parts, ...resealed].map(({ name }) => rotationOfPart(name))).toEqual([
    ...Array(3).fill(older.rotation),
    ...Array(3).fill(newer.rotation),
  ]);
});
