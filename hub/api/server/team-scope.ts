import type { DescMethod, Message } from "@bufbuild/protobuf";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import type { ApplySets } from "../../applysets/apply-sets.js";
import { presentTeamOf } from "../../index/work-state.js";
import { type CallContext, type Caller, type Service, teamOfCaller } from "../../model/call-context.js";
import { Refusal } from "../../model/refusal.js";
import { requireTeamCluster } from "../../teams/admission.js";
import { type Subject, type TeamRule, teamRule } from "./team-rules.js";

/** The team that the subject belongs to, "" for none; undefined if its name is free. */
function ownerOf({ fleet, records }: ApplySets, subject: Subject): string | undefined {
  const { kind, cluster = "", name, mayBeNew } = subject;
  if (kind === "team") return name;
  if (kind === "applyset") return records.get(name)?.team;
  const workSet = fleet.workSets.get(name);
  const ofWorkSet = workSet?.goneAt ? undefined : workSet?.team;
  if (kind === "workset") return ofWorkSet;
  const ofWork = presentTeamOf(fleet.state.index.work(cluster, name), fleet.state.store.epoch);
  // A new work must not get in the way of a WorkSet that has yet to reach its cluster.
  return ofWork ?? (mayBeNew ? ofWorkSet : undefined);
}

/** Throws for an RPC that the member may not call at all. */
export function requireTeamRule(method: DescMethod, caller: Caller): TeamRule {
  const rule = teamRule(method);
  if (rule) return rule;
  throw new Refusal(
    "scope",
    `${method.name} reaches beyond one team, and ${caller.name} is limited to team ${teamOfCaller(caller)}`,
  );
}

/** Checks that a member's request names only what is its team's. Returns a function that checks it again. */
export async function admitMember(
  applySets: ApplySets,
  method: DescMethod,
  request: Message,
  caller: Caller,
): Promise<() => void> {
  const { state } = applySets.fleet;
  const team = teamOfCaller(caller);
  const subjects = requireTeamRule(method, caller)(request);

  function check(first: boolean): void {
    if (!state.teams.get(team)?.spec)
      throw new Refusal("scope", `${caller.name} is limited to team ${team}, and there is no such team`);
    for (const subject of subjects) {
      const { kind, cluster, name, mayBeNew } = subject;
      if (kind === "cluster") {
        requireTeamCluster(state, team, name);
        continue;
      }
      const owner = ownerOf(applySets, subject);
      // By a later check, the call itself may have deleted it.
      if (owner === team || (owner === undefined && (mayBeNew || !first))) continue;
      const title = `${kind} ${name}${cluster ? ` on cluster ${cluster}` : ""}`;
      throw mayBeNew
        ? new Refusal("scope", `the name of ${title} is taken outside team ${team}: choose another`)
        : new SpokeworkError("NotFound", `there is no ${title}`);
    }
  }

  // That call must answer without the store.
  if (method !== AdminService.method.checkHub) await state.store.catchUp();
  check(true);
  return () => check(false);
}

/** Checks a member's call again before each reply leaves: another team may have taken a free name meanwhile. */
export function withTeamRecheck({ descriptor, handlers }: Service): Service {
  const wrapped = descriptor.methods.map((method) => {
    const handler = handlers[method.localName] as (request: object, context: CallContext) => unknown;
    async function unary(request: object, context: CallContext): Promise<unknown> {
      try {
        return await handler(request, context);
      } finally {
        // An error could tell as much as a reply.
        context.recheckTeam?.();
      }
    }
    async function* stream(request: object, context: CallContext): AsyncIterable<unknown> {
      for await (const reply of handler(request, context) as AsyncIterable<unknown>) {
        context.recheckTeam?.();
        yield reply;
      }
    }
    const checked = method.methodKind === "unary" ? unary : stream;
    return [
      method.localName,
      (request: object, context: CallContext) => (context.recheckTeam ? checked : handler)(request, context),
    ];
  });
  return { descriptor, handlers: Object.fromEntries(wrapped) };
}
