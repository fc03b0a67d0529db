import {
  ClusterRecordSchema,
  PresenceRecordSchema,
  StatusRecordSchema,
  WorkRecordSchema,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { type TeamRecord, TeamRecordSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import type { Store } from "../store/store.js";
import type { Table } from "../store/table.js";
import { type ImageLists, openImageLists } from "./image-lists.js";
import { limitUnclaimed, type UnclaimedLimit } from "./unclaimed-limit.js";
import { openIndex, type Tables, type WorkIndex } from "./work-index.js";

export const presenceTable = "presence";

/** The works and clusters of one open store. */
export interface HubState extends Tables {
  store: Store;
  /** The record of a deleted team stays, without a spec. */
  teams: Table<TeamRecord>;
  index: WorkIndex;
  imageLists: ImageLists;
  unclaimed: UnclaimedLimit;
}

export function openHubState(store: Store): HubState {
  const tables = {
    works: store.table("works", WorkRecordSchema, { compact: true }),
    statuses: store.table("statuses", StatusRecordSchema, { compact: true }),
    clusters: store.table("clusters", ClusterRecordSchema),
    presence: store.table(presenceTable, PresenceRecordSchema),
  };
  const index = openIndex(store, tables);
  const teams = store.table("teams", TeamRecordSchema);
  const imageLists = openImageLists(store.blobs);
  return { ...tables, store, teams, index, imageLists, unclaimed: limitUnclaimed(index, tables) };
}
