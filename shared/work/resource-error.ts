import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type ResourceError, ResourceErrorSchema } from "../../proto/gen/spokework/v1/status_pb.js";

type Case = NonNullable<ResourceError["cause"]["case"]>;

/** An error's type as documents, reasons and filters spell it, such as ApplyConflict. */
export type ErrorType = Capitalize<Case>;

export function errorType(error: ResourceError): ErrorType {
  const name = error.cause.case ?? "unavailable";
  return (name.charAt(0).toUpperCase() + name.slice(1)) as ErrorType;
}

export function resourceError(
  message: string,
  cause: MessageInitShape<typeof ResourceErrorSchema>["cause"],
): ResourceError {
  return create(ResourceErrorSchema, { message, cause });
}

const finalTypes: ReadonlySet<ErrorType> = new Set([
  "ApplyConflict",
  "OwnedByOtherWork",
  "Invalid",
  "ImmutableField",
  "SignatureInvalid",
  "ApplyOnceUncertain",
  "AgentTooOld",
  "HookFailed",
] as const);

/** Whether the error lasts until someone changes the work or the object, so that waiting cannot help. */
export function isFinal(error: ResourceError): boolean {
  return finalTypes.has(errorType(error));
}

export function isFinalType(type: string): boolean {
  return finalTypes.has(type as ErrorType);
}
