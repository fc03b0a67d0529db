import type { AttachResponse } from "../../../proto/gen/spokework/v1/agent_pb.js";
import type { Logger } from "../../../shared/process/log.js";
import type { ApplySets } from "../../applysets/apply-sets.js";
import type { Audit } from "../../audit/audit-log.js";
import type { Liveness } from "../../clusters/liveness.js";
import type { DeliveryMetrics } from "../../delivery/metrics.js";
import type { Previews } from "../../delivery/previews.js";
import type { Sessions } from "../../delivery/sessions.js";
import type { EventLog } from "../../events/event-log.js";
import type { Fleet } from "../../fleet/controller/controller.js";
import type { Identity } from "../../identity/identity.js";
import type { HubKeys } from "../../identity/keys.js";
import type { HubState } from "../../index/hub-state.js";
import type { HubOptions } from "../../model/options.js";
import type { Notifiers } from "../../notifiers/notifiers.js";
import type { PruneHolds } from "../../works/prune-holds.js";

/** The parts of a running hub that its gRPC services call. */
export interface ServiceDeps {
  state: HubState;
  options: HubOptions;
  /** The keys that the store is under, and that certificates are issued with. */
  keys: HubKeys;
  /** The same, except at the start of a rotation, until every replica has the new ones. */
  newestKeys: HubKeys;
  audit: Audit;
  identity: Identity;
  liveness: Liveness;
  sessions: Sessions;
  previews: Previews;
  holds: PruneHolds;
  fleet: Fleet;
  applySets: ApplySets;
  events: EventLog;
  notifiers: Notifiers;
  metrics: DeliveryMetrics;
  /** How agents reach NATS. */
  natsAccess: Pick<AttachResponse, "natsUrls" | "natsCa" | "natsSystemRoots" | "natsPassword">;
  log: Logger;
}
