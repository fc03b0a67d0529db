import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { type EventFilter, EventRecordSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { ClusterRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { parseSelector } from "../../shared/work/selector.js";
import { entry } from "../index/work.fixture.js";
import type { Caller } from "../model/call-context.js";
import { newClaims } from "../model/claims.js";
import { eventView, type Reader } from "./view.js";

const index = {
  clusters: new Map(
    ["a", "b", "c"].map((name) => {
      const record = create(ClusterRecordSchema, { policy: { labels: { name } } });
      return [name, entry(null, null, { name, record }).cluster];
    }),
  ),
};
const parts = [
  { clusters: { a: 1n }, reason: "Invalid", message: "of a", labels: { app: "x" } },
  { clusters: { b: 1n, c: 1n }, reason: "Forbidden", message: "of b and c" },
];
const work = create(EventRecordSchema, { type: "WorkFailed", name: "web", team: "shop", parts });
const teamless = { ...work, team: "" };
const outage = { ...work, type: "ClusterOutOfTouch", name: "", team: "" };
const halt = create(EventRecordSchema, {
  name: "web",
  team: "shop",
  type: "RolloutHalted",
  parts: [{ message: "b failed" }],
});

function reader(team: string, only?: string, limited = false): Reader {
  const claims = newClaims("x", "viewer", 0, limited ? parseSelector(`name=${only}`) : undefined, team);
  return { caller: { claims } as Caller, mayAccess: (cluster) => !only || cluster === only };
}

test.each<[string, typeof work, Partial<EventFilter>, Reader | undefined, string | undefined]>([
  ["a notifier gets the most common cause", work, {}, undefined, "a,b,c of b and c"],
  ["a limited operator gets its clusters and their cause", work, {}, reader("", "a", true), "a of a"],
  ["a limited operator gets no other cluster", work, {}, reader("", "z", true), undefined],
  ["a limited operator gets no rollout", halt, {}, reader("", "a", true), undefined],
  ["a member gets its team's rollout", halt, {}, reader("shop", "a"), " b failed"],
  ["a member gets no other team's rollout", halt, {}, reader("bank"), undefined],
  ["a member gets no other team's work", work, {}, reader("bank"), undefined],
  ["a member gets no work without a team", teamless, {}, reader("shop"), undefined],
  ["a member gets the outage of its clusters", outage, {}, reader("bank", "a"), "a of a"],
  ["by type", work, { types: ["WorkRecovered"] }, undefined, undefined],
  ["by team", work, { team: "bank" }, undefined, undefined],
  ["by the work's labels", work, { selector: parseSelector("app=x") }, undefined, "a of a"],
  ["by the cluster's labels", work, { clusterSelector: parseSelector("name=c") }, undefined, "c of b and c"],
  [
    "a cluster selector passes rollouts",
    halt,
    { clusterSelector: parseSelector("name=c") },
    undefined,
    " b failed",
  ],
  ["a cluster's name does not", halt, { cluster: "b" }, undefined, undefined],
])("%s", (_name, record, filter, who, expected) => {
  const event = eventView(index, record, filter, who);
  expect(event && `${event.clusters} ${event.message}`).toBe(expected);
});
