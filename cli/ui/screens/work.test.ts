import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ClusterSchema, type Work } from "../../../client/index.js";
import { conditions, deployment, workWith } from "../../../client/works/work.fixture.js";
import { Tone } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ClaimsSchema } from "../../../proto/gen/spokework/v1/identity_pb.js";
import { annotated, configMap, job, namespace } from "../../../test/support/objects.js";
import { commandsWith } from "../../output/command-lines.js";
import { specWith } from "../actions/content.fixture.js";
import { type Waves, wavesOf } from "./object-groups.js";
import { workScreen } from "./work.js";

function screenOf(work: Work, waves?: Waves) {
  const context = { caller: create(ClaimsSchema, { role: "editor" }), commands: commandsWith(undefined) };
  return workScreen({ work, history: [], waves }, create(ClusterSchema), context);
}

test("objects and hooks are grouped in the order in which they are applied", () => {
  const inWave = (object: object, wave: string) => annotated(object, { "spokework.dev/wave": wave });
  const asHook = (name: string, phase: string) => annotated(job(name), { "spokework.dev/hook": phase });
  const manifests = [
    inWave(configMap("late"), "2"),
    configMap("plain"),
    inWave(configMap("early"), "-1"),
    namespace("ns"),
    inWave(asHook("during", "apply"), "2"),
  ];
  const at = (ordinal: number, name: string) => ({ resourceMeta: { ordinal, name } });
  const resourceStatus = {
    manifests: [
      at(0, "late"),
      at(1, "plain"),
      at(2, "early"),
      at(3, "ns"),
      { ...at(-1, "old"), leaving: true },
    ],
    hooks: [
      { ...at(5, "after"), phase: "post-apply" },
      { ...at(4, "during"), phase: "apply" },
      { ...at(6, "before"), phase: "pre-apply" },
    ],
  };
  const { groups } = screenOf(workWith({ resourceStatus }), wavesOf(specWith(manifests)));
  expect(groups?.map(({ title, objects }) => `${title}: ${objects?.map(({ name }) => name)}`)).toEqual([
    "pre-apply hooks: before",
    "apply, wave -1: early,ns",
    "apply, wave 0: plain",
    "apply, wave 2: late,during",
    "no longer in the work: old",
    "post-apply hooks: after",
  ]);
});

test.each([
  ["Applied=True Available=True Ready=True", "Ready", Tone.GOOD],
  ["Applied=True Available=True Ready=False/Progressing", "Progressing", Tone.WAITING],
  ["Applied=True Available=True Ready=False/Failed", "Failed", Tone.BAD],
  ["Applied=Unknown/WaitingForWave", "WaitingForWave", Tone.WAITING],
  ["Applied=True", "Unknown", Tone.WAITING],
])("an object with %s is %s", (given, text, tone) => {
  const work = workWith({ resourceStatus: { manifests: [deployment({ conditions: conditions(given) })] } });
  expect(screenOf(work).groups?.[0]?.objects?.[0]?.state).toEqual({ text, tone });
});

test.each([
  [{}, ""],
  [{ observedGeneration: 1 }, "the objects below are as of 1"],
  [{ outOfTouch: true }, "out of touch; last seen never"],
])("objects that are not as of now say so: %j", (status, note) => {
  expect(screenOf(workWith(status)).objectsNote).toBe(note);
});

test("a work with many different failures has the first 50, and counts the rest", () => {
  const manifests = Array.from({ length: 60 }, (_, index) =>
    deployment({ error: { message: `cause ${index}` } }),
  );
  const { findings, moreFindings } = screenOf(workWith({ resourceStatus: { manifests } }));
  expect([findings?.length, moreFindings]).toEqual([50, 10]);
});
