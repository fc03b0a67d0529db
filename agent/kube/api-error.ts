import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { type Json, type JsonObject, listAt, textAt } from "../../shared/base/json.js";
import { scrubText } from "../../shared/secrets/scrub.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { resourceError } from "../../shared/work/resource-error.js";
import { type Address, isNamespace } from "./address.js";
import { type KubeResponse, noAnswer, statusMessage } from "./response.js";

export interface Conflict {
  field: string;
  manager: string;
}

const maxMessageLength = 1000;
const maxFields = 20;
/** The server answers these with 500, although the manifest is at fault and a retry cannot help. */
const badManifest =
  /failed to create typed patch object|failed to convert new object|request is too large|larger than max/;
const immutable =
  /immutable|may not (change|be (changed|updated))|cannot (change|be (changed|updated))|updates to \w+ (spec for fields other|are forbidden)|self == oldSelf/i;
const deniedBy = /admission webhook "([^"]+)" denied|ValidatingAdmissionPolicy '([^']+)'/;

function causesOf({ body }: KubeResponse): Json[] {
  return listAt(body, "details", "causes");
}

/** Whether an admission webhook or policy refused the request, or a webhook could not be called. */
function stoppedInAdmission(message: string): boolean {
  return deniedBy.test(message) || message.includes("failed calling webhook");
}

/** The fields of an apply that other managers own. A 409 over a UID or resourceVersion has none. */
export function conflictsOf(response: KubeResponse): Conflict[] {
  return causesOf(response)
    .filter((cause) => textAt(cause, "reason") === "FieldManagerConflict")
    .map((cause) => {
      const quoted = /"((?:[^"\\]|\\.)*)"/.exec(textAt(cause, "message"))?.[1] ?? "";
      return { field: textAt(cause, "field"), manager: quoted.replace(/\\(["\\])/g, "$1") };
    });
}

/** Whether the object is no longer the one that the request was planned on. */
export function isStale(response: KubeResponse): boolean {
  if (deniedBy.test(statusMessage(response))) return false;
  return response.code === 409 || invalidFields(response).includes("metadata.uid");
}

/** Whether this object does not exist. A 404 can also mean that its kind or its namespace does not. */
export function isAbsent(response: KubeResponse, address: Address): boolean {
  return response.code === 404 && textAt(response.body, "details", "name") === address.name;
}

/** Whether a write that failed is known to have changed nothing. */
export function wasRefused(response: KubeResponse): boolean {
  if (response.code < 500) return response.code !== noAnswer.unanswered && response.code !== 408;
  const message = statusMessage(response);
  return badManifest.test(message) || stoppedInAdmission(message);
}

/** Whether admission or RBAC refused a valid write, or a webhook kept it waiting until the server gave up. */
export function isRefusedByPolicy(response: KubeResponse): boolean {
  const { code } = response;
  const message = statusMessage(response);
  const timedOut = code === 504 && message.includes("request did not complete within");
  return code === 403 || timedOut || stoppedInAdmission(message);
}

export function invalidFields(response: KubeResponse): string[] {
  if (response.code !== 422) return [];
  return causesOf(response).map((cause) => textAt(cause, "field"));
}

/** Reads only the causes: the message also has the name of the object, which might contain "immutable". */
export function isImmutable(response: KubeResponse): boolean {
  return causesOf(response).some((cause) => immutable.test(textAt(cause, "message")));
}

export function unavailable(cause: string): ResourceError {
  return resourceError(cause, { case: "unavailable", value: { cause } });
}

export function invalid(field: string, cause: string): ResourceError {
  return resourceError(field ? `${field}: ${cause}` : cause, {
    case: "invalid",
    value: { fields: [{ field, cause }] },
  });
}

export function kindNotServed(address: Pick<Address, "group" | "version" | "kind">): ResourceError {
  const value = { apiVersion: apiVersionOf(address), kind: address.kind };
  return resourceError(`the cluster does not serve ${value.kind} in ${value.apiVersion}`, {
    case: "kindNotServed",
    value,
  });
}

/** A failed response as a typed error, with the Secret values in `objects` removed from the server's text. */
export function apiError(
  response: KubeResponse,
  address: Address,
  objects: (JsonObject | undefined)[] = [],
): ResourceError {
  const { code, body } = response;
  const clean = (text: string): string => scrubText(text, objects).slice(0, maxMessageLength).toWellFormed();
  const raw = statusMessage(response) || `HTTP ${code}`;
  const message = clean(raw);
  const causes = causesOf(response);
  const { resource, namespace } = address;

  const denial = deniedBy.exec(raw);
  if (denial) {
    return resourceError(message, {
      case: "admissionDenied",
      value: { refusedBy: denial[1] ?? denial[2], resource },
    });
  }
  const terminating = causes.some((cause) => textAt(cause, "reason") === "NamespaceTerminating");
  if (
    terminating ||
    (code === 404 && textAt(body, "details", "kind") === "namespaces" && !isNamespace(address))
  ) {
    const text = `the namespace ${namespace} ${terminating ? "is terminating" : "does not exist"}`;
    return resourceError(text, { case: "namespaceUnavailable", value: { namespace, terminating } });
  }
  if (code === 404 && textAt(body, "details", "name"))
    return unavailable(`something that it refers to is missing: ${message}`);
  if (code === 404 || raw.includes("custom resource definition is terminating"))
    return kindNotServed(address);
  if (code === 403) {
    const rbac = /[Uu]ser "([^"]*)" (?:cannot (\w+) resource "([^"]*)"|.*is attempting to grant)/s.exec(raw);
    if (!rbac) {
      const refusedBy = /PodSecurity|quota/.exec(raw)?.[0].replace("quota", "ResourceQuota") ?? "admission";
      return resourceError(message, { case: "admissionDenied", value: { refusedBy, resource } });
    }
    const value = {
      refusedBy: "RBAC",
      user: rbac[1],
      verb: rbac[2] ?? "escalate",
      resource: rbac[3] ?? resource,
    };
    return resourceError(message, { case: "forbidden", value });
  }
  if ([400, 405, 413, 415, 422].includes(code) || badManifest.test(raw)) {
    const fields = causes.slice(0, maxFields).map((cause) => ({
      field: clean(textAt(cause, "field")),
      cause: clean(textAt(cause, "message")),
    }));
    if (fields.length === 0) {
      const [, field = "", cause = message] = /\):\s+(?:errors:\s+)?(\.\S*): (.*)/.exec(message) ?? [];
      fields.push({ field, cause });
    }
    return resourceError(message, { case: "invalid", value: { fields } });
  }
  return unavailable(message);
}
