import { create } from "@bufbuild/protobuf";
import { pino } from "pino";
import { expect, test } from "vitest";
import { WorkHeadSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { encodeJson } from "../../shared/base/json.js";
import { packBundle, specDigest } from "../../shared/work/bundle.js";
import { readGenerations } from "../model/generation.js";
import { decodeWork, encodeWork, workRecord } from "./records.js";
import { createWork, type Work } from "./work.js";

const map = (name: string, hook?: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...(hook && { annotations: { "helm.sh/hook": hook } }) },
});
const hook = map("hook", "pre-install,pre-upgrade");
const dependsOn = [{ name: "base" }];
let revision = 0n;

async function write(work: Work, manifests: any[], options: any = {}, head: any = {}): Promise<void> {
  const spec = create(WorkSpecSchema, {
    ...options,
    workload: { manifests: manifests.map((each) => encodeJson(each)) },
  });
  const stamped = create(WorkHeadSchema, {
    name: "w",
    digest: specDigest(spec),
    specStamp: { revision: ++revision },
    ...head,
  });
  work.desired.accept(stamped, { spec, bundle: await packBundle(spec) });
}

function reach({ desired }: Work, stage: string): void {
  desired.advance({
    ...desired.operation!,
    stage,
    awaitsDependencies: false,
    installed: stage !== "pre-apply",
  });
}

/** What follows each sequence of writes: the operation, and whether the newest generation waits. */
test.each<[string, (work: Work) => Promise<unknown>, string]>([
  ["a plain generation", (w) => write(w, [map("b")]), "none"],
  ["one with only a test hook", (w) => write(w, [map("b"), map("t", "test")]), "none"],
  ["a changed manifest", (w) => write(w, [map("b"), hook]), "upgrade new waits"],
  ["a rollback", (w) => write(w, [map("b"), hook], { dependsOn }, { rollback: true }), "rollback new waits"],
  ["other options, or another order", (w) => write(w, [hook, map("a")], { adopt: true }), "install apply"],
  ["a new delete hook", (w) => write(w, [map("a"), hook, map("d", "pre-delete")]), "install apply"],
  ["a new dependency", (w) => write(w, [map("a"), hook], { dependsOn }), "install apply awaits waits"],
  [
    "the same after a failure",
    (w) => write(w, [map("a"), hook], { dependsOn }, { replacesFailure: true }),
    "install apply",
  ],
  [
    "a change that is undone before it has started",
    async (w) => {
      await write(w, [map("b"), hook]);
      await write(w, [map("a"), hook]);
    },
    "upgrade new skips waits",
  ],
  [
    "the same where a post-apply hook may not have succeeded",
    async (w) => {
      const checked = [map("a"), map("check", "post-upgrade")];
      await write(w, checked);
      reach(w, "apply");
      await write(w, [map("b"), hook]);
      await write(w, checked);
    },
    "upgrade new waits",
  ],
  [
    "a deletion that is called off in time",
    async (w) => {
      await write(w, [map("a"), hook], {}, { tombstone: {} });
      await write(w, [map("a"), hook]);
    },
    "install apply",
  ],
  [
    "or too late",
    async (w) => {
      await write(w, [map("a"), hook], {}, { tombstone: {} });
      reach(w, "delete");
      await write(w, [map("a"), hook]);
    },
    "install new waits",
  ],
  [
    "an upgrade and then a rebuilt cluster",
    async (w) => {
      await write(w, [map("b"), hook], { dependsOn });
      reach(w, "apply");
      w.desired.reinstall("new");
      expect(w.desired.enforced).toBeUndefined();
    },
    "install new awaits waits",
  ],
  [
    "a deletion on a rebuilt cluster",
    async (w) => {
      await write(w, [map("a"), hook], {}, { tombstone: {} });
      w.desired.reinstall("new");
    },
    "delete done",
  ],
])("after an install, %s", async (_name, writes, expected) => {
  const work = createWork("w");
  await write(work, [map("a"), hook]);
  reach(work, "apply");
  await writes(work);
  const { operation, waits } = work.desired;
  const flags = [
    operation?.awaitsDependencies && "awaits",
    operation?.skipsHooks && "skips",
    waits && "waits",
  ];
  expect([operation?.type ?? "none", operation?.stage, ...flags].filter(Boolean).join(" ")).toBe(expected);
});

test("the enforced generation and the one that waits are both stored", async () => {
  const work = createWork("w");
  await write(work, [map("a")]);
  const { enforced } = work.desired;
  await write(work, [map("b"), hook]);
  await write(work, [map("c"), hook]);
  const parts = encodeWork(work);
  const state = decodeWork(workRecord("w"), parts)!;
  const { desired } = createWork("w", state, readGenerations(state, parts, pino({ enabled: false })));
  expect(specDigest(desired.enforced!.spec)).toBe(specDigest(enforced!.spec));
  expect(specDigest(desired.waiting!.spec)).toBe(work.desired.head.digest);
  expect(desired.waits).toBe(true);
});
