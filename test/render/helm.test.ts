import { describe, expect, it } from "vitest";
import { capabilities, chartFiles, cluster, configMap, keptPassword, project } from "./project.js";

const shop = [{ helm: { chart: "shop" } }];

const crd = (kind: string, description = "") => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind.toLowerCase()}s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: ${kind}, plural: ${kind.toLowerCase()}s}
  versions: [{name: v1, served: true, storage: true, deprecationWarning: "${description}"}]
`;

const hook = (kind: string, name: string, phases: string) =>
  `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n  annotations:\n    "helm.sh/hook": ${phases}\n`;

describe("a chart's objects", () => {
  it("come out as Helm installs them", async () => {
    const files = chartFiles("shop", {
      "crds/all.yaml": `# A comment.\n---\n${crd("Widget", "first")}---\n# Source: shop/templates/x.yaml\n${crd("Gadget")}`,
      ...chartFiles("charts/sub", { "crds/same.yaml": crd("Widget", "second") }),
      "templates/empty.yaml": "# Nothing.\n---\n{{- if false }}x{{ end }}\n---\n",
      "templates/list.yaml": `apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: listed, labels: null}}`,
      "templates/kept.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: kept\n  namespace: elsewhere\n  labels: {app.kubernetes.io/managed-by: me}\n  annotations: {helm.sh/resource-policy: keep}`,
      "templates/namespace.yaml":
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: {{ .Release.Namespace }}}",
      "templates/hook.yaml": hook("ConfigMap", "before", "pre-install"),
      "templates/test.yaml": hook("Pod", "test", "test"),
      "templates/NOTES.txt": "Thank you.",
    });
    const { objects, named, perCluster, warnings } = await project(files).render([
      { helm: { chart: "shop", releaseName: "web", namespace: "other" } },
    ]);
    const labels = { "app.kubernetes.io/managed-by": "Helm" };
    const annotations = { "meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "other" };
    expect(objects.map(({ metadata }) => metadata)).toEqual([
      { name: "widgets.example.com", annotations: { "spokework.dev/prune": "false" } },
      { name: "gadgets.example.com", annotations: { "spokework.dev/prune": "false" } },
      { name: "other", labels, annotations },
      {
        name: "kept",
        namespace: "elsewhere",
        labels,
        annotations: { ...annotations, "helm.sh/resource-policy": "keep" },
      },
      { name: "listed", namespace: "other", labels, annotations },
      { name: "before", namespace: "other", annotations: { "helm.sh/hook": "pre-install" } },
    ]);
    expect(named("widgets.example.com").spec.versions[0].deprecationWarning).toBe("first");
    expect({ perCluster, warnings }).toEqual({ perCluster: false, warnings: [] });
  });

  it("are refused with the template's file and line if it is broken", async () => {
    const { render } = project(
      chartFiles("shop", { "templates/a.yaml": `\n{{ required "give a host" .Values.host }}` }),
    );
    await expect(render(shop)).rejects.toThrow(
      /root\/shop: helm failed: .*shop\/templates\/a.yaml:2:\d+.*give a host$/,
    );
  });
});

