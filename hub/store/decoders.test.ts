import { randomBytes } from "node:crypto";
import fc from "fast-check";
import type { StreamInfo } from "nats";
import { expect, test } from "vitest";
import { SpokeworkError } from "../../shared/base/errors.js";
import { mutated } from "../../shared/base/mutation.fixture.js";
import { recordCodec } from "./record-codec.js";
import {
  configWithMetadata,
  keyOfToken,
  newStoreMetadata,
  storeMetadataOf,
  subjectToken,
} from "./streams.js";

const secret = randomBytes(32);
const runs = { seed: 7, numRuns: 2000 };

test("a record that is changed in any way, or moved, is not read", () => {
  const codec = recordCodec(secret);
  const message = codec.encode("works", "a/web", Buffer.from("some record"));
  const property = fc.property(mutated(message), (bytes) => {
    expect(codec.decode("works", "a/web", bytes) !== undefined).toBe(bytes.equals(message));
  });
  fc.assert(property, runs);
  expect([codec.decode("works", "b/web", message), codec.decode("statuses", "a/web", message)]).toEqual([
    undefined,
    undefined,
  ]);
});

test("any key is one token of a subject and reads back, and any token can be read", () => {
  const property = fc.property(fc.oneof(fc.string(), fc.string({ unit: "grapheme" })), (text) => {
    expect(subjectToken(text)).toMatch(/^[^\s.*>]+$/);
    expect(keyOfToken(subjectToken(text))).toBe(text);
    keyOfToken(`%${text}`);
  });
  fc.assert(property, runs);
});

test("a damaged label is refused in one line, or is still a label", () => {
  const { description } = configWithMetadata(newStoreMetadata({ secret, rotation: 0 }, 1_700_000_000_000));
  const property = fc.property(mutated(Buffer.from(description!)), (bytes) => {
    try {
      const label = storeMetadataOf({ config: { description: bytes.toString() } } as StreamInfo);
      expect([Number.isSafeInteger(label.epoch), typeof label.secret]).toEqual([true, "string"]);
    } catch (error) {
      if (!(error instanceof SpokeworkError)) throw error;
    }
  });
  fc.assert(property, runs);
});
