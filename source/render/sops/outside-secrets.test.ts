import { expect, it } from "vitest";
import type { JsonObject } from "../../../shared/base/json.js";
import { plainFile } from "./decrypt.js";
import { refuseDecryptedOutsideSecrets } from "./outside-secrets.js";

const pem = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n-----END KEY-----\n";
const files = [
  {
    ...plainFile("s.yaml", Buffer.from("a: ENC[AES256_GCM,data:4711]")),
    decrypted: ["pass word!", "4711", "admin", pem, ""],
  },
  plainFile("values.yaml", Buffer.from("role: admin")),
];
const object = (kind: string, rest: JsonObject): JsonObject => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a" },
  ...rest,
});
const check = (value: JsonObject) => () => refuseDecryptedOutsideSecrets([{ value, place: "" }], files);

it.each<[string, JsonObject, string]>([
  ["inside a text", object("Pod", { args: ["-p=pass word!"] }), 'Pod "a" at .args[0],'],
  ["in base64", object("ConfigMap", { data: { a: btoa("pass word!") } }), "at .data.a,"],
  ["in a URL", object("ConfigMap", { data: { a: "db://x:pass%20word!@db" } }), "at .data.a,"],
  ["as a number", object("Pod", { pin: 4711 }), "at .pin,"],
  ["indented", object("ConfigMap", { data: { a: pem.replaceAll("\n", "\n  ") } }), "at .data.a,"],
  ["as a key", object("ConfigMap", { data: { "4711": "" } }), "at .data,"],
  ["as a name", object("Pod", { metadata: { name: "pin-4711" } }), "in a Pod at .metadata.name,"],
  [
    "in a Secret's label",
    object("Secret", { metadata: { name: "a", labels: { a: "4711" } } }),
    "outside a Secret's data",
  ],
])("refuses a value %s", (_name, value, message) => {
  expect(check(value)).toThrow(message);
});

it.each<[string, JsonObject]>([
  ["in a Secret", object("Secret", { stringData: { a: "pass word!" }, data: { b: btoa(pem) } })],
  ["that the input has in the clear", object("Pod", { user: "admin" })],
  ["that is a short part of another word", object("Pod", { digest: "a4711f" })],
  ["that shares only its armour", object("ConfigMap", { data: { a: "-----BEGIN KEY-----\nother" } })],
])("accepts a value %s", (_name, value) => {
  expect(check(value)).not.toThrow();
});