describe("values", () => {
  const echo = chartFiles("shop", {
    "values.yaml": { chart: "chart", first: "chart", dropped: "chart" },
    "templates/a.yaml": configMap("echo", "values: {{ toJson .Values | quote }}"),
  });

  it("are merged in Helm's order, and a placeholder keeps its value's type", async () => {
    const { open } = project({
      ...echo,
      "all.yaml": "first: all\nown: all\nregion: ${{ cluster.labels.region }}\nother: ${{ github.sha }}\n",
      "values/edge-1.yaml": { own: "edge-1", inline: "edge-1" },
    });
    const source = await open([
      {
        helm: {
          chart: "shop",
          valuesFiles: ["all.yaml", { path: "values/${{ cluster.name }}.yaml", optional: true }],
          values: {
            inline: "${{ cluster.values.size }}",
            text: "x${{ cluster.values.size }}",
            tree: "${{ cluster.values.tree }}",
            escaped: "$${{ cluster.name }}",
            dropped: null,
            set: "inline",
          },
          set: [
            "set=1,list={a,b}",
            "typed=${{ cluster.values.tree }}",
            "host=<${{ cluster.values.hostile }}>",
          ],
          setString: ["string=1"],
        },
      },
    ]);
    expect(source.references).toContain("cluster.labels.region");
    const values = { size: 3, tree: { on: [true, "line\u2028break"] }, hostile: "a,chart=b\\{c}" };
    const valuesOn = async (name: string) =>
      JSON.parse(
        (await source.render({ cluster: cluster(values, { region: "eu" }, name) })).named("echo").data.values,
      );
    expect(await valuesOn("edge-1")).toEqual({
      ...{ chart: "chart", first: "all", own: "edge-1", region: "eu", other: "${{ github.sha }}" },
      ...{ inline: 3, text: "x3", tree: values.tree, escaped: "${{ cluster.name }}" },
      ...{ set: 1, list: ["a", "b"], typed: values.tree, host: `<${values.hostile}>`, string: "1" },
    });
    expect(await valuesOn("edge-2")).toMatchObject({ own: "all" });
  });

  it.each([
    ["missing", {}, /root\/v.yaml: cannot be read: no such file/],
    ["not YAML", { "v.yaml": "a: [" }, /failed to parse \S*root\/v.yaml/],
    ["a list", { "v.yaml": "- a" }, /failed to parse \S*root\/v.yaml/],
  ])("name a file that is %s", async (_name, files, message) => {
    const rendering = project({ ...echo, ...files }).render([
      { helm: { chart: "shop", valuesFiles: ["v.yaml"] } },
    ]);
    await expect(rendering).rejects.toThrow(message);
  });

  it("have one digest wherever the files are, which follows only what Helm reads", async () => {
    const files = {
      ...echo,
      "shop/.helmignore": "*.md",
      "v/a.yaml": "x: 1",
      "v/b.yaml": "x: 1",
      "v/c.yaml": "x: 2",
    };
    const from = [{ helm: { chart: "shop", valuesFiles: ["v/${{ cluster.name }}.yaml"] } }];
    const [here, there] = [project(files), project({ ...files, "shop/README.md": "ignored" })];
    const source = await here.open(from);
    expect((await there.open(from)).digest).toBe(source.digest);
    const [a, b, c] = await Promise.all(
      ["a", "b", "c"].map((name) => source.inputDigest(cluster({}, {}, name))),
    );
    expect([a === b, a === c]).toEqual([true, false]);
    there.write({ "shop/templates/b.yaml": configMap("more") });
    expect((await there.open(from)).digest).not.toBe(source.digest);
    expect([...here.runs(), ...there.runs()]).toEqual([]);
  });
});

