import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import type { Capabilities } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { type JsonObject, stringifyJson } from "../../../shared/base/json.js";
import { apiVersionOf } from "../../../shared/work/api-version.js";
import { aggregatedDiscovery, aggregatedType, type Kind, resourceList } from "./discovery.js";
import type { AnsweredLookup, Lookup } from "./lookup.js";

export interface StandInOptions {
  version: Pick<Capabilities, "version" | "major" | "minor">;
  kinds: readonly Kind[];
  find(lookup: Lookup): Promise<JsonObject[]>;
}

/** A read-only API server on loopback, for one run of Helm. */
export interface StandIn {
  /** Its path is a secret, since Helm sends no token without TLS. Only a private kubeconfig may hold it. */
  url: string;
  lookups: AnsweredLookup[];
  /** Stops it. Throws if `find` did: the render would then rest on a wrong answer. */
  close(): Promise<void>;
}

interface Answer {
  status: number;
  body: JsonObject;
  type?: string;
}

function failure(status: number, reason: string): Answer {
  return { status, body: { apiVersion: "v1", kind: "Status", status: "Failure", reason, code: status } };
}

const notFound = failure(404, "NotFound");

/** `segments` is the path of the request that a lookup sends after it has read `apiVersion`'s kinds. */
function lookupOf(apiVersion: string, segments: string[], kinds: readonly Kind[]): Lookup {
  const prefix = apiVersion.includes("/") ? `apis/${apiVersion}/` : `api/${apiVersion}/`;
  // For a kind that is not listed, Helm asks for /api/NAME.
  if (!segments.join("/").startsWith(prefix)) return { apiVersion, namespace: "", name: segments[1] ?? "" };
  const rest = segments.slice(prefix.split("/").length - 1);
  const [, namespace = ""] = rest[0] === "namespaces" && rest.length > 2 ? rest.splice(0, 2) : [];
  const [resource, name = ""] = rest;
  const kind = kinds.find(
    (candidate) => candidate.resource === resource && apiVersionOf(candidate) === apiVersion,
  );
  return { apiVersion, kind, namespace, name };
}

export async function startStandIn({ version, kinds, find }: StandInOptions): Promise<StandIn> {
  const secret = Buffer.from(`/${randomBytes(24).toString("hex")}/`);
  const lookups: AnsweredLookup[] = [];
  const errors: unknown[] = [];
  // Helm also asks whether each rendered object exists. Only a lookup reads one API version's kinds just before.
  let lookingUp: string | undefined;

  async function answerLookup(lookup: Lookup): Promise<Answer> {
    const found = await find(lookup);
    lookups.push({ ...lookup, found });
    const { apiVersion, kind, name } = lookup;
    const body = name
      ? found[0]
      : kind && { apiVersion, kind: `${kind.kind}List`, metadata: {}, items: found };
    return body ? { status: 200, body } : notFound;
  }

  async function answer({ method, url = "" }: IncomingMessage): Promise<Answer> {
    const given = Buffer.from(url).subarray(0, secret.length);
    if (given.length !== secret.length || !timingSafeEqual(given, secret))
      return failure(401, "Unauthorized");
    if (method !== "GET") return failure(405, "MethodNotAllowed");
    const [path = ""] = url.slice(secret.length).split("?");
    const segments = path.split("/").map((segment) => percentDecoded(segment));

    const apiVersion = lookingUp;
    lookingUp = undefined;
    if (apiVersion !== undefined) return answerLookup(lookupOf(apiVersion, segments, kinds));
    if (path === "version")
      return {
        status: 200,
        body: { gitVersion: version.version, major: version.major, minor: version.minor },
      };
    if (path === "api" || path === "apis") {
      const listed = kinds.filter(({ group }) => (group === "") === (path === "api"));
      return { status: 200, body: aggregatedDiscovery(listed), type: aggregatedType };
    }
    lookingUp = /^(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))$/.exec(path)?.slice(1).join("");
    return lookingUp === undefined ? notFound : { status: 200, body: resourceList(lookingUp, kinds) };
  }

  const server = createServer(async (request, response) => {
    const { status, body, type } = await answer(request).catch((error: unknown) => {
      errors.push(error);
      return failure(500, "InternalError");
    });
    response.writeHead(status, { "content-type": type ?? "application/json" }).end(stringifyJson(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${secret.subarray(0, -1)}`,
    lookups,
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
      if (errors.length > 0) throw errors[0];
    },
  };
}
