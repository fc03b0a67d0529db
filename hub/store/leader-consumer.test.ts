import { expect, test } from "vitest";
import { leaderOf } from "./leader-consumer.js";

const info = (copies: number, cluster?: object): any => ({ config: { num_replicas: copies }, cluster });

test.each([
  ["a single server", info(1, { leader: "nats-0" }), undefined],
  ["one copy in a cluster", info(1, { name: "nats", leader: "nats-1" }), undefined],
  ["three copies", info(3, { name: "nats", leader: "nats-2" }), "nats-2"],
])("the server to read from, with %s", (_name, stream, leader) => {
  expect(leaderOf(stream)).toBe(leader);
});

test.each([1, 3])("a cluster's answer without a leader is refused, with %i copies", (copies) => {
  expect(() => leaderOf(info(copies, { name: "nats" }))).toThrow("no leader");
});