describe("lookup and generated values", () => {
  it("keep a generated password from the previous generation", async () => {
    const source = await project(
      chartFiles("shop", { "templates/db.yaml": keptPassword, "templates/a.yaml": configMap("a") }),
    ).open(shop);
    const first = await source.render();
    expect(first).toMatchObject({ perCluster: true, generated: [0], warnings: [] });
    expect(source.generatedFields(first.manifests[0]!)).toEqual([["stringData", "password"]]);
    const second = await source.render({ objects: async () => first.objects });
    expect(second).toMatchObject({ perCluster: true, generated: [], objects: first.objects });
  });

  const secret = (annotations: string, data: string) =>
    `apiVersion: v1\nkind: Secret\nmetadata: {name: db, annotations: {${annotations}}}\n${data}\n`;
  const random = "stringData: {password: {{ randAlpha 20 }}}";
  const found = `(lookup "v1" "Secret" .Release.Namespace "db")`;
  const keep = "helm.sh/resource-policy: keep";

  it.each([
    ["only if it is not found", `{{ if not ${found} }}\n${secret(keep, random)}{{ end }}`],
    [
      "as a hook, only if it is not found",
      `{{ if not ${found} }}\n${secret("helm.sh/hook: 'pre-install,pre-upgrade'", random)}{{ end }}`,
    ],
    ["only in an install", `{{ if .Release.IsInstall }}\n${secret(keep, random)}{{ end }}`],
    [
      "from a lookup only in an upgrade",
      secret(
        "",
        `{{ if .Release.IsUpgrade }}\ndata: {{ toJson ${found}.data }}\n{{ else }}\n${random}\n{{ end }}`,
      ),
    ],
  ])("keep the password of a chart that prints its Secret %s", async (_name, template) => {
    const asked = configMap("asked", "upgrade: {{ .Release.IsUpgrade | quote }}");
    const source = await project(
      chartFiles("shop", { "templates/db.yaml": template, "templates/asked.yaml": asked }),
    ).open(shop);
    let last = await source.render();
    const password = btoa(last.named("db").stringData.password);
    for (const _upgrade of [1, 2]) {
      const { objects } = last;
      last = await source.render({ objects: async () => objects });
      const { data, stringData } = last.named("db");
      expect(data?.password ?? btoa(stringData.password)).toBe(password);
      expect(last).toMatchObject({ perCluster: true, generated: [], objects: { length: 2 } });
      expect(last.named("asked").data.upgrade).toBe("false");
    }
  });

  it("drop an object that the chart has found and left out, if Helm would delete it", async () => {
    const template = `{{ if not ${found} }}\n${secret("", random)}{{ end }}`;
    const source = await project(chartFiles("shop", { "templates/db.yaml": template })).open(shop);
    const { objects } = await source.render();
    expect((await source.render({ objects: async () => objects })).objects).toEqual([]);
  });

  it("refuse a new password where the chart refuses it in an upgrade", async () => {
    const guard = `{{ if .Release.IsUpgrade }}{{ fail "give the password" }}{{ end }}`;
    const source = await project(
      chartFiles("shop", { "templates/db.yaml": secret("", random) + guard }),
    ).open(shop);
    const { objects } = await source.render();
    await expect(source.render({ objects: async () => objects })).rejects.toThrow("give the password");
  });

  it("name the lookup that a failed template did not get an answer to", async () => {
    const template = `{{ required "create it first" (lookup "v1" "Secret" "other" "tls").data }}`;
    await expect(project(chartFiles("shop", { "templates/a.yaml": template })).render(shop)).rejects.toThrow(
      /create it first; lookup of Secret "other\/tls" found nothing/,
    );
  });

  it("warn of each lookup that Helm might have answered otherwise", async () => {
    const template = configMap(
      "a",
      `foreign: {{ lookup "v1" "Secret" "kube-system" "db" | len | quote }}`,
      `namespace: {{ lookup "v1" "Namespace" "" "store" | len | quote }}`,
      `unknown: {{ lookup "example.com/v1" "Widget" "store" "w" | len | quote }}`,
      `unknownList: {{ lookup "example.com/v1" "Widget" "" "" | len | quote }}`,
      `list: {{ (lookup "v1" "Secret" "store" "").items | len | quote }}`,
      `asked: {{ .Release.IsUpgrade | quote }}`,
    );
    const objects = async () => [{ apiVersion: "v1", kind: "Secret", metadata: { name: "db" } }];
    const { named, warnings } = await project(chartFiles("shop", { "templates/a.yaml": template })).render(
      shop,
      { objects },
    );
    expect(named("a").data).toEqual({
      foreign: "0",
      namespace: "0",
      unknown: "0",
      unknownList: "0",
      list: "1",
      asked: "false",
    });
    expect(warnings).toEqual(
      [
        /lookup of Secret "kube-system\/db" found nothing/,
        /lookup of Namespace "store" found nothing/,
        /lookup of a kind of example.com\/v1 .* "w" found nothing/,
        /lookup of a kind of example.com\/v1 .* found nothing/,
        /lookup of every Secret in "store" may be incomplete/,
        /every render is an install/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it("fail rather than generate a new password when the previous generation cannot be read", async () => {
    const { render } = project(chartFiles("shop", { "templates/db.yaml": keptPassword }));
    await expect(
      render(shop, { objects: () => Promise.reject(new Error("the hub is away")) }),
    ).rejects.toThrow("the hub is away");
  });

  it("keep a Secret that was looked up out of Helm's error", async () => {
    const template = `{{ fail (printf "bad %s" ((lookup "v1" "Secret" "store" "db").data.password | b64dec)) }}`;
    const objects = async () => [
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "db" },
        stringData: { password: "hunter2-hunter2" },
      },
    ];
    await expect(
      project(chartFiles("shop", { "templates/a.yaml": template })).render(shop, { objects }),
    ).rejects.toThrow(/bad \*\*\*$/);
  });

  it("do not count in a test hook, nor in a branch that the values turn off", async () => {
    const test = hook(
      "Pod",
      `test-{{ randAlphaNum 5 | lower }}{{ lookup "v1" "Pod" "a" "b" | len }}`,
      "test",
    );
    const { render, runs, write } = project(
      chartFiles("shop", { "templates/a.yaml": configMap("a"), "templates/test.yaml": test }),
    );
    expect(await render(shop)).toMatchObject({ perCluster: false });
    expect(runs()).toEqual(["helm template"]);
    write({ "shop/templates/db.yaml": `{{ if .Values.db }}\n${keptPassword}{{ end }}` });
    const objects = () => Promise.reject(new Error("Helm's own requests are no lookups"));
    expect(await render(shop, { objects })).toMatchObject({ perCluster: false, warnings: [] });
  });
});

describe("capabilities", () => {
  const has = (name: string) => `{{ .Capabilities.APIVersions.Has "${name}" | quote }}`;

  it("are the cluster's, with the kinds of the crds/ that are installed", async () => {
    const template = configMap(
      "a",
      "version: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.KubeVersion.Minor }}",
      `served: ${has("monitoring.coreos.com/v1/ServiceMonitor")}`,
      `removed: ${has("policy/v1beta1")}`,
      `own: ${has("example.com/v1/Widget")}`,
      `disabled: ${has("example.com/v1/Gadget")}`,
    );
    const files = chartFiles(
      "shop",
      {
        "values.yaml": { sub: { enabled: false } },
        "templates/a.yaml": template,
        "templates/w.yaml": "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}",
        "crds/w.yaml": crd("Widget"),
        ...chartFiles("charts/sub", { "crds/g.yaml": crd("Gadget") }),
      },
      { dependencies: [{ name: "sub", version: "1.x", condition: "sub.enabled" }] },
    );
    const target = { capabilities: capabilities("monitoring.coreos.com/v1/ServiceMonitor") };
    const { named, warnings, perCluster } = await project(files).render(shop, target);
    expect(named("a").data).toEqual({
      version: "v1.31.4-eks-2d5f260 31+",
      served: "true",
      removed: "false",
      own: "true",
      disabled: "false",
    });
    expect({ warnings, perCluster }).toEqual({ warnings: [], perCluster: false });
  });

  it("need not have a kind that another work will bring", async () => {
    const objects = ["Certificate", "Issuer"].map(
      (kind) => `apiVersion: cert-manager.io/v1\nkind: ${kind}\nmetadata: {name: x}\n`,
    );
    const files = chartFiles(
      "shop",
      { "templates/a.yaml": objects.join("---\n") },
      { kubeVersion: ">=1.20.0-0" },
    );
    const rendered = await project(files).render(shop);
    expect(rendered.objects.map(({ kind }) => kind)).toEqual(["Certificate", "Issuer"]);
    expect(rendered.warnings[0]).toMatch(
      /uses Certificate of cert-manager.io\/v1, which a cluster does not serve yet/,
    );
  });

  it("are checked against the chart's kubeVersion", async () => {
    const { render } = project(
      chartFiles("shop", { "templates/a.yaml": configMap("a") }, { kubeVersion: ">=1.32.0-0" }),
    );
    await expect(render(shop)).rejects.toThrow(/requires kubeVersion: >=1.32.0-0 .* v1.31.4/);
  });
});
