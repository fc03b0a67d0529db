import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import type { Timestamp } from "@bufbuild/protobuf/wkt";
import {
  type Cluster,
  ClusterSpecSchema,
  ClusterStatusSchema,
} from "../../proto/gen/spokework/v1/cluster_pb.js";
import {
  type WorkSet,
  WorkSetSpecSchema,
  WorkSetStatusSchema,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import { type Pause, PauseSchema, type Tombstone } from "../../proto/gen/spokework/v1/head_pb.js";
import {
  type Notifier,
  NotifierSpecSchema,
  NotifierStatusSchema,
} from "../../proto/gen/spokework/v1/notifier_pb.js";
import { SourceSchema, type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import {
  type FeedbackValue,
  FeedbackValueSchema,
  type ManifestStatus,
  ManifestStatusSchema,
  type ResourceError,
  ResourceErrorSchema,
  WorkStatusSchema,
} from "../../proto/gen/spokework/v1/status_pb.js";
import { type Team, TeamSpecSchema, TeamStatusSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { type Work, WorkImageSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { exactInteger, type Json, type JsonObject } from "../../shared/base/json.js";
import { errorType } from "../../shared/work/resource-error.js";
import { apiVersion } from "./kinds.js";
import { messageDocument, timeDocument, type WriteOptions } from "./message.js";

export { messageDocument };

/** An error as `{type, message}` and the fields of its cause. */
function errorDocument(error: ResourceError): JsonObject {
  const schema = ResourceErrorSchema.fields.find((field) => field.localName === error.cause.case)?.message;
  const cause =
    schema && error.cause.value ? messageDocument(schema, error.cause.value, { zeros: true }) : {};
  return { type: errorType(error), message: error.message, ...cause };
}

function feedbackDocument({ name, value }: FeedbackValue): JsonObject {
  if (!value.case) return { name, fieldValue: {} };
  const type = value.case.charAt(0).toUpperCase() + value.case.slice(1);
  return {
    name,
    fieldValue: { type, [value.case]: value.case === "integer" ? exactInteger(value.value) : value.value },
  };
}

function manifestStatusDocument(status: ManifestStatus): JsonObject {
  const { resourceMeta = {}, conditions = [], ...rest } = statusDocument(ManifestStatusSchema, status);
  return { resourceMeta, conditions, statusFeedback: { values: [] }, ...rest };
}

const asInOcm: WriteOptions = {
  zeros: true,
  special: {
    [ResourceErrorSchema.typeName]: errorDocument,
    [FeedbackValueSchema.typeName]: feedbackDocument,
    [ManifestStatusSchema.typeName]: manifestStatusDocument,
  },
};

/** Any message that reports something, with every field written out and errors and feedback as in a work. */
export function statusDocument<Schema extends DescMessage>(
  schema: Schema,
  status: MessageShape<Schema> | undefined,
): JsonObject {
  return status ? messageDocument(schema, status, asInOcm) : {};
}

export function specDocument(spec: WorkSpec): JsonObject {
  return messageDocument(WorkSpecSchema, spec);
}

interface Stored {
  name: string;
  cluster?: string;
  uid?: string;
  generation?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  createdAt?: Timestamp;
  pause?: Pause;
  tombstone?: Tombstone;
}

function present(members: Record<string, Json | undefined>): JsonObject {
  return Object.fromEntries(
    Object.entries(members).filter((entry): entry is [string, Json] => Boolean(entry[1])),
  );
}

function filled(map: Record<string, string> = {}): JsonObject | undefined {
  return Object.keys(map).length > 0 ? { ...map } : undefined;
}

// What the hub adds goes under status or into metadata that `apply` passes over, so the output can be applied.
function documentOf(
  kind: string,
  stored: Stored,
  spec: JsonObject | undefined,
  status: JsonObject,
): JsonObject {
  const metadata = present({
    name: stored.name,
    namespace: stored.cluster,
    uid: stored.uid,
    generation: stored.generation,
    creationTimestamp: stored.createdAt && timeDocument(stored.createdAt),
    deletionTimestamp: stored.tombstone?.at && timeDocument(stored.tombstone.at),
    labels: filled(stored.labels),
    annotations: filled(stored.annotations),
  });
  const pause = stored.pause && messageDocument(PauseSchema, stored.pause);
  return present({ apiVersion, kind, metadata, spec, status: { ...status, ...present({ pause }) } });
}

export function workDocument(work: Work): JsonObject {
  const outline = present({
    source: work.source && messageDocument(SourceSchema, work.source),
    team: work.team,
  });
  const spec = work.spec ? specDocument(work.spec) : work.source || work.team ? outline : undefined;
  return documentOf("ManifestWork", work, spec, {
    observedGeneration: 0,
    conditions: [],
    resourceStatus: { manifests: [] },
    ...statusDocument(WorkStatusSchema, work.status),
    ...(work.images.length > 0 && {
      images: work.images.map((each) => messageDocument(WorkImageSchema, each)),
    }),
    ...present({ digest: work.digest, workSet: work.workSet, unclaimed: work.unclaimed }),
  });
}

export function clusterDocument(cluster: Cluster): JsonObject {
  const spec = cluster.spec ? messageDocument(ClusterSpecSchema, cluster.spec) : {};
  return documentOf("Cluster", cluster, spec, statusDocument(ClusterStatusSchema, cluster.status));
}

export function notifierDocument({ name, createdAt, spec, status }: Notifier): JsonObject {
  const written = spec && messageDocument(NotifierSpecSchema, spec);
  return documentOf(
    "Notifier",
    { name, createdAt, labels: {} },
    written,
    statusDocument(NotifierStatusSchema, status),
  );
}

export function workSetDocument(workSet: WorkSet): JsonObject {
  const spec = workSet.spec && messageDocument(WorkSetSpecSchema, workSet.spec);
  return documentOf("WorkSet", workSet, spec, statusDocument(WorkSetStatusSchema, workSet.status));
}

export function teamDocument(team: Team): JsonObject {
  const spec = team.spec && messageDocument(TeamSpecSchema, team.spec);
  return documentOf("Team", team, spec, statusDocument(TeamStatusSchema, team.status));
}
