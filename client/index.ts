import type { GetFleetStatusResponse } from "../proto/gen/spokework/v1/fleet_pb.js";
import type { Preview } from "../proto/gen/spokework/v1/status_pb.js";
import type { Generation, Work } from "../proto/gen/spokework/v1/work_pb.js";
import { type CallOptions, type Connection, connect, type Endpoint } from "../shared/grpc/connect.js";
import { type ApplySetMethods, applySetMethods } from "./applysets/methods.js";
import { type Api, createApi } from "./calls/api.js";
import { loadConfig } from "./calls/config.js";
import type { WaitOptions } from "./calls/deadline.js";
import type { ExpectedOptions } from "./calls/expected.js";
import { withJsonForm } from "./calls/json-form.js";
import { type WithManifests, withManifests } from "./calls/manifests.js";
import { retrying } from "./calls/retry.js";
import type { WatchEvent, WatchOptions } from "./calls/watch.js";
import { type ClusterMethods, clusterMethods, type PauseOptions, type Selector } from "./clusters/methods.js";
import { type EventMethods, eventMethods } from "./events/methods.js";
import { type NotifierMethods, notifierMethods } from "./events/notifiers.js";
import { type TeamMethods, teamMethods } from "./teams/methods.js";
import type { WorkVersion } from "./works/goals.js";
import {
  type GetOptions,
  getWork,
  type ListOptions,
  listWorks,
  type WorkQuery,
  type WorkRef,
  watchWorks,
  workHistory,
} from "./works/read.js";
import { type WaitForOptions, waitForWork, waitUntilDeleted } from "./works/wait.js";
import {
  type ApplyOptions,
  type ApplyResult,
  applyWork,
  type DeleteOptions,
  type DeleteResult,
  deleteWork,
  previewWork,
  rollbackWork,
  type SyncOptions,
  setWorkPaused,
  syncWork,
  type WorkInput,
  type WriteOptions,
} from "./works/write.js";
import { type WorkSetMethods, workSetMethods } from "./worksets/methods.js";

export * from "../proto/gen/spokework/v1/apply_set_pb.js";
export * from "../proto/gen/spokework/v1/cause_pb.js";
export * from "../proto/gen/spokework/v1/cluster_pb.js";
export * from "../proto/gen/spokework/v1/event_pb.js";
export * from "../proto/gen/spokework/v1/fleet_pb.js";
export * from "../proto/gen/spokework/v1/head_pb.js";
export * from "../proto/gen/spokework/v1/membership_pb.js";
export * from "../proto/gen/spokework/v1/notifier_pb.js";
export * from "../proto/gen/spokework/v1/spec_pb.js";
export * from "../proto/gen/spokework/v1/status_pb.js";
export * from "../proto/gen/spokework/v1/team_pb.js";
export * from "../proto/gen/spokework/v1/variant_pb.js";
export * from "../proto/gen/spokework/v1/work_pb.js";
export { type ErrorCode, SpokeworkError } from "../shared/base/errors.js";
export { findCondition, isTrue } from "../shared/work/condition.js";
export { parseSelector } from "../shared/work/selector.js";
export type { RenderResult, RenderTarget, WorkloadSource } from "../shared/workset/workload-source.js";
export type { ApplySetContent } from "./applysets/methods.js";
export type { ApplySetResult, Change, History } from "./applysets/run.js";
export * from "./calls/errors.js";
export type { SigningKey } from "./calls/signing.js";
export type { WorkSetInput, WorkSetResult } from "./worksets/methods.js";
export { RolloutError } from "./worksets/wait.js";
export type {
  ApplyOptions,
  ApplyResult,
  CallOptions,
  DeleteOptions,
  DeleteResult,
  Endpoint,
  ExpectedOptions,
  GetOptions,
  ListOptions,
  SyncOptions,
  WaitForOptions,
  WaitOptions,
  WatchEvent,
  WatchOptions,
  WithManifests,
  WorkInput,
  WorkQuery,
  WorkRef,
};

