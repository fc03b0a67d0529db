import { expect, test } from "vitest";
import { annotated, configMap, job, namespace, secret } from "../../../test/support/objects.js";
import { contentWith } from "./content.fixture.js";
import { rollbackEffects } from "./effects.js";

const [a, b] = [configMap("a"), configMap("b")];
const widget = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } };
const hook = (on: string) => annotated(job("migrate"), { "helm.sh/hook": on });
const deletes = (what: string) => `!Deletes, unless they are marked to be kept: ${what}.`;
const login = secret("login", { stringData: { password: "(hidden)" } });

test.each<[string, Parameters<typeof rollbackEffects>, string[]]>([
  [
    "drops an object",
    [contentWith([a, b, namespace("n")]), contentWith([a])],
    [deletes("ConfigMap shop/b, Namespace n")],
  ],
  [
    "changes one and adds one",
    [contentWith([a]), contentWith([configMap("a", {}), b])],
    ["Changes ConfigMap shop/a.", "Creates ConfigMap shop/b."],
  ],
  [
    "moves one to another namespace",
    [contentWith([a]), contentWith([a], "old")],
    [deletes("ConfigMap shop/a"), "Creates ConfigMap old/a."],
  ],
  [
    "drops one that only the cluster still has",
    [contentWith([a]), contentWith([a]), [{ group: "", kind: "ConfigMap", namespace: "shop", name: "b" }]],
    [deletes("ConfigMap shop/b")],
  ],
  [
    "keeps a custom one without a namespace",
    [
      contentWith([widget]),
      contentWith([widget]),
      [{ group: "example.com", kind: "Widget", namespace: "", name: "w" }],
    ],
    [],
  ],
  [
    "has an upgrade hook",
    [contentWith([a]), contentWith([a, hook("pre-upgrade")])],
    [expect.stringMatching(/never started.*Job shop\/migrate/)],
  ],
  ["drops a hook", [contentWith([a, hook("pre-upgrade")]), contentWith([a])], []],
  [
    "has a rollback hook",
    [contentWith([a]), contentWith([a, hook("pre-rollback")])],
    ["Runs the hooks Job shop/migrate."],
  ],
  [
    "keeps a Secret",
    [contentWith([login]), contentWith([login])],
    ["Puts back the Secret values of Secret shop/login, which are not compared."],
  ],
  [
    "was rendered",
    [contentWith([]), { ...contentWith([]), rendered: true }],
    [expect.stringMatching(/^!.*may lose objects/)],
  ],
])("the effects of a rollback that %s", (_name, given, expected) => {
  expect(rollbackEffects(...given).map(({ text, destructive }) => (destructive ? `!${text}` : text))).toEqual(
    expected,
  );
});
