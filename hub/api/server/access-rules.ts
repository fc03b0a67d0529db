import type { DescMethod } from "@bufbuild/protobuf";
import type { Role } from "../../model/claims.js";

/**
 * How a call is checked for an operator who is limited to some clusters:
 * - `cluster`, `name`: that field of the request must name one of those clusters;
 * - `filtered`: it is allowed, and the handler leaves the other clusters out;
 * - `all`: it is refused, because it reaches other clusters or could change which ones match.
 */
export type Scope = "cluster" | "name" | "filtered" | "all";

export interface AccessRule {
  /** The lowest role that may call. Agents and operators never share a call. */
  role: Role | "anyone";
  scope: Scope;
  /** A read is recorded before it is answered, and a change both before and after it is made. */
  audited?: "read" | "change";
}

const reads = (role: AccessRule["role"], scope: Scope): AccessRule => ({ role, scope });
const audited = (role: Role, scope: Scope): AccessRule => ({ role, scope, audited: "change" });
const auditedRead = (role: Role, scope: Scope): AccessRule => ({ role, scope, audited: "read" });

const open = reads("anyone", "filtered");
/** The cluster comes from the certificate. */
const agent = reads("agent", "filtered");

const rules: Record<string, Record<string, AccessRule> | undefined> = {
  "grpc.health.v1.Health": { Check: open, Watch: open },
  "spokework.v1.JoinService": { Join: open, Renew: open, RenewCredential: open },
  "spokework.v1.LoginService": { ListLoginProviders: open, Login: open },
  "spokework.v1.AgentService": {
    Attach: agent,
    Recall: agent,
    Heartbeat: agent,
    Report: agent,
    CatchUp: agent,
    AnswerPreview: agent,
    GetNatsAccess: agent,
    Exchange: agent,
  },
  "spokework.v1.WorkService": {
    GetWork: reads("viewer", "cluster"),
    GetWorkHistory: reads("viewer", "cluster"),
    ListWorks: reads("viewer", "filtered"),
    WatchWorks: reads("viewer", "filtered"),
    // It shows live objects, and runs the cluster's admission webhooks.
    PreviewWork: auditedRead("previewer", "cluster"),
    HoldPruning: audited("editor", "filtered"),
    ApplyWork: audited("editor", "cluster"),
    DeleteWork: audited("editor", "cluster"),
    PauseWork: audited("editor", "cluster"),
    ResumeWork: audited("editor", "cluster"),
    SyncWork: audited("editor", "cluster"),
    RollbackWork: audited("editor", "cluster"),
  },
  "spokework.v1.ClusterService": {
    GetCluster: reads("viewer", "name"),
    ListClusters: reads("viewer", "filtered"),
    WatchClusters: reads("viewer", "filtered"),
    ApplyCluster: audited("editor", "all"),
    PauseCluster: audited("editor", "name"),
    ResumeCluster: audited("editor", "name"),
    DeleteCluster: audited("admin", "name"),
  },
  "spokework.v1.FleetService": {
    GetFleetStatus: reads("viewer", "filtered"),
    GetWorkSet: reads("viewer", "all"),
    GetWorkSetHistory: reads("viewer", "all"),
    ListWorkSets: reads("viewer", "all"),
    WatchWorkSets: reads("viewer", "all"),
    RenderWorkSet: reads("viewer", "all"),
    PreviewWorkSet: auditedRead("previewer", "all"),
    ApplyWorkSet: audited("editor", "all"),
    DeleteWorkSet: audited("editor", "all"),
    PauseWorkSet: audited("editor", "all"),
    ResumeWorkSet: audited("editor", "all"),
    PromoteWorkSet: audited("editor", "all"),
    RollbackWorkSet: audited("editor", "all"),
    LabelCluster: audited("editor", "all"),
    PreviewCluster: auditedRead("previewer", "all"),
  },
  "spokework.v1.RenderService": {
    // A WorkSet's request names no cluster, so a limited operator is refused.
    // It is recorded only when it discloses a Secret.
    GetRenderInputs: reads("previewer", "cluster"),
    ReadRelease: auditedRead("editor", "cluster"),
  },
  "spokework.v1.ApplySetService": {
    GetApplySet: reads("viewer", "all"),
    ListApplySets: reads("viewer", "all"),
    PlanApplySet: reads("previewer", "all"),
    BeginApplySet: audited("editor", "all"),
    FinishApplySet: audited("editor", "all"),
    RecordApplySetError: audited("editor", "all"),
    ApproveApplySet: audited("editor", "all"),
    DeleteApplySet: audited("editor", "all"),
  },
  "spokework.v1.TeamService": {
    GetTeam: reads("viewer", "all"),
    ListTeams: reads("viewer", "all"),
    ApplyTeam: audited("admin", "all"),
    DeleteTeam: audited("admin", "all"),
  },
  "spokework.v1.OverviewService": {
    WatchOverview: reads("viewer", "filtered"),
    WatchWorkSearch: reads("viewer", "filtered"),
    WatchClusterSearch: reads("viewer", "filtered"),
  },
  "spokework.v1.EventService": {
    ListEvents: reads("viewer", "filtered"),
    WatchEvents: reads("viewer", "filtered"),
  },
  "spokework.v1.NotifierService": {
    GetNotifier: reads("admin", "all"),
    ListNotifiers: reads("admin", "all"),
    ApplyNotifier: audited("admin", "all"),
    DeleteNotifier: audited("admin", "all"),
  },
  "spokework.v1.IdentityService": {
    ListCredentials: reads("admin", "all"),
    CreateToken: audited("admin", "cluster"),
    CreateCredential: audited("admin", "all"),
    RevokeCredential: audited("admin", "all"),
    ConfirmCredential: audited("admin", "all"),
  },
  "spokework.v1.AdminService": {
    CheckHub: reads("viewer", "filtered"),
    ListAuditEntries: reads("admin", "all"),
    Backup: auditedRead("admin", "all"),
    GetRotation: reads("admin", "all"),
  },
};

/** Throws for an RPC without a rule, so a hub that has one does not start. */
export function accessRule(method: DescMethod): AccessRule {
  const rule = rules[method.parent.typeName]?.[method.name];
  if (!rule)
    throw new Error(`${method.parent.typeName}/${method.name} has no rule in hub/api/server/access-rules.ts`);
  return rule;
}
