import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { sopsKey } from "./encrypt.js";
import { chartFiles, configMap, type Files, project } from "./project.js";
import { serveFolder } from "./servers.js";

let key: Awaited<ReturnType<typeof sopsKey>>;
beforeAll(async () => {
  key = await sopsKey();
});

async function encrypted(files: Files, ...names: string[]) {
  const site = project(files, { env: { PATH: process.env.PATH, ...key.env } });
  for (const name of names) await key.encrypt(site.root, name);
  return site;
}

const password = "correct-horse-battery";
const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db-login" }, stringData: { password } };
const withValues = { helm: { chart: "shop", valuesFiles: ["secret.yaml"] } };

describe("a file that SOPS encrypted", () => {
  it("is decrypted into a private copy before Kustomize encodes it, in each format", async () => {
    const files = {
      "o/kustomization.yaml": {
        resources: ["s.yaml", "user.yaml"],
        secretGenerator: [{ name: "made", envs: ["a.env"], files: ["tls.key", "c.json", "d.ini"] }],
      },
      "o/s.yaml": secret,
      "o/user.yaml": configMap("user", "secretName: db-login"),
      "o/a.env": "TOKEN=from-dotenv\n",
      "o/tls.key": "from\nbinary\n",
      "o/c.json": '{"data": "from-json"}',
      "o/d.ini": "[main]\nkey = from-ini\n",
    };
    const { render, root } = await encrypted(
      files,
      "o/s.yaml",
      "o/a.env",
      "o/tls.key",
      "o/c.json",
      "o/d.ini",
    );
    const { objects, named } = await render([{ kustomize: "o" }]);
    expect(named("db-login")).toEqual(secret);
    const { data } = objects.find(({ metadata }) => metadata.name.startsWith("made-"));
    expect([
      atob(data.TOKEN),
      atob(data["tls.key"]),
      JSON.parse(atob(data["c.json"])),
      atob(data["d.ini"]),
    ]).toEqual([
      "from-dotenv",
      "from\nbinary\n",
      { data: "from-json" },
      expect.stringContaining("key = from-ini"),
    ]);
    expect(readFileSync(join(root, "o/s.yaml"), "utf8")).not.toContain(password);
  });

  it("fails without its key, unless nothing reads it", async () => {
    const files = {
      ...chartFiles("shop", { "templates/a.yaml": configMap("a"), "secrets.yaml": { password } }),
      "m/s.yaml": secret,
    };
    const { render, outside } = await encrypted(files, "m/s.yaml", "shop/secrets.yaml");
    const withoutKey = { env: { PATH: process.env.PATH, HOME: outside } };
    await expect(render([{ path: "m" }], {}, withoutKey)).rejects.toThrow(
      /m\/s.yaml: sops cannot decrypt it: Failed to get the data key/,
    );
    expect((await render([{ helm: { chart: "shop" } }], {}, withoutKey)).objects).toHaveLength(1);
    expect((await render([{ path: "m" }])).objects).toEqual([secret]);
  });

  it("may give values to a Secret only, unless the document allows more", async () => {
    const template = `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {password: {{ b64enc .Values.password }}}\n---\n`;
    const site = await encrypted(
      { ...chartFiles("shop", {}), "secret.yaml": { password, user: "postgres" } },
      "secret.yaml",
    );
    const withLine = (line: string) =>
      site.write({ "shop/templates/a.yaml": template + configMap("app", line) });
    withLine("image: postgres-{{ sha256sum .Values.password }}");
    expect((await site.render([withValues])).named("db").data).toEqual({ password: btoa(password) });

    withLine("url: db://app:{{ .Values.password }}@db");
    const message = await site.render([withValues]).catch((error) => error.message);
    expect(message).toMatch(
      /secret.yaml: a decrypted value is in ConfigMap "app" at .data.url, outside a Secret/,
    );
    expect(message).not.toContain(password);
    const allowed = await site.render([{ ...withValues, allowDecryptedOutsideSecrets: true }]);
    expect(allowed.named("app").data.url).toContain(password);

    withLine("x: {{ fail .Values.password }}");
    await expect(site.render([withValues])).rejects.toThrow(/a.yaml:\d+:\d+\): \*\*\*$/);
  });

  it("sends no token to a key service that the operator has not listed", async () => {
    const { render, write, root, outside, runs } = await encrypted({ "s.yaml": secret }, "s.yaml");
    const { url, requests } = await serveFolder(outside);
    const text = readFileSync(join(root, "s.yaml"), "utf8").replace(/^ +hc_vault: \[\]\n/m, "");
    write({
      "s.yaml": text.replace(
        /^sops:\n/m,
        `sops:\n    hc_vault: [{vault_address: "${url}", engine_path: a, key_name: b, enc: c}]\n`,
      ),
    });
    await expect(render([{ path: "s.yaml" }], {}, { restricted: { repositories: [] } })).rejects.toThrow(
      "is not under a repository",
    );
    expect([...requests, ...runs()]).toEqual([]);
  });
});
