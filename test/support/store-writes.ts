import { auditStream, blobStream, recordStream } from "../../hub/store/streams.js";
import type { TestEnvironment } from "./environment.js";
import { withJetStream } from "./jetstream.js";

/** Rises with every write of a blob, an audit entry, an apply set or a work. Agents' presence and statuses do not count. */
export function operatorWrites(env: TestEnvironment): Promise<number> {
  return withJetStream(env, async ({ streams }) => {
    let position = 0;
    for (const name of [blobStream, auditStream]) position += (await streams.info(name)).state.last_seq;
    for (const table of ["applysets", "works"])
      position += (await streams.getMessage(recordStream, { last_by_subj: `*.*.*.${table}.>` })).seq;
    return position;
  });
}
