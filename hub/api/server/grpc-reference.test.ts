import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { AgentService } from "../../../proto/gen/spokework/v1/agent_pb.js";
import { ApplySetService } from "../../../proto/gen/spokework/v1/apply_set_pb.js";
import { ClusterService } from "../../../proto/gen/spokework/v1/cluster_pb.js";
import { EventService } from "../../../proto/gen/spokework/v1/event_pb.js";
import { FleetService } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { IdentityService, JoinService } from "../../../proto/gen/spokework/v1/identity_pb.js";
import { LoginService } from "../../../proto/gen/spokework/v1/login_pb.js";
import { NotifierService } from "../../../proto/gen/spokework/v1/notifier_pb.js";
import { OverviewService } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { RenderService } from "../../../proto/gen/spokework/v1/render_pb.js";
import { TeamService } from "../../../proto/gen/spokework/v1/team_pb.js";
import { WorkService } from "../../../proto/gen/spokework/v1/work_pb.js";
import { accessRule } from "./access-rules.js";

const services = [
  WorkService,
  ClusterService,
  FleetService,
  RenderService,
  ApplySetService,
  TeamService,
  OverviewService,
  EventService,
  NotifierService,
  IdentityService,
  AdminService,
  JoinService,
  LoginService,
  AgentService,
];
const limited = { cluster: "own", name: "own", filtered: "filtered", all: "no" };

test("docs/grpc.md has every RPC, with the access that the hub enforces", () => {
  const page = readFileSync(new URL("../../../docs/grpc.md", import.meta.url), "utf8");
  const documented = [...page.matchAll(/^\| `(\w+)` +\| (\w+) +\| ?(\w*) +\|/gm)].map((row) =>
    row.slice(1).join(" "),
  );
  const enforced = services.flatMap(({ methods }) =>
    methods.map((method) => {
      const { role, scope } = accessRule(method);
      return `${method.name} ${role} ${role === "agent" || role === "anyone" ? "" : limited[scope]}`;
    }),
  );
  expect(documented.sort()).toEqual(enforced.sort());
});
