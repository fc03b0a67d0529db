import type { ResourceError, ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { errorType } from "../../shared/work/resource-error.js";

export class UnknownClusterError extends SpokeworkError {
  constructor(readonly cluster: string) {
    super("NotFound", `the hub knows no cluster ${JSON.stringify(cluster)}`);
  }
}

/** What was waited for can no longer happen, because a later write replaced it. */
export class SupersededError extends SpokeworkError {
  constructor(message: string) {
    super("Aborted", message);
  }
}

export class WaitTimeoutError extends SpokeworkError {
  constructor(
    message: string,
    /** The work as last seen, where a work was waited for. */
    readonly work?: Work,
  ) {
    super("DeadlineExceeded", message);
  }
}

/** One typed error in a work's status. */
export interface Failure {
  object?: ResourceMeta;
  error: ResourceError;
}

/** A typed error of one work. Each case of `ResourceError` has its subclass. */
export abstract class WorkError extends SpokeworkError {
  /** Absent where the error is about the work as a whole. */
  readonly object: ResourceMeta | undefined;

  constructor(
    readonly work: Work,
    failure: Failure,
  ) {
    const place = failure.object ? `${objectName(failure.object)}: ` : "";
    super(
      "FailedPrecondition",
      `work ${work.name} on ${work.cluster}: ${place}${errorType(failure.error)}: ${failure.error.message}`,
    );
    this.object = failure.object;
  }
}

type Cause = ResourceError["cause"];
type Case = NonNullable<Cause["case"]>;
type Detail<C extends Case> = Omit<Extract<Cause, { case: C }>["value"], "$typeName" | "$unknown">;

/** A base class whose instances have the fields of one case, as the proto defines them. */
function carrying<C extends Case>(): new (work: Work, failure: Failure) => WorkError & Readonly<Detail<C>> {
  return class extends WorkError {
    constructor(work: Work, failure: Failure) {
      super(work, failure);
      const { $typeName: _type, $unknown: _unknown, ...detail } = failure.error.cause.value ?? {};
      Object.assign(this, detail);
    }
  } as never;
}

export class ApplyConflictError extends carrying<"applyConflict">() {
  get fields(): string[] {
    return [...new Set(this.conflicts.map(({ field }) => field))];
  }

  get managers(): string[] {
    return [...new Set(this.conflicts.map(({ manager }) => manager))];
  }
}

/** Its `work` is the work that failed, so the one in the way is `otherWork`. */
export class OwnedByOtherWorkError extends WorkError {
  readonly otherWork: string;
  readonly fields: string[];

  constructor(work: Work, failure: Failure) {
    super(work, failure);
    const detail = failure.error.cause.value as Detail<"ownedByOtherWork">;
    this.otherWork = detail.work;
    this.fields = detail.fields;
  }
}

export class InvalidError extends carrying<"invalid">() {}
export class ImmutableFieldError extends carrying<"immutableField">() {}
export class ForbiddenError extends carrying<"forbidden">() {}
export class AdmissionDeniedError extends carrying<"admissionDenied">() {}
export class KindNotServedError extends carrying<"kindNotServed">() {}
export class NamespaceUnavailableError extends carrying<"namespaceUnavailable">() {}
export class DeleteBlockedError extends carrying<"deleteBlocked">() {}
export class SignatureInvalidError extends carrying<"signatureInvalid">() {}
export class ApplyOnceUncertainError extends carrying<"applyOnceUncertain">() {}
export class AgentTooOldError extends carrying<"agentTooOld">() {}
export class HookFailedError extends carrying<"hookFailed">() {}
export class UnavailableError extends carrying<"unavailable">() {}

const errorClasses: Record<Case, new (work: Work, failure: Failure) => WorkError> = {
  applyConflict: ApplyConflictError,
  ownedByOtherWork: OwnedByOtherWorkError,
  invalid: InvalidError,
  immutableField: ImmutableFieldError,
  forbidden: ForbiddenError,
  admissionDenied: AdmissionDeniedError,
  kindNotServed: KindNotServedError,
  namespaceUnavailable: NamespaceUnavailableError,
  deleteBlocked: DeleteBlockedError,
  signatureInvalid: SignatureInvalidError,
  applyOnceUncertain: ApplyOnceUncertainError,
  agentTooOld: AgentTooOldError,
  hookFailed: HookFailedError,
  unavailable: UnavailableError,
};

export function failuresOf(work: Work): Failure[] {
  const ofObjects = (work.status?.resourceStatus?.manifests ?? []).flatMap(({ resourceMeta, error }) =>
    error ? [{ object: resourceMeta, error }] : [],
  );
  return work.status?.error ? [{ error: work.status.error }, ...ofObjects] : ofObjects;
}

export function workError(work: Work, failure: Failure): WorkError {
  return new errorClasses[failure.error.cause.case ?? "unavailable"](work, failure);
}

/** Every typed error in a work's status: its own first, then those of its objects. */
export function errorsOf(work: Work): WorkError[] {
  return failuresOf(work).map((failure) => workError(work, failure));
}

/** Such as `Deployment shop/web`. */
export function objectName({
  kind,
  namespace,
  name,
}: Pick<ResourceMeta, "kind" | "namespace" | "name">): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}