/** Every failure is a SpokeworkError. */
export interface Client {
  /** Stores a work. The same spec again changes nothing. */
  apply(input: WorkInput, options?: ApplyOptions): Promise<ApplyResult>;
  /** What `apply` would change, as the agent finds by dry runs. */
  preview(input: WorkInput, options?: CallOptions): Promise<Preview>;
  get(work: WorkRef, options?: GetOptions): Promise<WithManifests<Work>>;
  /** Fetches a page only when the one before has been read. */
  list(filter?: WorkQuery, options?: ListOptions): AsyncIterable<Work>;
  /** Every matching work, then each change, across restarts of the hub. */
  watch(filter?: WorkQuery, options?: WatchOptions & { summary?: boolean }): AsyncIterable<WatchEvent<Work>>;
  /** Waits for a condition at the newest generation or, if `work` names one, at that generation alone. */
  wait(work: WorkVersion, options?: WaitForOptions): Promise<Work>;
  waitUntilDeleted(work: WorkRef, options?: WaitOptions): Promise<void>;
  delete(work: WorkRef, options?: DeleteOptions): Promise<DeleteResult>;
  pause(work: WorkRef, options?: PauseOptions & ExpectedOptions & { reason?: string }): Promise<Work>;
  resume(work: WorkRef, options?: PauseOptions & ExpectedOptions): Promise<Work>;
  sync(work: WorkRef, options?: SyncOptions): Promise<Work>;
  /** The kept generations, oldest first. */
  history(work: WorkRef, options?: CallOptions): Promise<Generation[]>;
  /** A new generation with the content of an old one; by default, of the one before the newest. */
  rollback(
    work: WorkRef,
    options?: WriteOptions & ExpectedOptions & { toGeneration?: number },
  ): Promise<Work>;
  clusters: ClusterMethods;
  events: EventMethods;
  notifiers: NotifierMethods;
  workSets: WorkSetMethods;
  applySets: ApplySetMethods;
  teams: TeamMethods;
  /** The fleet in counts, with its failures grouped by cause. */
  status(clusterSelector?: Selector, options?: CallOptions): Promise<GetFleetStatusResponse>;
  api: Api;
  /** For the stubs of other services. */
  connection: Connection;
  close(): void;
}

/** A client for the hub of a config file (by default the one that the CLI would use), or for an endpoint. */
export async function createClient(target: { config?: string } | Endpoint = {}): Promise<Client> {
  const connection = connect(
    "address" in target ? target : await loadConfig(target.config),
    undefined,
    withJsonForm,
  );
  const api = createApi(connection);
  return {
    apply: (input, options) => applyWork(api, input, options),
    preview: (input, options) => previewWork(api, input, options),
    async get(ref, options) {
      const work = await getWork(api, ref, options);
      return withManifests(work, work.spec?.workload);
    },
    list: (filter, options) => listWorks(api, filter, options),
    watch: (filter, options) => watchWorks(api, filter, options),
    wait: (work, options) => waitForWork(api, work, options),
    waitUntilDeleted: (work, options) => waitUntilDeleted(api, work, options),
    delete: (work, options) => deleteWork(api, work, options),
    pause: (work, options) => setWorkPaused(api, work, true, options),
    resume: (work, options) => setWorkPaused(api, work, false, options),
    sync: (work, options) => syncWork(api, work, options),
    history: (work, options) => workHistory(api, work, options),
    rollback: (work, options) => rollbackWork(api, work, options),
    clusters: clusterMethods(api),
    events: eventMethods(api),
    notifiers: notifierMethods(api),
    workSets: workSetMethods(api),
    applySets: applySetMethods(api),
    teams: teamMethods(api),
    status: (clusterSelector, options) =>
      retrying(() => api.fleet.getFleetStatus({ clusterSelector }, options), options?.signal),
    api,
    connection,
    close: connection.close,
  };
}
