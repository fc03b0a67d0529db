import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { StampSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import type { PresenceRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { TermSchema } from "../../proto/gen/spokework/v1/term_pb.js";
import { claimed, ended } from "./presence.js";
import { admit, type Candidate } from "./session-admission.js";

/** "a:5 b" is the process b, whose Lease shows that a last renewed at 5. With "a:5!", a released it. */
function agent(lease: string, credential = "first"): Candidate {
  const terms = lease.split(" ").map((text) => {
    const [instance, at = "0"] = text.replace("!", "").split(":");
    return create(TermSchema, { instance, renewedAt: BigInt(at), released: text.endsWith("!") });
  });
  const instance = terms.at(-1)?.instance ?? "";
  return {
    instance,
    terms,
    credential,
    renewedDespite: "",
    mayBeReplaced: false,
    leader: instance,
    peer: "",
  };
}

function hubWith(current: Candidate) {
  let presence: PresenceRecord | undefined;
  const when = { now: Date.now(), heardAt: Date.now(), listeningSince: 0, heartbeatMs: 10_000 };
  function ask(candidate: Candidate) {
    const next = admit(presence, candidate, when);
    const claim = { ...candidate, session: create(StampSchema), replica: "hub" };
    presence = next.decision.is === "admitted" ? claimed(next.presence, claim, when.now) : next.presence;
    return next.decision;
  }
  /** As a process that can renew its Lease does. */
  function attach(candidate: Candidate): string {
    const decision = ask(candidate);
    return (decision.is === "challenged" ? ask({ ...candidate, renewedDespite: decision.rival }) : decision)
      .is;
  }
  function close(renewedAt: bigint): void {
    presence = presence && ended(presence, renewedAt, undefined, when.now);
    when.now += 2000;
  }
  attach(current);
  return { ask, attach, close, when, presence: () => presence as PresenceRecord };
}

test("a successor is admitted at once after a release, an ended session or a long silence", () => {
  expect(hubWith(agent("a")).ask(agent("a:5! b")).is).toBe("admitted");
  const [closed, silent] = [hubWith(agent("a")), hubWith(agent("a"))];
  closed.close(5n);
  silent.when.now += 13_000;
  for (const hub of [closed, silent]) {
    expect(hub.ask(agent("a:5 b")).is).toBe("admitted");
    expect(hub.presence()).toMatchObject({ instance: "b", wentBack: false });
  }
});

test("a process that does not answer loses the name without an alarm, and cannot reclaim it with a lost Lease", () => {
  const hub = hubWith(agent("a"));
  expect(hub.attach(agent("a:5 b"))).toBe("waiting");
  hub.when.now += 4000;
  expect(hub.attach(agent("a:5 b"))).toBe("admitted");
  const before = hub.presence();
  expect(hub.ask(agent("a"))).toEqual({ is: "challenged", rival: "b" });
  expect(hub.presence()).toBe(before);
  expect(before.clone).toBeUndefined();
});

test.each([
  ["had the session before", ["a", "a:5 b"]],
  ["had the session before a successor with a new Lease", ["a", "b"]],
  ["never had a session", ["a:5 b"]],
])(
  "a former leader that %s is told to start again, however often it asks",
  (_name, [first = "", ...later]) => {
    const hub = hubWith(agent(first));
    for (const lease of later) {
      hub.close(5n);
      hub.attach(agent(lease));
    }
    hub.close(9n);
    const lapsed = { ...agent("a"), mayBeReplaced: true };
    expect([hub.attach(lapsed), hub.attach(lapsed)]).toEqual(["replaced", "replaced"]);
    expect(hub.attach({ ...agent("a:20 c"), mayBeReplaced: true })).toBe("admitted");
    expect(hub.presence().wentBack).toBe(true);
  },
);

test("a leader goes on if its Lease lapsed with no successor, or if only a clone had the session", () => {
  const lapsed = { ...agent("a"), mayBeReplaced: true };
  const [alone, cloneGone, cloneAlive] = [hubWith(agent("a")), hubWith(agent("a")), hubWith(agent("a"))];
  expect(alone.attach(lapsed)).toBe("admitted");
  for (const hub of [cloneGone, cloneAlive]) {
    hub.close(0n);
    hub.attach(agent("a:5 c"));
  }
  cloneGone.close(9n);
  expect(cloneGone.attach(agent("a"))).toBe("admitted");
  expect([lapsed, agent("a:5 c"), lapsed].map(cloneAlive.attach)).toEqual([
    "waiting",
    "admitted",
    "admitted",
  ]);
});

test.each(["a:3 b", "z:9 b", "b"])("the Lease %s lacks a renewal that the hub heard of", (lease) => {
  const hub = hubWith(agent("z:9 a"));
  hub.close(5n);
  expect(hub.attach(agent(lease))).toBe("admitted");
  expect(hub.presence().wentBack).toBe(true);
});

test.each([
  ["a copy of etcd", ["a"], "a:5 c", "a"],
  ["copied Secrets", ["a"], "c", "a"],
  ["an old copy", ["z:9 a"], "z:4 c", "z:9 a"],
  ["a copy that came while the first was cut off", ["a", "a:5 c"], "a", "a"],
  ["a copy that came while the first restarted", ["a", "a:5 c"], "a:8 b", "a:8 b"],
  ["copied Secrets that came while the first restarted", ["a", "c"], "a:8 b", "a:8 b"],
])("against %s, the first keeps the name", (_name, [original = "", interim], challenger, first) => {
  const hub = hubWith(agent(original));
  if (interim) {
    hub.close(0n);
    hub.attach(agent(interim));
    hub.when.heardAt = hub.when.now;
  }
  expect(hub.attach(agent(challenger))).toBe("waiting");
  expect(hub.attach(agent(interim ?? original))).toBe("admitted");
  hub.attach(agent(challenger));
  expect(hub.presence()).toMatchObject({ instance: agent(first).instance, cloneInstances: ["c"] });
  expect(hub.presence().clone).toBeDefined();

  // Not even the first's absence lets the clone's next leader in. Only a join does.
  hub.close(0n);
  expect(hub.attach(agent("c:20! d"))).toBe("refused");
  expect(hub.attach(agent("c:20! d", "second"))).toBe("admitted");
  expect(hub.presence().clone).toBeUndefined();
});
