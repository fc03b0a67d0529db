import { gzipSync } from "node:zlib";
import { create, toBinary } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LedgerSchema, WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { mutated } from "../../shared/base/mutation.fixture.js";
import { shortDigest } from "../kube/digest.js";
import { decodeLedger, decodeWork, encodeWork, workRecord } from "./records.js";
import { decodeRecords, newGroupName, type RecordCopy } from "./secret-format.js";
import { createWork } from "./work.js";

const record = workRecord("web");
const state = toBinary(
  WorkStateSchema,
  create(WorkStateSchema, {
    head: { name: "web", generation: 3, specStamp: { epoch: 1n, revision: 2n }, pause: { by: "me" } },
    inventory: [
      { resourceMeta: { kind: "Job", name: "migrate" }, uid: "u", lastApply: { manifestDigest: "d" } },
    ],
    appliedOnce: [{ digest: "d", outcome: [{ type: "Ready" }] }],
  }),
);
const ledger = toBinary(
  LedgerSchema,
  create(LedgerSchema, { gone: [{ name: "old" }], policy: { labels: { a: "b" } } }),
);
const base64 = (bytes: Uint8Array | string): string => Buffer.from(bytes).toString("base64");
const contentOf = ({ parts, chunks }: RecordCopy) => [parts, chunks];
const runs = { seed: 7, numRuns: 2000 };

test("a Secret that is damaged anywhere gives the part that was stored, no part, or the name of a newer format", () => {
  const part = gzipSync(state);
  const data = { format: Buffer.from("1"), index: Buffer.from(`state ${shortDigest(part)} 0`), state: part };
  const damage = fc.oneof(
    ...Object.entries(data).map(([key, bytes]) => mutated(bytes).map((next) => ({ [key]: next }))),
  );
  const property = fc.property(damage, (changed) => {
    const secret = {
      data: Object.fromEntries(
        Object.entries({ ...data, ...changed }).map(([key, bytes]) => [key, base64(bytes)]),
      ),
    };
    try {
      for (const bytes of Object.values(decodeRecords(new Map([[record, secret]]))[0]!.parts))
        expect(bytes).toEqual(part);
    } catch (error) {
      if (!(error instanceof SpokeworkError && /has state format \d+/.test(error.message))) throw error;
    }
  });
  fc.assert(property, runs);
});

test("a Secret of any shape is read without a crash", () => {
  const data = fc.dictionary(fc.constantFrom("index", "state", "chunk", "0.name"), fc.jsonValue());
  const property = fc.property(fc.oneof(fc.jsonValue(), data), (found) => {
    expect(decodeRecords(new Map([[record, { data: found as any }]])).map(contentOf)).toEqual([[{}, []]]);
    expect(decodeRecords(new Map([[newGroupName(), { data: found as any }]]))).toEqual([]);
  });
  fc.assert(property, runs);
});

test("damage under a matching digest gives no state, or one of this work that can be stored again", () => {
  const parts = fc.oneof(
    mutated(state).map((bytes) => gzipSync(bytes)),
    mutated(gzipSync(state)),
  );
  const property = fc.property(parts, (part) => {
    const found = decodeWork(record, { state: part });
    if (found) expect(decodeWork(record, encodeWork(createWork("web", found)))?.head?.name).toBe("web");
  });
  fc.assert(property, runs);
  fc.assert(
    fc.property(mutated(ledger), (bytes) => void decodeLedger({ ledger: gzipSync(bytes) })),
    runs,
  );
});

test("a small part that would decode to gigabytes counts as damaged", () => {
  const emptyEntries = gzipSync(Buffer.alloc(40 * 1024 * 1024, Buffer.of(0x12, 0)));
  expect(decodeWork(record, { state: emptyEntries })).toBeUndefined();
  expect(decodeLedger({ ledger: emptyEntries })).toBeUndefined();
});

test("an index that names millions of chunks is not followed", () => {
  const lines = Array.from({ length: 40_000 }, (_, part) => `p${part} ab 999`);
  const secrets = new Map([[record, { data: { index: base64(lines.join("\n")) } }]]);
  expect(decodeRecords(secrets).map(contentOf)).toEqual([[{}, []]]);
});
