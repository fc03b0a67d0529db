import { type ApplySetRecord, ApplySetRecordSchema } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import type { Audit } from "../audit/audit-log.js";
import type { Fleet } from "../fleet/controller/controller.js";
import type { Table } from "../store/table.js";

export interface ApplySets {
  fleet: Fleet;
  records: Table<ApplySetRecord>;
  audit: Audit;
}

export function openApplySets(fleet: Fleet, audit: Audit): ApplySets {
  return { fleet, audit, records: fleet.state.store.table("applysets", ApplySetRecordSchema) };
}

export function existingSet(name: string, record: ApplySetRecord | undefined): ApplySetRecord {
  if (!record) throw new SpokeworkError("NotFound", `there is no applyset ${name}`);
  return record;
}

/** The set's record, unless another run has begun since this one. */
export function requireRun({ records }: ApplySets, name: string, run: bigint): ApplySetRecord {
  const record = records.get(name);
  if (run && record?.run === run) return record;
  throw new SpokeworkError("Aborted", `another run of applyset ${name} has begun`);
}
