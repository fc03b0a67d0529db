import { ApplySetService } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { ClusterService } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { EventService } from "../../proto/gen/spokework/v1/event_pb.js";
import { FleetService } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { NotifierService } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { OverviewService } from "../../proto/gen/spokework/v1/overview_pb.js";
import { RenderService } from "../../proto/gen/spokework/v1/render_pb.js";
import { TeamService } from "../../proto/gen/spokework/v1/team_pb.js";
import { WorkService } from "../../proto/gen/spokework/v1/work_pb.js";
import type { Connection, Stub } from "../../shared/grpc/connect.js";

/** The hub's RPCs as they are. */
export interface Api {
  works: Stub<typeof WorkService>;
  clusters: Stub<typeof ClusterService>;
  fleet: Stub<typeof FleetService>;
  events: Stub<typeof EventService>;
  notifiers: Stub<typeof NotifierService>;
  render: Stub<typeof RenderService>;
  applySets: Stub<typeof ApplySetService>;
  teams: Stub<typeof TeamService>;
  overview: Stub<typeof OverviewService>;
}

export function createApi(connection: Connection): Api {
  return {
    works: connection.stub(WorkService),
    clusters: connection.stub(ClusterService),
    fleet: connection.stub(FleetService),
    events: connection.stub(EventService),
    notifiers: connection.stub(NotifierService),
    render: connection.stub(RenderService),
    applySets: connection.stub(ApplySetService),
    teams: connection.stub(TeamService),
    overview: connection.stub(OverviewService),
  };
}
