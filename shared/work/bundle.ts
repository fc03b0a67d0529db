import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzipSync, gzip, gzipSync } from "node:zlib";
import { fromBinary, toBinary, toJson } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { messageOf, SpokeworkError } from "../base/errors.js";
import { canonicalJson } from "../base/json.js";
import { limits, pastLimit } from "./limits.js";

/** Below this, the trip to the thread pool costs more than compressing. */
const inlineBytes = 64 * 1024;

/** The content digest of a normalised spec. It does not depend on how protobuf or gzip encode the spec. */
export function specDigest(spec: WorkSpec): string {
  const options = toJson(WorkSpecSchema, { ...spec, workload: undefined, team: undefined });
  const hash = createHash("sha256").update(canonicalJson(options));
  for (const manifest of spec.workload?.manifests ?? [])
    hash.update(`\n${manifest.length}:`).update(manifest);
  return hash.digest("hex");
}

/** Encodes a spec as a bundle, the gzipped form in which it is stored and delivered. */
export async function packBundle(spec: WorkSpec): Promise<Uint8Array> {
  const bytes = toBinary(WorkSpecSchema, { ...spec, team: undefined });
  return bytes.length < inlineBytes ? gzipSync(bytes) : promisify(gzip)(bytes);
}

export function unpackBundle(bundle: Uint8Array): WorkSpec {
  try {
    const bytes = gunzipSync(bundle, { maxOutputLength: limits.messageBytes });
    checkEntries(bytes);
    // The manifests are views of these bytes, and a small result of zlib is a view of a 16 KiB buffer.
    return fromBinary(WorkSpecSchema, bytes.length < bytes.buffer.byteLength ? new Uint8Array(bytes) : bytes);
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
    const cause = tooLarge ? "it expands past the limit of a work, 32 MiB" : messageOf(error);
    throw new SpokeworkError("DataLoss", `the bundle cannot be read: ${cause}`);
  }
}

/**
 * Enforces the limits on objects and options before decoding. A limit on bytes is not enough, because a
 * two-byte entry can decode to an object of a hundred bytes.
 */
function checkEntries(bytes: Uint8Array): void {
  const spec = new BinaryReader(bytes);
  let manifests = 0;
  let workloadBytes = 0;
  while (spec.pos < spec.len) {
    const start = spec.pos;
    const [number, type] = spec.tag();
    if (number !== WorkSpecSchema.field.workload.number) spec.skip(type, number);
    else {
      for (const workload = new BinaryReader(spec.bytes()); workload.pos < workload.len; ) {
        workload.skip(workload.tag()[1]);
        if (++manifests > limits.workObjects) throw new Error(pastLimit.workObjects);
      }
      workloadBytes += spec.pos - start;
    }
    if (spec.pos - workloadBytes > limits.optionBytes) throw new Error(pastLimit.optionBytes);
  }
}
