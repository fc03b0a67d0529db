import { create } from "@bufbuild/protobuf";
import {
  type ApplySet,
  type ApplySetInput,
  type ApplySetRecord,
  ApplySetSchema,
  type PlanApplySetResponse,
  PlanApplySetResponseSchema,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { isOverridden } from "../../shared/work/document-ref.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { membersOf } from "./members.js";
import { isHeld, type Plan } from "./plan.js";
import { holdOf, isIdle } from "./steps.js";

export function applySetView(fleet: Fleet, record: ApplySetRecord, withMembers = false): ApplySet {
  const { name, createdAt, appliedAt, appliedBy, lastError, team } = record;
  const { epoch } = fleet.state.store;
  const members = membersOf(fleet, name).filter(({ deleted }) => !deleted);
  return create(ApplySetSchema, {
    ...{ name, createdAt, appliedAt, appliedBy, lastError, team },
    uri: record.appliedUri,
    revision: record.appliedRevision,
    unfinishedRevision: record.unfinished ? record.revision : "",
    held: holdOf(record, epoch),
    restored: record.epoch !== 0n && record.epoch !== epoch,
    memberCount: members.length,
    overriddenCount: members.filter(({ pinned }) => isOverridden(pinned)).length,
    members: (withMembers ? members : []).map(({ document, generation, pinned, paused }) => ({
      ...{ document, generation, pinned, paused },
    })),
  });
}

export function planView(record: ApplySetRecord, input: ApplySetInput, plan: Plan): PlanApplySetResponse {
  const { revision, older, unrelated, storeLost, documents, released } = plan;
  return create(PlanApplySetResponseSchema, {
    ...{ revision, older, unrelated, storeLost, documents, released },
    removals: plan.removals.map((each) =>
      isHeld(each, input.allowRemoval) ? each : { ...each, heldBecause: "" },
    ),
    idle: isIdle(record, input, plan),
  });
}
