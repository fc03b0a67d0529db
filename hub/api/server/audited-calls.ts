import type { DescMethod } from "@bufbuild/protobuf";
import { FleetService } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { Variants } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { WorkService } from "../../../proto/gen/spokework/v1/work_pb.js";
import type { Audit, AuditChange } from "../../audit/audit-log.js";
import { type CallContext, type Service, teamOfCaller } from "../../model/call-context.js";
import { accessRule } from "./access-rules.js";

type Fields = Record<string, unknown>;

/** The only parts of a request that are recorded. None can hold a manifest. */
const recorded = [
  "reason",
  "orphan",
  "forceConflicts",
  "rerun",
  "toGeneration",
  "allowRemoval",
  "adopt",
  "showSecrets",
  "labels",
  "set",
  "remove",
  "role",
  "ttl",
  "release",
  "object",
  "allClusters",
  "clusters",
  "takeOver",
  "revision",
  "prune",
];

const withoutTypeName = (key: string, value: unknown): unknown => (key === "$typeName" ? undefined : value);

interface Reply {
  outcome?: string;
  work?: { generation?: number; team?: string };
  workSet?: { generation?: number; team?: string };
  credential?: { claims?: { id: string; name: string; role: string } };
  stored?: Variants[];
}

/** Pipelines repeat applies that change nothing, and their entries would push all others out. */
const applies: DescMethod[] = [WorkService.method.applyWork, FleetService.method.applyWorkSet];

function changeOf(
  method: DescMethod,
  request: Fields,
  reply: Reply,
  { caller, peer }: CallContext,
): AuditChange {
  const { generation, team: owner } = reply.work ?? reply.workSet ?? {};
  const team = owner || teamOfCaller(caller) || request.team;
  const claims = reply.credential?.claims;
  // Until there is a reply, only the request names the credential.
  const target = request.target as { case?: string; value?: string } | undefined;
  const id = claims?.id ?? request.id ?? (target?.case === "id" ? target.value : "");
  const input = request.input as Fields | undefined;
  const member = request.member as { applySet: string } | undefined;
  const given = recorded
    .map((field) => [field, JSON.stringify(request[field] || input?.[field] || null, withoutTypeName)])
    .filter(([, value]) => !["null", "{}", "[]"].includes(value ?? ""));
  const name = String(claims?.name || request.name || "");
  const aboutCluster = method.name.endsWith("Cluster") || claims?.role === "agent";
  return {
    author: caller.name,
    credential: caller.claims?.id,
    peer,
    action: method.name,
    cluster: String(
      request.cluster ?? (target?.case === "cluster" ? target.value : aboutCluster ? name : ""),
    ),
    name: aboutCluster ? "" : name,
    detail: [
      reply.outcome,
      generation && `generation=${generation}`,
      id && `id=${id}`,
      team && `team=${team}`,
      member && `applyset=${member.applySet}`,
      ...given.map((pair) => pair.join("=")),
    ]
      .filter(Boolean)
      .join(" "),
  };
}

/** Records each change, each read of a cluster's objects and each disclosure of Secret values. */
export function withAudit({ descriptor, handlers }: Service, audit: Audit): Service {
  function learnsSecret({ caller }: CallContext, variants: readonly Variants[]): boolean {
    const manifests = variants.flatMap((each) => each.manifests);
    return audit.seenSecrets.add(caller.claims?.id ?? "", manifests);
  }

  const wrapped = descriptor.methods.map((method) => {
    const handler = handlers[method.localName] as (request: Fields, context: CallContext) => unknown;
    const { audited } = accessRule(method);

    function change(request: Fields, context: CallContext): Promise<Reply> {
      return audit.track(
        async (begin) => {
          context.willWrite = () => begin(changeOf(method, request, {}, context));
          if (!applies.includes(method)) context.willWrite();
          const reply = (await handler(request, context)) as Reply;
          if (request.variants) learnsSecret(context, [request.variants as Variants]);
          return reply;
        },
        (reply) => (reply.outcome === "unchanged" ? undefined : changeOf(method, request, reply, context)),
      );
    }

    async function unary(request: Fields, context: CallContext): Promise<Reply> {
      if (audited === "change" && !request.validateOnly) return change(request, context);
      if (audited === "read") await audit.record(changeOf(method, request, {}, context));
      const reply = (await handler(request, context)) as Reply;
      if (request.showSecrets || (reply.stored && learnsSecret(context, reply.stored)))
        await audit.record(changeOf(method, request, reply, context));
      return reply;
    }

    async function* stream(request: Fields, context: CallContext): AsyncIterable<object> {
      await audit.record(changeOf(method, request, {}, context));
      yield* handler(request, context) as AsyncIterable<object>;
    }

    return [method.localName, method.methodKind === "unary" ? unary : audited ? stream : handler];
  });
  return { descriptor, handlers: Object.fromEntries(wrapped) };
}
