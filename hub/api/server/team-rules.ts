import type { DescMethod, DescService, Message, MessageShape } from "@bufbuild/protobuf";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { type ApplySetInput, ApplySetService } from "../../../proto/gen/spokework/v1/apply_set_pb.js";
import { ClusterService } from "../../../proto/gen/spokework/v1/cluster_pb.js";
import { EventService } from "../../../proto/gen/spokework/v1/event_pb.js";
import { FleetService } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { MemberWrite } from "../../../proto/gen/spokework/v1/membership_pb.js";
import { OverviewService } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { RenderService } from "../../../proto/gen/spokework/v1/render_pb.js";
import { TeamService } from "../../../proto/gen/spokework/v1/team_pb.js";
import { WorkService } from "../../../proto/gen/spokework/v1/work_pb.js";
import { Refusal } from "../../model/refusal.js";

// The RPCs that a member of a team may call, with what each request names. A member is refused every other RPC.

/** Something that a request names. */
export interface Subject {
  kind: "cluster" | "work" | "workset" | "applyset" | "team";
  name: string;
  /** Of a work. */
  cluster?: string;
  /** It must be the team's own, or the name may be free. Another team's is then not found, or taken. */
  mayBeNew?: boolean;
}

export type TeamRule = (request: Message) => Subject[];

type Rules<S extends DescService> = {
  [Name in keyof S["method"]]?: (request: MessageShape<S["method"][Name]["input"]>) => Subject[];
};

interface Named {
  name: string;
}

interface OnCluster extends Named {
  cluster: string;
}

/** The request names nothing, and the handler leaves out what is not the team's. */
const filtered = (): Subject[] => [];
const cluster = (name: string): Subject[] => (name ? [{ kind: "cluster", name }] : []);

const ownWork = ({ cluster: on, name }: OnCluster): Subject[] => [
  ...cluster(on),
  { kind: "work", cluster: on, name },
];
const ownWorkSet = ({ name }: Named): Subject[] => [{ kind: "workset", name }];
const ownApplySet = ({ name }: Named): Subject[] => [{ kind: "applyset", name }];

const orNew = (subjects: Subject[]): Subject[] => subjects.map((each) => ({ ...each, mayBeNew: true }));
const anyWork = (request: OnCluster): Subject[] => orNew(ownWork(request));
const anyWorkSet = (request: Named): Subject[] => orNew(ownWorkSet(request));
const anyApplySet = (request: Named): Subject[] => orNew(ownApplySet(request));

function runOf(member: MemberWrite | undefined): Subject[] {
  return member ? anyApplySet({ name: member.applySet }) : [];
}

function documentsOf(input: ApplySetInput | undefined): Subject[] {
  return (input?.documents ?? []).flatMap(({ ref }) => {
    if (ref?.kind === "WorkSet") return anyWorkSet(ref);
    if (ref?.kind === "ManifestWork") return anyWork(ref);
    throw new Refusal("scope", `a team's apply set cannot hold the Cluster ${ref?.name}`);
  });
}

function rulesOf<S extends DescService>(service: S, rules: Rules<S>): [DescMethod, TeamRule | undefined][] {
  return service.methods.map((method) => [method, rules[method.localName] as TeamRule | undefined]);
}

const teamRules = new Map([
  ...rulesOf(WorkService, {
    getWork: ownWork,
    getWorkHistory: ownWork,
    listWorks: filtered,
    watchWorks: filtered,
    previewWork: anyWork,
    holdPruning: filtered,
    applyWork: (request) => [...anyWork(request), ...runOf(request.member)],
    deleteWork: ownWork,
    pauseWork: ownWork,
    resumeWork: ownWork,
    syncWork: ownWork,
    rollbackWork: ownWork,
  }),
  ...rulesOf(ClusterService, {
    getCluster: ({ name }) => cluster(name),
    listClusters: filtered,
    watchClusters: filtered,
  }),
  ...rulesOf(FleetService, {
    getFleetStatus: filtered,
    getWorkSet: ownWorkSet,
    getWorkSetHistory: ownWorkSet,
    listWorkSets: filtered,
    watchWorkSets: filtered,
    renderWorkSet: (request) => [
      ...cluster(request.cluster),
      ...(request.spec ? anyWorkSet : ownWorkSet)(request),
    ],
    previewWorkSet: (request) => [...cluster(request.cluster), ...anyWorkSet(request)],
    applyWorkSet: (request) => [...anyWorkSet(request), ...runOf(request.member)],
    deleteWorkSet: ownWorkSet,
    pauseWorkSet: ownWorkSet,
    resumeWorkSet: ownWorkSet,
    promoteWorkSet: ownWorkSet,
    rollbackWorkSet: ownWorkSet,
  }),
  ...rulesOf(RenderService, {
    getRenderInputs: (request) => (request.cluster ? anyWork : anyWorkSet)(request),
    readRelease: anyWork,
  }),
  ...rulesOf(ApplySetService, {
    getApplySet: (request) => (request.allowMissing ? anyApplySet : ownApplySet)(request),
    listApplySets: filtered,
    planApplySet: (request) => [...anyApplySet(request), ...documentsOf(request.input)],
    beginApplySet: (request) => [...anyApplySet(request), ...documentsOf(request.input)],
    finishApplySet: (request) => [...ownApplySet(request), ...documentsOf(request.input)],
    recordApplySetError: anyApplySet,
    approveApplySet: ownApplySet,
    deleteApplySet: ownApplySet,
  }),
  ...rulesOf(TeamService, {
    getTeam: ({ name }) => [{ kind: "team", name }],
    listTeams: filtered,
  }),
  ...rulesOf(OverviewService, {
    watchOverview: filtered,
    watchWorkSearch: filtered,
    watchClusterSearch: filtered,
  }),
  ...rulesOf(EventService, { listEvents: filtered, watchEvents: filtered }),
  ...rulesOf(AdminService, { checkHub: filtered }),
]);

/** Undefined for an RPC that no member may call. */
export function teamRule(method: DescMethod): TeamRule | undefined {
  return teamRules.get(method);
}
