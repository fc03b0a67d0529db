import { gunzipSync, gzipSync } from "node:zlib";
import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import {
  type Ledger,
  LedgerSchema,
  type WorkState,
  WorkStateSchema,
} from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { haveTooManyFields } from "../../shared/grpc/field-limit.js";
import { limits } from "../../shared/work/limits.js";
import { fitName } from "../kube/digest.js";
import type { Parts } from "./secret-format.js";
import { stateOf, type Work } from "./work.js";

export const ledgerRecord = "spokework-ledger";
const workPrefix = "spokework-work-";

export function workRecord(work: string): string {
  return fitName(workPrefix + work, 253);
}

export function isWorkRecord(record: string): boolean {
  return record.startsWith(workPrefix);
}

function encode<Schema extends DescMessage>(schema: Schema, message: MessageShape<Schema>): Uint8Array {
  // A copy, as a group keeps it, and a small result of zlib is a view of a 16 KiB buffer.
  return new Uint8Array(gzipSync(toBinary(schema, message), { level: 1 }));
}

/** Undefined for a part that is missing or damaged, which the agent treats as lost. */
function decode<Schema extends DescMessage>(
  schema: Schema,
  bytes: Uint8Array | undefined,
): MessageShape<Schema> | undefined {
  try {
    const plain = bytes && gunzipSync(bytes, { maxOutputLength: limits.messageBytes });
    return plain && !haveTooManyFields(schema, [plain]) ? fromBinary(schema, plain) : undefined;
  } catch {
    return undefined;
  }
}

export function encodeWork(work: Work): Parts {
  const { head, enforced, waiting } = work.desired;
  return {
    state: encode(WorkStateSchema, stateOf(work)),
    // An agent from before teams must not find a team's bundle: it would apply all of it.
    ...(enforced && { [head.team ? "teamBundle" : "bundle"]: enforced.bundle }),
    ...(waiting && { waiting: waiting.bundle }),
  };
}

/** A Secret that was copied under another name is not that work's state. */
export function decodeWork(record: string, parts: Parts): WorkState | undefined {
  const state = isWorkRecord(record) ? decode(WorkStateSchema, parts.state) : undefined;
  return state?.head && workRecord(state.head.name) === record ? state : undefined;
}

export function encodeLedger(ledger: Ledger): Parts {
  return { ledger: encode(LedgerSchema, ledger) };
}

export function decodeLedger(parts: Parts | undefined): Ledger | undefined {
  return decode(LedgerSchema, parts?.ledger);
}
