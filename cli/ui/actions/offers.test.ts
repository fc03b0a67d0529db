import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ClusterSchema, GenerationSchema, WorkSetSchema } from "../../../client/index.js";
import { conditions, deployment, workWith } from "../../../client/works/work.fixture.js";
import { ActionSchema, Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ClaimsSchema } from "../../../proto/gen/spokework/v1/identity_pb.js";
import { nextSteps } from "../../describe/workset.js";
import { commandsWith } from "../../output/command-lines.js";
import { commandOf } from "./command.js";
import { byAdvisedCommand, type Offers, workOffers, workSetOffers } from "./offers.js";
import { requireComplete, requireUnchanged } from "./subject.js";

const commands = commandsWith(undefined);
const history = [1, 2].map((generation) => create(GenerationSchema, { generation }));
const claims = (given: object = {}) => create(ClaimsSchema, { role: "editor", ...given });
const labels = ({ buttons }: Offers) => buttons.map(({ label }) => label).join(", ");
const workSetWith = (phase: string, rest: object = {}) =>
  create(WorkSetSchema, {
    name: "web",
    uid: "u1",
    generation: 2,
    status: { phase, stage: "canary" },
    ...rest,
  });
const conflict = deployment({ error: { cause: { case: "applyConflict", value: {} } } });

test.each<[string, { caller?: object; status?: object; work?: object; cluster?: object }, string]>([
  ["an editor", {}, "Pause, Sync, Roll back to 1"],
  ["a viewer", { caller: { role: "viewer" } }, ""],
  ["a previewer", { caller: { role: "previewer" } }, ""],
  ["its team", { caller: { team: "shop" }, work: { team: "shop" } }, "Pause, Sync, Roll back to 1"],
  ["another team", { caller: { team: "shop" } }, ""],
  [
    "a conflict",
    { status: { resourceStatus: { manifests: [conflict] } } },
    "Pause, Sync, Force conflicts, Roll back to 1",
  ],
  ["a pause", { work: { pause: {} } }, "Resume, Roll back to 1"],
  ["a paused cluster", { cluster: { pause: {} } }, "Pause, Roll back to 1"],
  ["a WorkSet's work", { work: { workSet: "web" } }, "Pause, Sync"],
  ["a deletion", { work: { tombstone: {} } }, "Pause"],
  [
    "a hub that is behind",
    { status: { conditions: conditions("Applied=Unknown/HubBehind") } },
    "Pause, Roll back to 1",
  ],
])("the actions on a work, for %s", (_name, { caller, status = {}, work, cluster }, expected) => {
  const offers = workOffers(claims(caller), workWith(status, work), create(ClusterSchema, cluster), history);
  expect(labels(offers)).toBe(expected);
  const all = [...offers.buttons, ...offers.remedies, ...offers.rollbacks];
  expect(all.length > 0).toBe(expected !== "");
  for (const action of all) expect(action).toMatchObject({ uid: "u1", generation: 2 });
});

test.each<[string, object, object, string]>([
  ["Complete", {}, {}, "Pause, Roll back to 1"],
  ["AwaitingPromotion", {}, {}, "Promote, Pause, Roll back to 1"],
  ["Halted", {}, {}, "Resume, Pause, Roll back to 1"],
  ["Halted", { pause: {} }, {}, "Resume, Roll back to 1"],
  ["Halted", {}, { role: "viewer" }, ""],
  ["Halted", {}, { clusters: {} }, ""],
])("the actions on a rollout that is %s %j, for %j", (phase, rest, caller, expected) => {
  expect(labels(workSetOffers(claims(caller), workSetWith(phase, rest), history))).toBe(expected);
});

test.each([
  [
    "Halted",
    [
      { verb: Verb.RESUME, rerun: true },
      { verb: Verb.ROLLBACK, toGeneration: 1 },
    ],
  ],
  ["AwaitingPromotion", [{ verb: Verb.PROMOTE, stage: "canary" }]],
])("each step that `describe` advises for a rollout that is %s has its action", (phase, expected) => {
  const workSet = workSetWith(phase);
  const actions = byAdvisedCommand(workSetOffers(claims(), workSet, history), commands);
  expect(nextSteps(workSet, commands).map(([, command]) => actions.get(command))).toMatchObject(expected);
});

test.each<[object, string]>([
  [{ verb: Verb.PAUSE, reason: "it's $(down)" }, `pause work web --cluster a --reason 'it'\\''s $(down)'`],
  [{ verb: Verb.SYNC, forceConflicts: true }, "sync work web --cluster a --force-conflicts"],
  [{ verb: Verb.ROLLBACK, toGeneration: 3 }, "rollback work web --cluster a --to-generation 3"],
  [{ verb: Verb.RESUME, rerun: true, subject: { name: "web" } }, "resume workset web"],
  [{ verb: Verb.PROMOTE, stage: "canary", subject: { name: "web" } }, "promote workset web --stage canary"],
])("the equal command of %j", (given, expected) => {
  const action = create(ActionSchema, { subject: { cluster: "a", name: "web" }, ...given });
  expect(commandOf(action, commandsWith("my hub.yaml"))).toBe(`spokework ${expected} --config 'my hub.yaml'`);
});

test.each<[object, string]>([
  [{ uid: "u2", pause: {} }, "was deleted and made again"],
  [{ generation: 3, pause: {} }, "is at generation 3, not 2"],
  [{}, "has been paused or resumed meanwhile"],
])("the end of a halted rollout's pause is refused once the WorkSet is %j", (rest, message) => {
  const paused = workSetWith("Halted", { pause: {} });
  const resume = requireComplete(workSetOffers(claims(), paused, history).buttons[0]);
  requireUnchanged(resume, paused);
  expect(() => requireUnchanged(resume, workSetWith("Halted", rest))).toThrow(message);
});

test.each([Verb.ROLLBACK, Verb.PROMOTE])(
  "an action that leaves its target to the hub is refused (%i)",
  (verb) => {
    expect(() => requireComplete(create(ActionSchema, { verb, subject: { name: "web" } }))).toThrow(
      "names no",
    );
  },
);
