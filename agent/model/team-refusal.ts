import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { resourceError } from "../../shared/work/resource-error.js";

/** The error of an object that the work's team may neither read nor write. */
export function teamRefusal(message: string): ResourceError {
  return resourceError(message, { case: "forbidden", value: { refusedBy: "Team" } });
}

export function isTeamRefusal(error: ResourceError | undefined): boolean {
  return error?.cause.case === "forbidden" && error.cause.value.refusedBy === "Team";
}
